//! Refuses elementwise work on tensors of different shapes.

use crate::base::{Failure, Result};
use crate::tensor::Extents;

/// The shapes that one operation's operands have: the first, and the first that differs.
#[derive(Default)]
pub struct Shapes<'a>([Option<&'a Extents>; 2]);

impl<'a> Shapes<'a> {
    #[inline]
    pub(super) fn add(&mut self, shape: Option<&'a Extents>) {
        match &mut self.0 {
            [first @ None, _] => *first = shape,
            [Some(first), other @ None]
                if shape.is_some_and(|it| it != *first && !is_same_but_for_rank(it, first)) =>
            {
                *other = shape;
            }
            _ => {}
        }
    }

    /// The lengths must be equal. With one element or none there is nothing to confuse.
    #[inline]
    pub(super) fn check(&self, operation: &str) -> Result<()> {
        match &self.0 {
            [Some(one), Some(other)] if one.iter().product::<usize>() > 1 => {
                Err(Failure::msg(format_args!(
                    "`{operation}` needs equal shapes, but has {one:?} and {other:?}; to pair their \
                     elements in row-major order, wrap one in `Flat(..)`"
                )))
            }
            _ => Ok(()),
        }
    }
}

/// As a picture with one channel is the same as one without that axis.
fn is_same_but_for_rank(one: &Extents, other: &Extents) -> bool {
    one.len() != other.len()
        && one.iter().filter(|&&it| it != 1).eq(other.iter().filter(|&&it| it != 1))
}
