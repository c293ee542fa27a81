//! What a kernel or a `raw` closure is given.

use std::ffi::c_void;

use hsdk_kernel::Scalar;
use smallvec::SmallVec;

use crate::order::Access;
use crate::tensor::Operand;

/// An argument with its type erased.
#[derive(Clone)]
pub enum Argument {
    Read(Operand),
    Write(Operand),
    Scalar(Scalar),
}

pub(crate) type ArgumentList = SmallVec<[Argument; 24]>;

impl Argument {
    pub(crate) fn operand(&self) -> Option<(&Operand, Access)> {
        match self {
            Self::Read(operand) => Some((operand, Access::Read)),
            Self::Write(operand) => Some((operand, Access::Write)),
            Self::Scalar(_) => None,
        }
    }

    /// The bits that a kernel receives.
    pub(crate) fn bits(&self) -> Scalar {
        match self {
            Self::Read(operand) | Self::Write(operand) => Scalar::new(operand.address() as u64),
            Self::Scalar(scalar) => *scalar,
        }
    }

    /// The size of what it points at. Zero for a value.
    pub(crate) fn bytes(&self) -> usize {
        self.operand().map_or(0, |(operand, _)| operand.bytes())
    }
}

/// The stream that a [`Gpu::raw`](crate::Gpu::raw) closure must use. Its context is current.
#[derive(Clone, Copy, Debug)]
pub struct RawStream(pub(crate) *mut c_void);

impl RawStream {
    /// The `CUstream`, which is also a `cudaStream_t`.
    pub fn as_ptr(self) -> *mut c_void {
        self.0
    }
}
