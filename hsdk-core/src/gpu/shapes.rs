//! Refuses elementwise work on operands of different lengths or shapes.

use super::located::Located;
use crate::base::{Failure, Result};

/// A parameter goes with anything. There must be an output.
#[inline]
pub(super) fn check_alike(
    name: &str,
    inputs: &[Located<'_>],
    outputs: &[Located<'_>],
) -> Result<()> {
    let (len, all) = (outputs[0].geometry.len(), || {
        inputs.iter().chain(outputs).filter(|it| !it.operand.is_param())
    });
    if all().any(|it| it.geometry.len() != len) {
        let [inputs, outputs] = [inputs, outputs].map(|side| {
            side.iter()
                .filter(|it| !it.operand.is_param())
                .map(|it| it.geometry.len())
                .collect::<Vec<_>>()
        });
        return Err(Failure::msg(match (name, &inputs[..]) {
            ("copy", [from]) => format!("`copy` from {from} elements to {len}"),
            _ => format!(
                "`{name}` needs equal lengths, but its inputs have {inputs:?} elements and its outputs {outputs:?}"
            ),
        }));
    }
    // With one element or none there is nothing to confuse.
    let mut shapes = all().filter(|it| it.has_shape && len > 1).map(|it| it.geometry.extents());
    let Some(one) = shapes.next() else { return Ok(()) };
    shapes.find(|other| !is_same_shape(one, other)).map_or(Ok(()), |other| {
        Err(Failure::msg(format_args!(
            "`{name}` needs equal shapes, but has {one:?} and {other:?}; to pair their elements in row-major order, \
             wrap one in `Flat(..)`"
        )))
    })
}

/// As a picture with one channel is the same as one without that axis.
pub(super) fn is_same_shape(one: &[usize], other: &[usize]) -> bool {
    one == other
        || one.len() != other.len()
            && one.iter().filter(|&&it| it != 1).eq(other.iter().filter(|&&it| it != 1))
}
