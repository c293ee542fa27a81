//! Tells a scheduler which of its tasks other threads have woken.
//!
//! Others first change what a task looks at, and then call `wake`. A task that has nothing to do calls
//! `arm` for what it awaits, and looks again if that says so. Only an armed reason puts the task on the
//! list, so waking one that is busy anyway costs one uncontended update.

use crossbeam_utils::CachePadded;

use super::atomic::AtomicU8;
use super::atomic::Ordering::{AcqRel, Relaxed};
use super::index_stack::IndexStack;

/// Why a task is woken.
#[derive(Clone, Copy)]
pub(crate) enum Reason {
    /// A sample, the end of a neighbour, a request, or something outside the graph.
    Event = 1,
    /// Room in a queue, or a free slot. Only a task that is held back awaits this.
    Room = 2,
}

const LISTED: u8 = 4;

pub(crate) struct WakeList {
    /// By task, the reasons that have come since each was armed, and whether it is on the list.
    flags: Box<[CachePadded<AtomicU8>]>,
    listed: CachePadded<IndexStack>,
}

impl WakeList {
    /// Events are armed from the start.
    pub(crate) fn new(tasks: usize) -> Self {
        let flags = (0..tasks).map(|_| AtomicU8::new(Reason::Room as u8).into()).collect();
        Self { flags, listed: IndexStack::new(tasks).into() }
    }

    /// Returns whether the scheduler's thread has to be told.
    #[inline]
    pub(crate) fn wake(&self, task: usize, reason: Reason) -> bool {
        let (flags, reason) = (&self.flags[task], reason as u8);
        let lists = flags.fetch_or(reason, AcqRel) & reason == 0
            && flags.fetch_or(LISTED, AcqRel) & LISTED == 0;
        if lists {
            self.listed.push(task);
        }
        lists
    }

    /// Has events wake the task, and room too if it is held back. Returns whether one of those may
    /// have come unseen.
    #[inline]
    pub(crate) fn arm(&self, task: usize, is_held_back: bool) -> bool {
        let reasons = Reason::Event as u8 | if is_held_back { Reason::Room as u8 } else { 0 };
        let has_come = self.flags[task].load(Relaxed) & reasons != 0;
        if has_come {
            self.flags[task].fetch_and(!reasons, AcqRel);
        }
        has_come
    }

    /// Hands over each task that has been woken.
    #[inline]
    pub(crate) fn drain(&self, mut take: impl FnMut(usize)) {
        self.listed.drain(|task| {
            self.flags[task].fetch_and(!LISTED, AcqRel);
            take(task);
        });
    }
}
