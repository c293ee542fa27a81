//! An operator's counts, which any thread may read while they grow.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub(crate) fn set(&self, count: u64) {
        self.0.store(count, Relaxed);
    }

    /// Only the operator's own thread may do this, which makes it as cheap as a plain addition.
    #[inline]
    pub(crate) fn add(&self, count: u64) {
        self.0.store(self.get() + count, Relaxed);
    }
}

#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Counters {
    pub(crate) activations: Counter,
    pub(crate) discarded: Counter,
    pub(crate) backpressure_waits: Counter,
    pub(crate) late_starts: Counter,
    pub(crate) retries: Counter,
    pub(crate) restarts: Counter,
    pub(crate) failures: Counter,
    pub(crate) missed_ticks: Counter,
    /// These three are a region's launches: those that `only_if` has skipped, those that have ended at their `limit`,
    /// and those that came before its latest audit.
    pub(crate) skipped: Counter,
    pub(crate) at_limit: Counter,
    pub(crate) audited: Counter,
    /// A region's launches that have copied an ingress.
    pub(crate) realigned: Counter,
    /// While a task is held back, one more than its [progress](Self::progress).
    pub(crate) held_at: Counter,
    pub(crate) has_finished: AtomicBool,
    /// It has finished because its consumers had, with more to send.
    pub(crate) was_cut_short: AtomicBool,
    /// It has finished of its own accord, or for its receiver's sake, while its inputs went on.
    pub(crate) has_departed: AtomicBool,
    pub(crate) starves_partition: AtomicBool,
    /// Its producers count these, each on its own thread.
    pub(crate) dropped: AtomicU64,
}

impl Counters {
    /// Whether a task has been held back, and has done nothing since.
    pub(crate) fn is_held_back(&self) -> bool {
        self.held_at.get() == self.progress() + 1
    }

    /// It grows whenever a task does anything that could let another go on.
    pub(crate) fn progress(&self) -> u64 {
        [&self.activations, &self.discarded, &self.retries, &self.failures]
            .into_iter()
            .map(Counter::get)
            .sum()
    }

    /// Whether a region has been launched since its latest audit.
    pub(crate) fn is_unaudited(&self) -> bool {
        self.audited.get() < self.activations.get()
    }
}
