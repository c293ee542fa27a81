//! Memory that other processes can map.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use super::memory::MemoryKind;
use super::storage::Serial;
use crate::base::{Allocation, opaque_debug};

/// Room for one tensor, in host or device memory, that another process of this machine can map by its descriptor. It is freed
/// when the last of them has let go of it, or has ended in any way.
pub struct SharedMemory {
    pub(crate) allocation: Allocation,
    pub(crate) kind: MemoryKind,
    pub(crate) bytes: usize,
    descriptor: OwnedFd,
    serial: Serial,
}

impl SharedMemory {
    pub(crate) fn new(
        (allocation, descriptor): (Allocation, OwnedFd),
        kind: MemoryKind,
        bytes: usize,
    ) -> Arc<Self> {
        Arc::new(Self { allocation, kind, bytes, descriptor, serial: Serial::next() })
    }

    /// No other in this process has had the same.
    pub fn id(&self) -> u64 {
        self.serial.0
    }

    /// What another process needs to map it.
    ///
    /// # Safety
    /// Nobody may write the memory through it.
    pub unsafe fn descriptor(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

opaque_debug!([] SharedMemory);
