//! Opens the back end that was chosen.

use std::sync::Arc;

use super::cuda;
use super::cuda::detect::may_have_device;
use super::driver::device::GpuDevice;
use super::driver::prebuilder::Prebuilder;
use super::driver::target::Target;
use super::host::{HostDevice, HostStream};
use super::traits::{Device, DeviceStream, Executor, KernelSupply};
use crate::base::{Backend, Code, Error};
use crate::order::Stream;

const CHECK_VARIABLE: &str = "HSDK_CHECK_KERNELS";

#[cfg(not(feature = "hip"))]
fn without_hip() -> Error {
    Error::new(
        Code::Unsupported,
        "this build has no HIP back end; turn on hsdk-core's feature `hip`",
    )
}

impl Backend {
    /// [`Cuda`](Self::Cuda) if this machine has a CUDA device, and [`Host`](Self::Host) if not.
    ///
    /// A driver that is too old or broken counts as a device, and so does a GPU whose driver library
    /// is missing or hidden by a stub. Starting then says what is wrong. It never picks [`Hip`](Self::Hip).
    pub fn detect() -> Self {
        if may_have_device() { Self::Cuda } else { Self::Host }
    }

    pub(crate) fn open(self, ordinal: usize) -> Result<Arc<dyn Device>, Error> {
        match self {
            Self::Cuda => GpuDevice::<cuda::Context>::open(ordinal),
            #[cfg(feature = "hip")]
            Self::Hip => GpuDevice::<super::hip::Context>::open(ordinal),
            #[cfg(not(feature = "hip"))]
            Self::Hip => Err(without_hip()),
            Self::Host => Ok(Arc::new(HostDevice { ordinal })),
        }
    }

    /// A guard under which other libraries' code may do things that would spoil another thread's capture.
    #[cfg(feature = "dlpack")]
    pub(crate) fn hold_off_captures(self) -> Option<Box<dyn std::any::Any>> {
        use super::driver::owners::Context;
        match self {
            Self::Cuda => Some(cuda::Context::hold_off_captures()),
            #[cfg(feature = "hip")]
            Self::Hip => Some(super::hip::Context::hold_off_captures()),
            _ => None,
        }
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
        let inner = stream.executor(prebuilt)?;
        match (self, std::env::var_os(CHECK_VARIABLE).filter(|value| !value.is_empty())) {
            (Self::Saved { folder, architectures }, _) => {
                let targets = targets(architectures.iter().map(String::as_str), "`save_kernels`")?;
                Prebuilder::around(inner, targets, Some(folder.clone()))
            }
            (Self::Compiled, Some(names)) => Prebuilder::around(
                inner,
                targets(names.to_string_lossy().split(','), CHECK_VARIABLE)?,
                None,
            ),
            _ => Ok(inner),
        }
    }
}

fn targets<'a>(
    names: impl Iterator<Item = &'a str>,
    asker: &str,
) -> Result<Vec<Box<dyn Target>>, Error> {
    let refuse = |what: &str| {
        Error::new(
            Code::Unsupported,
            format!("{asker} needs an architecture like `sm_90` or `gfx942`, but has {what}"),
        )
    };
    let target = |name: &str| match name.starts_with("gfx") {
        #[cfg(feature = "hip")]
        true => super::hip::target::named(name),
        #[cfg(not(feature = "hip"))]
        true => Err(without_hip()),
        false => cuda::target::named(name).ok_or_else(|| refuse(&format!("`{name}`"))),
    };
    let targets = names.map(target).collect::<Result<Vec<_>, _>>()?;
    if targets.is_empty() { Err(refuse("none")) } else { Ok(targets) }
}
