//! Driver calls for the bridges to other libraries. cudarc's own take each status for a member of an
//! enum, which a newer driver's may not be.

use hsdk_cuda as cuda;

use super::error::coded;
use crate::base::Error;

/// Of the device whose context is current.
pub(crate) fn current_ordinal() -> Result<usize, Error> {
    cuda::Device::current_ordinal().map_err(coded)
}

#[cfg(feature = "cufft")]
pub(crate) fn synchronize_default_stream() -> Result<(), Error> {
    cuda::Stream::synchronize_default().map_err(coded)
}

/// Fails if a library that asks for `libcuda.so` gets the toolkit's stub.
pub(crate) fn refuse_stub() -> Result<(), Error> {
    cuda::refuse_stub().map_err(coded)
}
