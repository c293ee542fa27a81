//! Memory that a back end has handed out.

use std::any::Any;
use std::sync::Arc;

use super::execution::Backend;

/// A place in the address space that the host and the device share.
pub(crate) type Address = usize;

/// Whose memory an allocation is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DeviceId {
    pub(crate) backend: Backend,
    pub(crate) ordinal: usize,
}

/// Initialised memory, aligned for its elements. Dropping the last clone frees it.
#[derive(Clone)]
pub(crate) struct Allocation {
    pub(crate) address: Address,
    pub(crate) device: DeviceId,
    pub(crate) owner: Arc<dyn Any + Send + Sync>,
}
