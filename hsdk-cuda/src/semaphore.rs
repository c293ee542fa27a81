//! A semaphore that another API, such as Vulkan, has exported as an opaque file descriptor.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd};
use std::sync::{Mutex, PoisonError};
use std::{mem, ptr};

use crate::driver::call;
use crate::sys::{self, CUcontext, CUexternalSemaphore};
use crate::{Context, Error, NoCapture, Result, Stream};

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
    descriptor: OwnedFd,
    kind: SemaphoreKind,
    /// What [`signal_at_once`](Self::signal_at_once) has made.
    apart: Mutex<Option<(CUcontext, CUexternalSemaphore)>>,
}

// SAFETY: the driver lets any thread use a semaphore, also at the same time as others.
unsafe impl Send for Semaphore {}
// SAFETY: as for `Send`.
unsafe impl Sync for Semaphore {}

/// Into the current context.
///
/// # Safety
/// As for [`Semaphore::import`].
unsafe fn import(descriptor: BorrowedFd<'_>, kind: SemaphoreKind) -> Result<CUexternalSemaphore> {
    let descriptor =
        descriptor.try_clone_to_owned().map_err(|it| Error::NoDescriptor(it.to_string()))?;
    let mut handle = ptr::null_mut();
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
    Ok(handle)
}

impl Semaphore {
    /// # Safety
    /// The descriptor must stand for a semaphore of this kind on this device.
    pub unsafe fn import(
        context: &Context,
        descriptor: OwnedFd,
        kind: SemaphoreKind,
    ) -> Result<Self> {
        let (_no_capture, _current) = (NoCapture::hold(), context.enter()?);
        // SAFETY: the conditions are the same.
        let handle = unsafe { import(descriptor.as_fd(), kind)? };
        Ok(Self { context: context.whole(), handle, descriptor, kind, apart: Mutex::default() })
    }

    /// Signals it at once, to end a wait that the other API will not.
    ///
    /// A module that any thread loads waits for all of its context's work, and meanwhile keeps everyone from enqueuing more. So this makes
    /// a context of its own, which lasts as long as `self`.
    ///
    /// # Safety
    /// The other API's rules for the semaphore must hold.
    pub unsafe fn signal_at_once(&self, value: u64) -> Result<()> {
        let (mut context, value) = (ptr::null_mut(), sys::SemaphoreValue::of(value));
        let mut apart = self.apart.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: that context is current until it is popped, and the null stream is its own. The caller vouches for the rest.
        unsafe {
            let imported = if let Some((made, imported)) = *apart {
                call!(cuCtxPushCurrent_v2(made))?;
                imported
            } else {
                call!(cuCtxCreate_v2(&raw mut context, 0, self.context.device().handle))?;
                let imported = import(self.descriptor.as_fd(), self.kind);
                let imported = imported.inspect_err(|_| _ = call!(cuCtxDestroy_v2(context)))?;
                apart.insert((context, imported)).1
            };
            let (on, all) = (ptr::null_mut(), &raw const imported);
            let signalled = call!(cuSignalExternalSemaphoresAsync(all, &raw const value, 1, on))
                .and_then(|()| call!(cuStreamSynchronize(on)));
            Ok(signalled.and(call!(cuCtxPopCurrent_v2(&raw mut context)))?)
        }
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
        let apart = self.apart.get_mut().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the handles are ours, and whoever enqueued work on them has kept `self` alive until that was done.
        self.context.release(|| unsafe {
            if let Some((context, semaphore)) = apart.take() {
                let _ = call!(cuDestroyExternalSemaphore(semaphore));
                let _ = call!(cuCtxDestroy_v2(context));
            }
            call!(cuDestroyExternalSemaphore(self.handle))
        });
    }
}
