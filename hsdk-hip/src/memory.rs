//! Memory that the runtime allocates or pins.

use std::ffi::c_void;
use std::ptr;

use crate::library::call;
use crate::{Context, Result, sys};

/// A place in the address space that the host and its devices share.
pub type Address = usize;

pub(crate) fn pointer(address: Address) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address)
}

/// Where an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryKind {
    /// On the device. The host cannot touch it.
    Device,
    /// Page-locked on the host. Kernels reach it at the same address, and the host sees their writes while they run.
    Pinned,
    /// Moved by the runtime to whichever side touches it.
    Managed,
}

/// One uninitialised allocation, aligned for any element type.
#[derive(Debug)]
pub struct Memory {
    context: Context,
    kind: MemoryKind,
    address: Address,
}

impl Memory {
    /// Allocates at least `bytes` bytes.
    pub fn new(context: &Context, kind: MemoryKind, bytes: usize) -> Result<Self> {
        // For zero bytes the runtime gives null.
        let (mut first, bytes) = (ptr::null_mut(), bytes.max(1));
        let pinned =
            sys::hipHostMallocPortable | sys::hipHostMallocMapped | sys::hipHostMallocCoherent;
        // SAFETY: `first` is writable.
        context.apart_from_captures(|| unsafe {
            match kind {
                MemoryKind::Device => call!(hipMalloc(&raw mut first, bytes)),
                MemoryKind::Pinned => call!(hipHostMalloc(&raw mut first, bytes, pinned)),
                MemoryKind::Managed => {
                    call!(hipMallocManaged(&raw mut first, bytes, sys::hipMemAttachGlobal))
                }
            }
        })?;
        Ok(Self { context: context.clone(), kind, address: first.expose_provenance() })
    }

    /// The first byte's address.
    pub fn address(&self) -> Address {
        self.address
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the address came from the matching allocator. Whoever enqueued work on it promised
        // to keep `self` alive until that work was done.
        self.context.release(|| unsafe {
            match self.kind {
                MemoryKind::Pinned => call!(hipHostFree(pointer(self.address))),
                MemoryKind::Device | MemoryKind::Managed => call!(hipFree(pointer(self.address))),
            }
        });
    }
}

/// Pins host memory that someone else has allocated, for as long as it lives.
#[derive(Debug)]
pub struct PageLock {
    context: Context,
    address: Address,
}

impl PageLock {
    /// `None` if the device would see it at another address.
    ///
    /// # Safety
    /// The pages must be mapped and writable for as long as this lives.
    pub unsafe fn new(context: &Context, address: Address, bytes: usize) -> Result<Option<Self>> {
        let (flags, mut on_device) =
            (sys::hipHostRegisterPortable | sys::hipHostRegisterMapped, ptr::null_mut());
        // SAFETY: the caller vouches for the pages, and `on_device` is writable.
        context.apart_from_captures(|| unsafe {
            call!(hipHostRegister(pointer(address), bytes, flags))?;
            let lock = Self { context: context.clone(), address };
            call!(hipHostGetDevicePointer(&raw mut on_device, pointer(address), 0))?;
            Ok((on_device.addr() == address).then_some(lock))
        })
    }
}

impl Drop for PageLock {
    fn drop(&mut self) {
        // SAFETY: `new` has registered it.
        self.context.release(|| unsafe { call!(hipHostUnregister(pointer(self.address))) });
    }
}
