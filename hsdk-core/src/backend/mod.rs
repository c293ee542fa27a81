//! What a back end has to provide, and those that exist.

mod cuda;
mod host;
mod host_memory;
mod select;
mod shared_host;
#[cfg(feature = "_simulator")]
pub(crate) mod simulated;
mod traits;

pub(crate) use cuda::codegen::kernel_source;
#[cfg(feature = "dlpack")]
pub(crate) use cuda::device::hold_off_cuda_captures;
#[cfg(feature = "cudarc")]
pub(crate) use cuda::foreign;
pub(crate) use select::{host_allocator, idle_stream};
pub(crate) use traits::{
    Device, DeviceStream, Ending, Executable, Executor, ForeignGraph, KernelSupply,
};
