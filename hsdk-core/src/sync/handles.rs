//! Counts the handles of an event source, to know when nobody is left who could fire it.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// One handle's share of the count. That of an operator which listens through it does not count: the operator
/// can fire it only while it runs.
pub(crate) struct Handle {
    counts: Arc<Counts>,
    has_resigned: AtomicBool,
}

#[derive(Default)]
struct Counts {
    handles: AtomicUsize,
    listeners: AtomicUsize,
}

/// An operator that is listening.
pub(crate) struct Listener {
    counts: Arc<Counts>,
    has_left: AtomicBool,
}

impl Handle {
    pub(crate) fn new() -> Self {
        Self::of(Arc::default())
    }

    fn of(counts: Arc<Counts>) -> Self {
        counts.handles.fetch_add(1, AcqRel);
        Self { counts, has_resigned: false.into() }
    }

    /// Takes it out of the count. Returns whether that leaves none.
    pub(crate) fn resign(&self) -> bool {
        !self.has_resigned.swap(true, AcqRel) && self.counts.handles.fetch_sub(1, AcqRel) == 1
    }

    pub(crate) fn listen(&self) -> Listener {
        self.counts.listeners.fetch_add(1, AcqRel);
        Listener { counts: Arc::clone(&self.counts), has_left: false.into() }
    }
}

impl Clone for Handle {
    fn clone(&self) -> Self {
        Self::of(Arc::clone(&self.counts))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.resign();
    }
}

impl Listener {
    /// Whether no handle counts any more. All that they have fired can be seen after this.
    pub(crate) fn is_alone(&self) -> bool {
        self.counts.handles.load(Acquire) == 0
    }

    /// Returns whether nobody listens any more.
    pub(crate) fn leave(&self) -> bool {
        if !self.has_left.swap(true, AcqRel) {
            self.counts.listeners.fetch_sub(1, AcqRel);
        }
        self.counts.listeners.load(Acquire) == 0
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.leave();
    }
}
