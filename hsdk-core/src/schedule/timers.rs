//! The next deadline of each task that has one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::{Duration, Instant};

use index_vec::{IndexVec, index_vec};
use rustix::time::{ClockId, Timespec, clock_gettime};

use crate::base::Clock;
use crate::plan::TaskId;

/// Well above how far Linux's coarse clock lags, which is one timer interrupt: 10 ms at most.
const COARSE_LAG: Duration = Duration::from_millis(50);

/// Several times cheaper than the real clock.
#[inline]
pub(super) fn coarse_now() -> Timespec {
    clock_gettime(ClockId::MonotonicCoarse)
}

pub(super) struct Timers {
    /// It may also hold deadlines that nobody waits for any more.
    deadlines: BinaryHeap<Reverse<(Instant, TaskId)>>,
    /// Each task's earliest deadline in the heap.
    queued: IndexVec<TaskId, Option<Instant>>,
    /// No deadline is due while the coarse clock is before this.
    quiet_until: Option<Timespec>,
}

impl Timers {
    pub(super) fn new(tasks: usize) -> Self {
        Self {
            deadlines: BinaryHeap::with_capacity(tasks),
            queued: index_vec![None; tasks],
            quiet_until: None,
        }
    }

    /// The task is woken by then, and perhaps before.
    pub(super) fn set(&mut self, task: TaskId, deadline: Instant) {
        if self.queued[task].is_none_or(|queued| deadline < queued) {
            (self.queued[task], self.quiet_until) = (Some(deadline), None);
            self.deadlines.push(Reverse((deadline, task)));
        }
    }

    pub(super) fn earliest(&self) -> Option<Instant> {
        self.deadlines.peek().map(|Reverse((deadline, _))| *deadline)
    }

    /// Hands over each task whose deadline has come.
    #[inline]
    pub(super) fn expire(&mut self, clock: &Clock, mut wake: impl FnMut(TaskId)) {
        if self.deadlines.is_empty() || self.quiet_until.is_some_and(|until| coarse_now() < until) {
            return;
        }
        // Read first, so that it is not later than `now`.
        let before = (!(clock.is_manual() || cfg!(miri))).then(coarse_now);
        let now = clock.now();
        while let Some(&Reverse((deadline, task))) =
            self.deadlines.peek().filter(|next| next.0.0 <= now)
        {
            self.deadlines.pop();
            self.queued[task].take_if(|queued| *queued == deadline);
            wake(task);
        }
        let quiet = self.earliest().and_then(|deadline| (deadline - now).checked_sub(COARSE_LAG));
        self.quiet_until = quiet.and_then(|quiet| before?.checked_add(quiet.try_into().ok()?));
    }
}
