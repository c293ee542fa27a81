//! Which operators have been told to end, and which of those that keep the run alive still run.

use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicU8, AtomicUsize};

use index_vec::IndexVec;

use super::ids::OperatorId;

#[derive(Clone, Copy)]
pub(crate) enum EndRequest {
    /// It ends if it is a source, as when the whole run completes.
    Complete = 1,
    Finish = 2,
}

const ENDED: u8 = 4;

pub(crate) struct Endings {
    /// By a task's first operator, the [`EndRequest`]s that it has been told, and [`ENDED`].
    told: IndexVec<OperatorId, AtomicU8>,
    is_foreground: IndexVec<OperatorId, bool>,
    foreground_left: AtomicUsize,
    pub(super) background: Vec<OperatorId>,
}

impl Endings {
    pub(crate) fn new(
        is_foreground: IndexVec<OperatorId, bool>,
        background: Vec<OperatorId>,
    ) -> Self {
        let told = is_foreground.iter().map(|_| AtomicU8::new(0)).collect();
        let foreground_left = is_foreground.iter().filter(|&&it| it).count().into();
        Self { told, is_foreground, foreground_left, background }
    }

    /// Returns whether it still runs, and had not been told anything.
    pub(super) fn tell(&self, task: OperatorId, ending: EndRequest) -> bool {
        self.told[task].fetch_or(ending as u8, AcqRel) == 0
    }

    pub(crate) fn is_told(&self, task: OperatorId, ending: EndRequest) -> bool {
        self.told[task].load(Acquire) & ending as u8 != 0
    }

    /// Notes that it has ended, which it does once. Returns whether it had been told to.
    pub(super) fn note_end(&self, task: OperatorId) -> bool {
        self.foreground_left.fetch_sub(self.is_foreground[task].into(), AcqRel);
        self.told[task].fetch_or(ENDED, AcqRel) != 0
    }

    pub(super) fn is_foreground_over(&self) -> bool {
        self.foreground_left.load(Acquire) == 0
    }

    /// Whether it keeps the run alive until it has finished.
    pub(crate) fn is_foreground(&self, task: OperatorId) -> bool {
        self.is_foreground[task]
    }
}
