//! One word that says whether a partition's thread waits, and whether it has been given a reason to
//! stop waiting.
//!
//! The thread looks for work, calls `begin_wait`, waits if that says so, calls `end_wait`, and looks
//! again. Others first change what it looks at, and then call `notify`.

use super::atomic::AtomicU8;
use super::atomic::Ordering::{AcqRel, Relaxed};

const NOTIFIED: u8 = 1;
/// The thread is in the kernel, and has to be rung.
const BLOCKED: u8 = 2;

pub(crate) struct SleepState(AtomicU8);

impl SleepState {
    pub(crate) fn new() -> Self {
        Self(AtomicU8::new(0))
    }

    /// Returns whether the thread has to be rung.
    pub(crate) fn notify(&self) -> bool {
        self.0.fetch_or(NOTIFIED, AcqRel) & (BLOCKED | NOTIFIED) == BLOCKED
    }

    pub(crate) fn is_notified(&self) -> bool {
        self.0.load(Relaxed) & NOTIFIED != 0
    }

    /// Returns whether to wait: false if there has been a notification since `end_wait`.
    pub(crate) fn begin_wait(&self, blocks: bool) -> bool {
        self.0.fetch_or(if blocks { BLOCKED } else { 0 }, AcqRel) & NOTIFIED == 0
    }

    /// A swap, so that the thread sees the changes behind each notification that it clears.
    pub(crate) fn end_wait(&self) {
        self.0.swap(0, AcqRel);
    }
}
