//! Small numbers that any thread adds, and one thread takes all at once. Nobody ever waits.

use super::atomic::AtomicUsize;
use super::atomic::Ordering::{Acquire, Relaxed, Release};

const NONE: usize = usize::MAX;

pub(crate) struct IndexStack {
    top: AtomicUsize,
    /// By index, the one that was on top before it.
    below: Box<[AtomicUsize]>,
}

impl IndexStack {
    /// An empty stack, for the numbers below `end`.
    pub(crate) fn new(end: usize) -> Self {
        Self {
            top: AtomicUsize::new(NONE),
            below: (0..end).map(|_| AtomicUsize::new(NONE)).collect(),
        }
    }

    /// The index must not be pushed again before `drain` has handed it over.
    pub(crate) fn push(&self, index: usize) {
        let mut top = self.top.load(Relaxed);
        loop {
            self.below[index].store(top, Relaxed);
            match self.top.compare_exchange_weak(top, index, Release, Relaxed) {
                Ok(_) => return,
                Err(other) => top = other,
            }
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.top.load(Relaxed) == NONE
    }

    /// Hands over each index, the latest first. With none, this is one load.
    #[inline]
    pub(crate) fn drain(&self, mut take: impl FnMut(usize)) {
        if self.is_empty() {
            return;
        }
        let mut index = self.top.swap(NONE, Acquire);
        while index != NONE {
            let below = self.below[index].load(Relaxed);
            take(index);
            index = below;
        }
    }
}
