//! What each back end can do.

use super::code::Code;
use super::error::Error;
use super::execution::Backend;

/// What a [`Backend`] has beyond kernels, copies and regions. The host stands in for CUDA where it can.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct Features {
    /// Whether `until` and `only_if` are decided within one launch. If not, the host waits for each decision.
    pub conditional_nodes: bool,
    /// Whether a region can be `resident`, and can tell a spinning partition of its end without the driver.
    pub resident_regions: bool,
    /// Whether a device can be split into Green Contexts.
    pub green_contexts: bool,
    /// Whether memory and semaphores can be imported from other APIs, such as Vulkan.
    pub external_objects: bool,
    /// Whether processes can map one another's device memory. If not, a device tensor passes through the host.
    pub shared_device_memory: bool,
}

impl Backend {
    /// `compile` refuses a graph that needs more, and starting refuses an operator that does.
    pub const fn features(self) -> Features {
        let is_whole = !matches!(self, Self::Hip);
        Features {
            conditional_nodes: is_whole,
            resident_regions: is_whole,
            green_contexts: matches!(self, Self::Cuda),
            external_objects: matches!(self, Self::Cuda),
            shared_device_memory: is_whole,
        }
    }

    pub(crate) fn lacks(self, what: &str) -> Error {
        Error::new(Code::Unsupported, format!("the {self} back end has no {what}"))
    }
}
