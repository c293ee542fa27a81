//! Events, which order one stream behind a point in another.

use std::ptr;
use std::time::Duration;

use crate::library::call;
use crate::sys::{self, Handle};
use crate::{Context, Result, Stream};

/// How a thread waits for an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HostWait {
    /// As the device's scheduling flags say.
    Default,
    /// Asleep, until the device interrupts.
    Sleep,
}

/// A point in a stream. Recording it again moves it, without affecting earlier waits.
#[derive(Debug)]
pub struct Event {
    context: Context,
    handle: Handle,
}

// SAFETY: the runtime lets any thread use an event, also at the same time as others.
unsafe impl Send for Event {}
// SAFETY: as for `Send`.
unsafe impl Sync for Event {}

impl Event {
    /// One that takes no time stamps. Until it is recorded, it counts as reached.
    pub fn new(context: &Context, wait: HostWait) -> Result<Self> {
        let sleep = if wait == HostWait::Sleep { sys::hipEventBlockingSync } else { 0 };
        Self::with_flags(context, sys::hipEventDisableTiming | sleep)
    }

    /// One that notes when it is reached, for [`since`](Self::since).
    pub fn timed(context: &Context) -> Result<Self> {
        Self::with_flags(context, sys::hipEventDefault)
    }

    fn with_flags(context: &Context, flags: u32) -> Result<Self> {
        let (_current, mut handle) = (context.enter()?, ptr::null_mut());
        // SAFETY: `handle` is writable.
        unsafe { call!(hipEventCreateWithFlags(&raw mut handle, flags))? };
        Ok(Self { context: context.clone(), handle })
    }

    /// Moves it to the end of `stream`, which must belong to the same device.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: both are alive, and the runtime checks their devices.
        unsafe { call!(hipEventRecord(self.handle, stream.handle)) }
    }

    /// Makes the later work of `stream` wait for it, without blocking the host.
    pub fn order_before(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { call!(hipStreamWaitEvent(stream.handle, self.handle, 0)) }
    }

    /// Waits until the stream has reached it.
    pub fn synchronize(&self) -> Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the event is alive.
        unsafe { call!(hipEventSynchronize(self.handle)) }
    }

    /// The time from an earlier event to this one. Both must be [`timed`](Self::timed), and reached.
    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        let (_current, mut milliseconds) = (self.context.enter()?, 0.0);
        // SAFETY: both events are alive, and `milliseconds` is writable.
        unsafe { call!(hipEventElapsedTime(&raw mut milliseconds, earlier.handle, self.handle))? };
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is ours. The runtime lets pending waits finish.
        self.context.release(|| unsafe { call!(hipEventDestroy(self.handle)) });
    }
}
