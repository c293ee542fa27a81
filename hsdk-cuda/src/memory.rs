//! Memory that the driver allocates.

use std::ptr;

use crate::driver::call;
use crate::sys;
use crate::{Context, NoCapture, Result};

/// A place in the unified address space, which the host and its devices share.
pub type Address = usize;

/// Where an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryKind {
    /// On the device. The host cannot touch it.
    Device,
    /// Page-locked and cached on the host. Kernels reach it at the same address.
    Pinned,
    /// Moved by the driver to whichever side touches it.
    Managed,
}

/// One uninitialised allocation, aligned for any element type.
#[derive(Debug)]
pub struct Memory {
    context: Context,
    pub(crate) kind: MemoryKind,
    address: Address,
    bytes: usize,
}

impl Memory {
    /// Allocates at least `bytes` bytes.
    pub fn new(context: &Context, kind: MemoryKind, bytes: usize) -> Result<Self> {
        let _no_capture = NoCapture::hold();
        let _current = context.enter()?;
        let (asked, bytes) = (bytes, bytes.max(1)); // The driver refuses zero.
        let (mut on_device, mut on_host) = (0, ptr::null_mut());
        // SAFETY: the out pointers are writable.
        unsafe {
            match kind {
                MemoryKind::Device => call!(cuMemAlloc_v2(&raw mut on_device, bytes))?,
                MemoryKind::Pinned => {
                    let flags = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
                    call!(cuMemHostAlloc(&raw mut on_host, bytes, flags))?;
                }
                MemoryKind::Managed => {
                    let flags = sys::CU_MEM_ATTACH_GLOBAL;
                    call!(cuMemAllocManaged(&raw mut on_device, bytes, flags))?;
                }
            }
        }
        #[expect(clippy::cast_possible_truncation, reason = "CUDA runs on 64-bit hosts only")]
        let address = match kind {
            MemoryKind::Pinned => on_host.expose_provenance(),
            MemoryKind::Device | MemoryKind::Managed => on_device as Address,
        };
        Ok(Self { context: context.whole(), kind, address, bytes: asked })
    }

    /// The first byte's address.
    pub fn address(&self) -> Address {
        self.address
    }

    /// How many bytes were asked for.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the address came from the matching allocator. Whoever enqueued work on it promised
        // to keep `self` alive until that work was done.
        self.context.release(|| unsafe {
            match self.kind {
                MemoryKind::Pinned => {
                    call!(cuMemFreeHost(ptr::with_exposed_provenance_mut(self.address)))
                }
                MemoryKind::Device | MemoryKind::Managed => {
                    call!(cuMemFree_v2(self.address as u64))
                }
            }
        });
    }
}
