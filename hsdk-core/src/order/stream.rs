//! What any thread may ask of a back end's streams, and of points in them.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::base::{Address, Error, Wait};

/// What any thread may ask of a back end's stream.
pub(crate) trait Stream: Send + Sync {
    /// Whether work is done by the time that it has been submitted.
    fn is_immediate(&self) -> bool {
        false
    }

    /// Waits for all work so far.
    fn synchronize(&self) -> Result<(), Error>;

    /// Reports a fault in the work so far, without waiting.
    fn check(&self) -> Result<(), Error>;

    /// The same, for a thread that asks at set times, and is not waiting for that work.
    fn glance(&self) -> Result<(), Error> {
        self.check()
    }

    /// Copies behind all work so far, and waits for the copy.
    ///
    /// # Safety
    /// The ranges must be valid and disjoint. Apart from the stream's earlier work, nothing may
    /// write `from` or touch `to` until this returns.
    unsafe fn copy_and_wait(&self, from: Address, to: Address, bytes: usize) -> Result<(), Error>;

    /// An event on this stream, for which the host waits in this way.
    fn new_event(self: Arc<Self>, wait: Wait) -> Result<Arc<dyn Event>, Error>;

    /// By default the host's clock, which is right for a stream that is immediate.
    fn new_timestamp(self: Arc<Self>) -> Result<Box<dyn Timestamp>, Error> {
        Ok(Box::new(Instant::now()))
    }

    /// Orders all later work behind an event of the same back end. The host does not wait.
    fn wait_for(&self, event: &dyn Event) -> Result<(), Error>;
}

/// A point in one stream.
pub(crate) trait Event: Any + Send + Sync {
    /// Moves it to the stream's end. Waits that began earlier keep the earlier point.
    fn record(&self) -> Result<(), Error>;

    fn synchronize(&self) -> Result<(), Error>;
}

/// The time at which a stream reaches a point.
pub(crate) trait Timestamp: Any {
    /// Moves it to the stream's end.
    fn record(&mut self) -> Result<(), Error>;

    /// Waits until the stream has reached it. `earlier` is of the same stream.
    fn since(&self, earlier: &dyn Timestamp) -> Result<Duration, Error>;
}

/// That of a stream whose work is done as it is submitted.
impl Timestamp for Instant {
    fn record(&mut self) -> Result<(), Error> {
        *self = Self::now();
        Ok(())
    }

    fn since(&self, earlier: &dyn Timestamp) -> Result<Duration, Error> {
        Ok(*self - *(earlier as &dyn Any).downcast_ref::<Self>().expect("a stream has one kind"))
    }
}

/// The number of a submission to a timeline, counted from one.
pub(crate) type Ticket = u64;

index_vec::define_index_type! {
    /// One thread's use of a stream, among all those of a session.
    pub(crate) struct StreamId = usize;
}

/// How the host learns that a stream's work is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Completion {
    /// It asks the driver.
    Events,
    /// It polls pinned memory, which a region's last kernel writes.
    Polled,
    /// The same, for a region that stays on the GPU. No other work, and no event, can come between
    /// its passes.
    Resident,
}
