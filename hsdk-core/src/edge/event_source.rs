//! Triggers that something outside the graph fires.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Instant;

use super::session_link::SessionLink;
use super::threads::Holders;
use crate::base::Error;
use crate::report::{LinkReport, Outcome};
use crate::sync::Waker;
use crate::tensor::TensorInfo;

/// Whether an [`EventSource`] lets its operator run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceState {
    /// Holds since when, if that is known.
    Open(Option<Instant>),
    /// It will wake its subscribers when it opens.
    Shut,
    /// It has to be asked again and again.
    ShutAndSilent,
    /// It will never open again.
    Ended,
}

/// What another process asks of a run.
#[derive(Debug)]
pub enum PeerRequest {
    /// That it ends its sources.
    Complete,
    /// The same because of a signal, so that it counts as interrupted.
    Interrupt,
    /// That it stops.
    Stop,
    /// That it fails, because the peer has, or has gone.
    Fail(Error),
}

/// A notifier, a doorbell or an endpoint, as a session sees it. An `Arc` of one is a trigger for `on_notified`.
///
/// It is an endpoint if its operator's [`endpoint`](crate::Compute::endpoint) gives it. The session calls it from several threads,
/// and only [`end`](Self::end) may block.
pub trait EventSource: Send + Sync {
    /// Asked before each activation.
    fn state(&self) -> SourceState;

    /// Has the task woken whenever the state may have changed.
    fn subscribe(&self, _task: &Waker) {}

    /// While it is shut, the task is also woken when this becomes readable. So the partition can read a message itself, in
    /// [`state`](Self::state), sooner than another thread could tell of it.
    fn descriptor(&self) -> Option<Arc<dyn AsFd + Send + Sync>> {
        None
    }

    /// Uses up one firing. False if another operator has just taken it.
    fn pass(&self) -> bool {
        true
    }

    /// Whether the operator also needs a sample on an input.
    fn needs_sample(&self) -> bool {
        false
    }

    /// Completion has been requested. Returns whether the source will end by itself, once it has
    /// delivered what it has accepted.
    fn wind_down(&self) -> bool {
        false
    }

    /// Whether it has had all its values from the start, so that they are not under way.
    fn is_prefilled(&self) -> bool {
        false
    }

    /// How many values it has had no room for.
    fn refusals(&self) -> u64 {
        0
    }

    /// The run is ending, so nobody must wait for the operator. Any thread may say so.
    fn halt(&self) {
        self.close();
    }

    /// The operator will not run again.
    fn close(&self) {}

    /// Drops what it has accepted for the operator, and returns how many values that were.
    fn discard(&self) -> u64 {
        0
    }

    /// For an endpoint, how many received samples it has slots for, beyond the one in hand.
    fn spare_samples(&self) -> usize {
        0
    }

    /// For an endpoint, whether such tensors should go to another process without a copy. The slots of its producer are then
    /// [`SharedMemory`](crate::endpoint::SharedMemory), unless they are a region's. Its own output can emit that in place.
    fn shares(&self, _tensor: TensorInfo) -> bool {
        false
    }

    /// For an endpoint, the other process that it waits for, in words. Such a wait is never taken for a standstill, and the run does
    /// not complete before it is over.
    fn awaited_peer(&self) -> Option<String> {
        None
    }

    /// For an endpoint, what its peer has asked for since the last call. It is called ten times a second.
    fn take_request(&self) -> Option<PeerRequest> {
        None
    }

    /// For an endpoint: the run has been asked to complete, perhaps by a signal. No source has ended for that yet.
    fn note_completion(&self, _is_interruption: bool) {}

    /// For an endpoint, a count that grows as its peers take what it has sent.
    fn progress(&self) -> u64 {
        0
    }

    /// For an endpoint: the run is over, and no operator will be activated again.
    fn end(&self, _outcome: Result<Outcome, &Error>) {}

    /// For an endpoint, once all have been told that: it may wait until then for its peers to learn of it.
    fn flush(&self, _deadline: Instant) {}

    /// For an endpoint, its part of the report.
    fn links(&self) -> Vec<LinkReport> {
        Vec::new()
    }

    /// For an inlet or an outlet, before its session starts.
    #[doc(hidden)]
    fn attach(&self, _session: &Arc<SessionLink>, _operator: usize) {}

    /// For an inlet or an outlet, which threads may have its handle.
    #[doc(hidden)]
    fn holders(&self) -> Option<Holders> {
        None
    }
}

/// What `on_notified` takes.
#[diagnostic::on_unimplemented(
    message = "[HSDK0110] `on_notified` needs a `Notifier`, not `{Self}`"
)]
pub trait Notifies {
    fn source(&self) -> Arc<dyn EventSource>;

    /// The same for an operator that has it as a field, and not behind a pointer that others may share.
    fn own_source(&self) -> Arc<dyn EventSource> {
        self.source()
    }
}

#[diagnostic::do_not_recommend]
impl Notifies for Arc<dyn EventSource> {
    fn source(&self) -> Self {
        Arc::clone(self)
    }
}
