//! Counts who holds a slot, and orders their reads before its next write.

use super::atomic::AtomicUsize;
use super::atomic::Ordering::{AcqRel, Relaxed};

pub(crate) struct LeaseCount(AtomicUsize);

impl LeaseCount {
    pub(crate) fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    /// Adds the first lease, which only the slot's pool does.
    pub(crate) fn start(&self) {
        self.0.store(1, Relaxed);
    }

    pub(crate) fn add(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    /// For someone who may have no lease.
    pub(crate) fn add_if_held(&self) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |count| (count > 0).then_some(count + 1)).is_ok()
    }

    /// Returns whether that was the last lease. All that the other holders did has then happened.
    pub(crate) fn remove(&self) -> bool {
        self.0.fetch_sub(1, AcqRel) == 1
    }
}
