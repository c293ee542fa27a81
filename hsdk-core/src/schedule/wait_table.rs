//! What each of a partition's tasks waits for, and which of them are ready for a turn.
//!
//! A task that is not ready costs nothing. Whatever could end its wait makes it ready: a neighbour's turn,
//! another thread's waker, a deadline, or a descriptor.

use std::io;
use std::os::fd::BorrowedFd;
use std::time::Instant;

use index_vec::{IndexVec, index_vec};

use super::descriptors::Descriptors;
use super::task_set::TaskSet;
use super::timers::Timers;
use super::waiting::Waiting;
use crate::base::Clock;
use crate::plan::TaskId;

pub(super) struct WaitTable {
    pub(super) ready: TaskSet,
    /// What each task last waited for.
    waits: IndexVec<TaskId, Waiting>,
    /// How many tasks wait for each kind of thing.
    counts: [usize; Waiting::KINDS],
    /// Those that wait for a deadline or a descriptor, which nobody tells of unless asked.
    pub(super) unannounced: TaskSet,
    timers: Timers,
    /// Made when it is first needed.
    descriptors: Option<Descriptors>,
}

impl WaitTable {
    /// Every task is ready at first.
    pub(super) fn new(tasks: usize) -> Self {
        let (mut ready, mut counts) = (TaskSet::new(tasks), [0; Waiting::KINDS]);
        (0..tasks).for_each(|task| ready.insert(task.into()));
        counts[Waiting::Poll as usize] = tasks;
        let (waits, timers) = (index_vec![Waiting::Poll; tasks], Timers::new(tasks));
        Self { ready, waits, counts, unannounced: TaskSet::new(tasks), timers, descriptors: None }
    }

    #[inline]
    pub(super) fn wait_of(&self, task: TaskId) -> Waiting {
        self.waits[task]
    }

    #[inline]
    pub(super) fn any(&self, waiting: Waiting) -> bool {
        self.counts[waiting as usize] > 0
    }

    #[inline]
    pub(super) fn holds_any_back(&self) -> bool {
        self.any(Waiting::Room) | self.any(Waiting::Slot)
    }

    /// Makes ready those of the tasks that are held back.
    pub(super) fn release(&mut self, tasks: &[TaskId]) {
        tasks
            .iter()
            .filter(|&&task| self.waits[task].is_held_back())
            .for_each(|&task| self.ready.insert(task));
    }

    pub(super) fn all(&self, waiting: Waiting) -> bool {
        self.counts[waiting as usize] == self.waits.len()
    }

    #[inline]
    pub(super) fn set(&mut self, task: TaskId, waiting: Waiting) {
        if self.waits[task] != waiting {
            self.change(task, waiting);
        }
    }

    fn change(&mut self, task: TaskId, waiting: Waiting) {
        self.counts[std::mem::replace(&mut self.waits[task], waiting) as usize] -= 1;
        self.counts[waiting as usize] += 1;
        if waiting.is_unannounced() {
            self.unannounced.insert(task);
        } else {
            self.unannounced.remove(task);
        }
    }

    /// It holds until the task waits for something else.
    pub(super) fn wake_at(&mut self, task: TaskId, deadline: Instant) {
        self.unannounced.insert(task);
        self.timers.set(task, deadline);
    }

    pub(super) fn wake_if_readable(
        &mut self,
        task: TaskId,
        descriptor: BorrowedFd<'_>,
        clock: &Clock,
    ) -> io::Result<()> {
        match &mut self.descriptors {
            Some(descriptors) => descriptors,
            none => none.insert(Descriptors::new(clock.now())?),
        }
        .watch(task, descriptor)
    }

    /// Makes ready those whose deadline has come, or whose descriptor is readable, and returns whether there
    /// were any. `was_unreadable` is told until when each of the latter is known not to have been.
    #[inline]
    pub(super) fn look_out(
        &mut self,
        clock: &Clock,
        is_busy: bool,
        mut was_unreadable: impl FnMut(TaskId, Instant),
    ) -> io::Result<bool> {
        let mut has_woken = false;
        self.timers.expire(clock, |task| {
            has_woken = true;
            self.ready.insert(task);
            if !self.waits[task].is_unannounced() {
                self.unannounced.remove(task);
            }
        });
        let is_awaited = self.any(Waiting::Descriptor);
        let Some(descriptors) = self.descriptors.as_mut().filter(|_| is_awaited) else {
            return Ok(has_woken);
        };
        descriptors.look(clock, is_busy && !clock.is_manual(), |task, until| {
            has_woken = true;
            self.ready.insert(task);
            was_unreadable(task, until);
        })?;
        Ok(has_woken)
    }

    pub(super) fn next_deadline(&self) -> Option<Instant> {
        self.timers.earliest().filter(|_| !self.unannounced.is_empty())
    }

    /// The next deadline, if any task has a clock.
    pub(super) fn next_tick(&self) -> Option<Instant> {
        self.timers.earliest().filter(|_| self.any(Waiting::Tick))
    }

    /// It is readable while any that a task waits for is.
    pub(super) fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.descriptors.as_ref().filter(|_| self.any(Waiting::Descriptor)).map(Descriptors::as_fd)
    }
}
