//! Where some elements lie, without their types.

use hsdk_kernel::{Geometry, ViewError};

use super::operands::Readable;
use crate::tensor::Operand;

/// Seals `Elements`.
pub trait Locate {
    fn locate(&self) -> Result<Located<'_>, ViewError>;
}

/// `Elements` with their types erased.
#[derive(Clone, Copy)]
pub struct Located<'a> {
    pub(super) operand: &'a Operand,
    pub(super) geometry: Geometry,
    /// Otherwise it goes with any shape of its length.
    pub(super) has_shape: bool,
    /// Whether it leaves out no element of its tensor.
    pub(super) is_whole: bool,
}

impl Located<'_> {
    /// Whether it is just its operand.
    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        self.geometry.is_dense() && self.geometry.len() == self.operand.len()
    }
}

impl<R: Readable> Locate for R {
    #[inline]
    fn locate(&self) -> Result<Located<'_>, ViewError> {
        Ok(Located {
            operand: self.operand(),
            geometry: self.geometry()?,
            has_shape: self.shape().is_some(),
            is_whole: true,
        })
    }
}
