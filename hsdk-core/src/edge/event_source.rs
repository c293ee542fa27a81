//! Triggers that something outside the graph fires.

use std::sync::Arc;
use std::time::Instant;

use super::session_link::SessionLink;
use super::threads::Holders;
use crate::sync::Waker;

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

/// A notifier, a doorbell or an endpoint, as the scheduler sees it.
#[expect(private_interfaces, reason = "the trait is public only to be named by generated code")]
pub trait EventSource: Send + Sync {
    fn state(&self) -> SourceState;

    /// Has the task woken whenever the state may have changed.
    fn subscribe(&self, _task: &Waker) {}

    /// For an endpoint, before its session starts.
    fn attach(&self, _session: &Arc<SessionLink>, _operator: usize) {}

    /// For an endpoint, who may have its handle.
    fn holders(&self) -> Option<Holders> {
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
