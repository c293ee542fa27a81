//! Lets any thread have one task looked at again.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use super::signal::Signal;
use super::wake_list::Reason;
use crate::base::opaque_debug;

/// Lets any thread have one operator looked at again.
#[derive(Clone)]
pub struct Waker {
    signal: Arc<Signal>,
    task: usize,
}

impl Waker {
    pub(crate) fn new(partition: &Arc<Signal>, task: usize) -> Self {
        Self { signal: Arc::clone(partition), task }
    }

    #[inline]
    pub(crate) fn wake(&self, reason: Reason) {
        if self.signal.tasks.wake(self.task, reason) {
            self.signal.wake();
        }
    }

    /// Says that the state of its event source may have changed.
    pub fn notify(&self) {
        self.wake(Reason::Event);
    }

    /// Also has its partition make a round if the task is not listening.
    pub(crate) fn wake_with_round(&self) {
        self.signal.tasks.wake(self.task, Reason::Event);
        self.signal.wake();
    }

    pub(crate) fn shares_thread_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.signal, &other.signal)
    }
}

opaque_debug!([] Waker);

/// The tasks that wait for something which may outlive their sessions.
#[derive(Default)]
pub(crate) struct Subscribers(BTreeMap<(usize, usize), Weak<Signal>>);

impl Subscribers {
    /// Each is kept once.
    pub(crate) fn add(&mut self, Waker { signal, task }: &Waker) {
        self.0.insert((Arc::as_ptr(signal).addr(), *task), Arc::downgrade(signal));
    }

    pub(crate) fn wake_all(&mut self) {
        self.0.retain(|&(_, task), signal| {
            signal.upgrade().map(|signal| Waker { signal, task }.wake(Reason::Event)).is_some()
        });
    }
}
