//! What a back end has to provide, and those that exist.

mod cuda;
mod driver;
#[cfg(feature = "hip")]
mod hip;
mod host;
mod host_memory;
mod select;
mod shared_host;
#[cfg(feature = "_simulator")]
pub(crate) mod simulated;
mod traits;

#[cfg(feature = "cudarc")]
pub(crate) use cuda::foreign;
pub(crate) use cuda::target::kernel_source;
pub(crate) use select::{host_allocator, idle_stream};
pub(crate) use traits::{
    Device, DeviceStream, Ending, Executable, Executor, ForeignGraph, KernelSupply,
};
