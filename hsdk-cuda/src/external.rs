//! Memory and semaphores that another API, such as Vulkan, has exported as opaque file descriptors.

use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::{mem, ptr};

use crate::driver::call;
use crate::sys::{self, CUexternalMemory, CUexternalSemaphore};
use crate::{Address, Context, NoCapture, Result, Stream};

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

/// What a [`Semaphore`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SemaphoreKind {
    /// A flag, which a wait lowers again. Values are ignored. A wait may be enqueued only after its signal has been.
    Binary,
    /// A number that only rises. A wait ends once that has reached its value.
    Timeline,
}

/// A semaphore of another API's, which orders that API's work and a stream's on the GPU.
#[derive(Debug)]
pub struct Semaphore {
    context: Context,
    pub(crate) handle: CUexternalSemaphore,
}

// SAFETY: the driver lets any thread use a semaphore, also at the same time as others.
unsafe impl Send for Semaphore {}
// SAFETY: as for `Send`.
unsafe impl Sync for Semaphore {}

impl Semaphore {
    /// # Safety
    /// The descriptor must stand for a semaphore of this kind on this device.
    pub unsafe fn import(
        context: &Context,
        descriptor: OwnedFd,
        kind: SemaphoreKind,
    ) -> Result<Self> {
        let (_no_capture, _current, mut handle) =
            (NoCapture::hold(), context.enter()?, ptr::null_mut());
        let type_ = match kind {
            SemaphoreKind::Binary => sys::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD,
            SemaphoreKind::Timeline => sys::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD,
        };
        // SAFETY: the description is plain C data, `handle` is writable, and the caller vouches for the rest.
        unsafe {
            let described = sys::CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC {
                type_,
                handle: sys::ExternalHandle::of(descriptor.as_raw_fd()),
                ..mem::zeroed()
            };
            call!(cuImportExternalSemaphore(&raw mut handle, &raw const described))?;
        }
        // Only on success the driver takes it over.
        let _ = descriptor.into_raw_fd();
        Ok(Self { context: context.whole(), handle })
    }

    /// Enqueues a signal, behind the stream's work so far.
    ///
    /// # Safety
    /// `self` must outlive it, and the other API's rules for the semaphore must hold.
    pub unsafe fn signal(&self, stream: &Stream, value: u64) -> Result<()> {
        let value = sys::SemaphoreValue::of(value);
        // SAFETY: each list has one element, and the caller vouches for the rest.
        Ok(unsafe {
            call!(cuSignalExternalSemaphoresAsync(
                &raw const self.handle,
                &raw const value,
                1,
                stream.handle
            ))
        }?)
    }

    /// Makes the stream's later work wait, without blocking the host.
    ///
    /// # Safety
    /// As for [`signal`](Self::signal).
    pub unsafe fn wait(&self, stream: &Stream, value: u64) -> Result<()> {
        let value = sys::SemaphoreValue::of(value);
        // SAFETY: as in `signal`.
        Ok(unsafe {
            call!(cuWaitExternalSemaphoresAsync(
                &raw const self.handle,
                &raw const value,
                1,
                stream.handle
            ))
        }?)
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and whoever enqueued work on it has kept `self` alive until that was done.
        self.context.release(|| unsafe { call!(cuDestroyExternalSemaphore(self.handle)) });
    }
}
