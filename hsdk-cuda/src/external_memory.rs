//! Memory that another API, such as Vulkan, has exported as an opaque file descriptor.

use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::{mem, ptr};

use crate::driver::call;
use crate::sys::{self, CUexternalMemory};
use crate::{Address, Context, NoCapture, Result};

/// A whole allocation of another API's, as device memory.
#[derive(Debug)]
pub struct ExternalMemory {
    context: Context,
    handle: CUexternalMemory,
    address: Address,
    bytes: usize,
}

// SAFETY: the driver lets any thread use the handle, and only the destructor does.
unsafe impl Send for ExternalMemory {}
// SAFETY: as for `Send`.
unsafe impl Sync for ExternalMemory {}

impl ExternalMemory {
    /// It stays valid even if the other API frees its own handle.
    ///
    /// # Safety
    /// The descriptor must stand for an allocation of so many bytes on this device, which is dedicated to one buffer or image if, and only
    /// if, that is said.
    pub unsafe fn import(
        context: &Context,
        descriptor: OwnedFd,
        bytes: usize,
        is_dedicated: bool,
    ) -> Result<Self> {
        let (_no_capture, _current) = (NoCapture::hold(), context.enter()?);
        let (mut handle, mut address) = (ptr::null_mut(), 0);
        // SAFETY: both descriptions are plain C data, the out pointers are writable, and the caller vouches for the rest.
        unsafe {
            let whole = sys::CUDA_EXTERNAL_MEMORY_HANDLE_DESC {
                type_: sys::CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
                handle: sys::ExternalHandle::of(descriptor.as_raw_fd()),
                size: bytes as u64,
                flags: if is_dedicated { sys::CUDA_EXTERNAL_MEMORY_DEDICATED } else { 0 },
                ..mem::zeroed()
            };
            call!(cuImportExternalMemory(&raw mut handle, &raw const whole))?;
            // Only on success the driver takes it over.
            let _ = descriptor.into_raw_fd();
            let mut this = Self { context: context.whole(), handle, address: 0, bytes };
            let part = sys::CUDA_EXTERNAL_MEMORY_BUFFER_DESC { size: whole.size, ..mem::zeroed() };
            call!(cuExternalMemoryGetMappedBuffer(&raw mut address, handle, &raw const part))?;
            #[expect(clippy::cast_possible_truncation, reason = "CUDA runs on 64-bit hosts only")]
            (this.address = address as Address);
            Ok(this)
        }
    }

    /// The first byte's address.
    pub fn address(&self) -> Address {
        self.address
    }

    /// How many bytes it has.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for ExternalMemory {
    fn drop(&mut self) {
        // SAFETY: both are ours, and freeing null does nothing. Whoever enqueued work on it has kept `self` alive until that was done.
        self.context.release(|| unsafe {
            call!(cuMemFree_v2(self.address as u64))
                .and(call!(cuDestroyExternalMemory(self.handle)))
        });
    }
}
