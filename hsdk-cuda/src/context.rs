//! A device's primary context, or a Green Context beside it, which every other resource keeps alive.

use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use crate::driver::call;
use crate::green::Green;
use crate::sys::CUcontext;
use crate::{Device, DriverError, NoCapture, Result, SmSet};

/// A share in a device's primary context: the one that cuBLAS and the CUDA runtime use too.
///
/// One from [`green`](Self::green) has the same memory and kernels. But its streams, and the graphs
/// that it captures, run only on its own SMs.
#[derive(Clone, Debug)]
pub struct Context {
    pub(crate) green: Option<Arc<Green>>,
    primary: Arc<Retained>,
}

#[derive(Debug)]
struct Retained {
    device: Device,
    handle: CUcontext,
}

// SAFETY: a primary context may be used, and be current, on any number of threads.
unsafe impl Send for Retained {}
// SAFETY: as for `Send`.
unsafe impl Sync for Retained {}

impl Context {
    /// Retains the device's primary context, creating it if nothing else holds it.
    pub fn primary(device: Device) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: `handle` is writable.
        unsafe { call!(cuDevicePrimaryCtxRetain(&raw mut handle, device.handle))? };
        Ok(Self { green: None, primary: Arc::new(Retained { device, handle }) })
    }

    /// A Green Context on these parts of one [`SmSet::split`] of the device.
    pub fn green(&self, parts: &[SmSet]) -> Result<Self> {
        let green = Some(Arc::new(Green::new(self.device(), parts)?));
        Ok(Self { green, primary: Arc::clone(&self.primary) })
    }

    /// The primary context. What only needs that should not keep a Green Context alive.
    pub(crate) fn whole(&self) -> Self {
        Self { green: None, primary: Arc::clone(&self.primary) }
    }

    /// Drops it. If that destroys a Green Context, this tells whether it went well.
    pub fn close(self) -> Result<()> {
        self.green.and_then(Arc::into_inner).map_or(Ok(()), |mut green| green.destroy())
    }

    /// Whether it is a Green Context.
    pub fn is_green(&self) -> bool {
        self.green.is_some()
    }

    /// On how many SMs its streams run.
    pub fn multiprocessors(&self) -> Result<u32> {
        self.green.as_ref().map_or_else(|| self.device().multiprocessors(), |green| Ok(green.sms))
    }

    /// The device that the context belongs to.
    pub fn device(&self) -> Device {
        self.primary.device
    }

    /// For built graphs, which are never in a Green Context.
    pub(crate) fn primary_handle(&self) -> CUcontext {
        self.primary.handle
    }

    /// Lends `call` the context in which its streams' work runs. A Green Context is
    /// [locked](Green::lock) meanwhile.
    pub(crate) fn with_handle<T>(&self, call: impl FnOnce(CUcontext) -> T) -> T {
        let green = self.green.as_deref().map(Green::lock);
        call(green.as_ref().map_or(self.primary.handle, |green| green.as_context))
    }

    /// Makes the primary context current on this thread until the guard is dropped.
    pub fn enter(&self) -> Result<CurrentContext> {
        // SAFETY: the context is retained, and the guard keeps it so.
        unsafe { call!(cuCtxPushCurrent_v2(self.primary.handle))? };
        Ok(CurrentContext { _context: self.clone(), _thread_bound: PhantomData })
    }

    /// How many bytes of device memory are free.
    pub fn free_memory(&self) -> Result<usize> {
        let _current = self.enter()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: both are writable.
        unsafe { call!(cuMemGetInfo_v2(&raw mut free, &raw mut total))? };
        Ok(free)
    }

    /// Runs a destructor with this context current and no capture under way.
    ///
    /// Errors are dropped: they arise only in a context that a fault has spoilt, which the work that
    /// met the fault has reported.
    pub(crate) fn release(&self, destroy: impl FnOnce() -> Result<(), DriverError>) {
        let _no_capture = NoCapture::hold();
        let _current = self.enter();
        let _ = destroy();
    }
}

impl Drop for Retained {
    fn drop(&mut self) {
        let _no_capture = NoCapture::hold();
        // SAFETY: this gives back the one reference taken in `primary`.
        let _ = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device.handle)) };
    }
}

/// Keeps a [`Context`] current on this thread, and then restores the previous one.
#[derive(Debug)]
#[must_use = "the context is current only while the guard lives"]
pub struct CurrentContext {
    _context: Context,
    _thread_bound: PhantomData<*const ()>,
}

impl Drop for CurrentContext {
    fn drop(&mut self) {
        let mut popped = ptr::null_mut();
        // SAFETY: `enter` pushed on this thread, and `popped` is writable. Guards that are dropped out
        // of order pop each other's contexts, and the driver refuses work in a released one.
        let _ = unsafe { call!(cuCtxPopCurrent_v2(&raw mut popped)) };
    }
}
