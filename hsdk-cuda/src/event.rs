//! Events, which order one stream behind a point in another.

use std::ffi::c_void;
use std::ptr;
use std::time::Duration;

use crate::driver::{call, check, status};
use crate::sys::{self, CUevent};
use crate::{Context, Result, Stream};

/// How a thread waits for an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HostWait {
    /// As the context's scheduling flags say, which is usually by polling.
    Default,
    /// Asleep, until the device interrupts.
    Sleep,
}

/// A point in a stream. Recording it again moves it, without affecting earlier waits.
#[derive(Debug)]
pub struct Event {
    context: Context,
    pub(crate) handle: CUevent,
}

// SAFETY: the driver lets any thread use an event, also at the same time as others.
unsafe impl Send for Event {}
// SAFETY: as for `Send`.
unsafe impl Sync for Event {}

impl Event {
    /// An event that takes no time stamps. Until it is recorded, it counts as reached.
    pub fn new(context: &Context, wait: HostWait) -> Result<Self> {
        let sleep = if wait == HostWait::Sleep { sys::CU_EVENT_BLOCKING_SYNC } else { 0 };
        Self::with_flags(context, sys::CU_EVENT_DISABLE_TIMING | sleep)
    }

    /// An event that notes when it is reached, for [`since`](Self::since).
    pub fn timed(context: &Context) -> Result<Self> {
        Self::with_flags(context, sys::CU_EVENT_DEFAULT)
    }

    fn with_flags(context: &Context, flags: u32) -> Result<Self> {
        let _current = context.enter()?;
        let mut handle = ptr::null_mut();
        // SAFETY: `handle` is writable.
        unsafe { call!(cuEventCreate(&raw mut handle, flags))? };
        Ok(Self { context: context.clone(), handle })
    }

    /// Moves the event to the end of `stream`, which must belong to the same context.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: both are alive, and the driver checks their contexts.
        Ok(unsafe { call!(cuEventRecord(self.handle, stream.handle)) }?)
    }

    /// Moves the event to the end of another library's stream, unless that is idle. Returns whether it has.
    ///
    /// # Safety
    /// `stream` must be a live `CUstream` of this event's context, or one of the handles that name its default streams.
    pub unsafe fn record_if_busy(&self, stream: *mut c_void) -> Result<bool> {
        let _current = self.context.enter()?;
        // SAFETY: the caller vouches for the stream.
        let result = unsafe { status!(cuStreamQuery(stream.cast())) };
        if result != sys::CUDA_ERROR_NOT_READY {
            return Ok(check("cuStreamQuery", result).map(|()| false)?);
        }
        // SAFETY: the same, and the event is alive.
        Ok(unsafe { call!(cuEventRecord(self.handle, stream.cast())) }.map(|()| true)?)
    }

    /// Makes the later work of `stream` wait for the event, without blocking the host.
    pub fn order_before(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both are alive.
        Ok(unsafe { call!(cuStreamWaitEvent(stream.handle, self.handle, 0)) }?)
    }

    /// Waits until the stream has reached the event.
    pub fn synchronize(&self) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the event is alive.
        Ok(unsafe { call!(cuEventSynchronize(self.handle)) }?)
    }

    /// The time from an earlier event to this one. Both must be [`timed`](Self::timed), and reached.
    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        let (_current, mut milliseconds) = (self.context.enter()?, 0.0);
        // SAFETY: both events are alive, and `milliseconds` is writable.
        unsafe { call!(cuEventElapsedTime(&raw mut milliseconds, earlier.handle, self.handle))? };
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is ours. The driver lets pending waits finish.
        self.context.release(|| unsafe { call!(cuEventDestroy_v2(self.handle)) });
    }
}
