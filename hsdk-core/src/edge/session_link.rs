//! What a session and the application's threads can see of one another.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use super::threads::{Thread, Waiter};
use crate::base::{Clock, Error, lock};

static SESSIONS: Mutex<Vec<Weak<SessionLink>>> = Mutex::new(Vec::new());

/// The default of the option.
pub(crate) const STALL_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct SessionLink {
    pub(crate) clock: Clock,
    first_failure: OnceLock<Error>,
    /// The thread that has started it.
    pub(crate) starter: OnceLock<Thread>,
    /// The threads of its partitions, in their order.
    pub(crate) partitions: Mutex<Vec<Thread>>,
    pub(crate) waiters: Mutex<Vec<Waiter>>,
    /// Whether nothing in it will run unless the application acts.
    pub(crate) is_still: AtomicBool,
    /// What has held up its tear-down for the whole of `stall_timeout`.
    pub(crate) stuck: Mutex<Option<Stuck>>,
}

#[derive(Clone)]
pub(crate) struct Stuck {
    pub(crate) phases: Vec<String>,
    pub(crate) is_in_activation: bool,
}

/// While it lives, its thread counts as a [`Waiter`].
pub(crate) struct WaitNote(Arc<SessionLink>);

impl SessionLink {
    pub(crate) fn new(clock: Clock) -> Arc<Self> {
        let (this, mut all) = (Arc::new(Self { clock, ..Self::default() }), lock(&SESSIONS));
        all.retain(|it| it.strong_count() > 0);
        all.push(Arc::downgrade(&this));
        this
    }

    pub(crate) fn all() -> Vec<Arc<Self>> {
        lock(&SESSIONS).iter().filter_map(Weak::upgrade).collect()
    }

    /// This comes before the halt that it causes, so that whoever is woken by that can ask why.
    pub(crate) fn note_failure(&self, error: &Error) {
        self.first_failure.get_or_init(|| error.copy());
    }

    pub(crate) fn first_failure(&self) -> Option<Error> {
        self.first_failure.get().map(Error::copy)
    }

    pub(crate) fn came_first(&self, error: &Error) -> bool {
        self.first_failure.get().is_some_and(|it| it.diagnostics().eq(error.diagnostics().take(1)))
    }

    pub(crate) fn note_wait(self: &Arc<Self>, endpoint: Option<usize>, since: Instant) -> WaitNote {
        let waiter = Waiter::current(endpoint, since);
        lock(&self.waiters).push(waiter);
        WaitNote(Arc::clone(self))
    }
}

impl Drop for WaitNote {
    fn drop(&mut self) {
        lock(&self.0.waiters).retain(|it| it.thread != Thread::current());
    }
}
