//! Opens the back end that was chosen.

use std::sync::Arc;

use super::cuda::detect::may_have_device;
use super::cuda::device::CudaDevice;
use super::cuda::prebuilder::Prebuilder;
use super::host::{HostDevice, HostStream};
use super::traits::{Device, DeviceStream, Executor, KernelSupply};
use crate::base::{Backend, Error};
use crate::order::Stream;

impl Backend {
    /// [`Cuda`](Self::Cuda) if this machine has a CUDA device, and [`Host`](Self::Host) if not.
    ///
    /// A driver that is too old or broken counts as a device, and so does a GPU whose driver library
    /// is missing or hidden by a stub. Starting then says what is wrong.
    pub fn detect() -> Self {
        if may_have_device() { Self::Cuda } else { Self::Host }
    }

    pub(crate) fn open(self, ordinal: usize) -> Result<Arc<dyn Device>, Error> {
        Ok(match self {
            Self::Cuda => Arc::new(CudaDevice::open(ordinal)?),
            Self::Host => Arc::new(HostDevice { ordinal }),
        })
    }
}

/// The stream of a partition that is bound to no GPU. Nothing is ever put on it.
pub(crate) fn idle_stream() -> Arc<dyn Stream> {
    Arc::new(HostStream)
}

/// What allocates pageable memory in a session that has no device.
pub(crate) fn host_allocator() -> &'static dyn Device {
    &HostDevice { ordinal: 0 }
}

impl KernelSupply {
    pub(crate) fn executor(
        &self,
        stream: Arc<dyn DeviceStream>,
    ) -> Result<Box<dyn Executor>, Error> {
        let prebuilt = if let Self::Loaded(folder) = self { Some(&**folder) } else { None };
        Prebuilder::around(stream.executor(prebuilt)?, self)
    }
}
