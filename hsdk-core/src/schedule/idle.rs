//! What a scheduler does after a round in which nothing ran, and what it tells of its tasks then.

use std::time::Instant;

use super::partition_state::PartitionState;
use super::scheduler::Scheduler;
use super::survey::{Awaited, TaskWait};
use super::waiting::Waiting;
use crate::base::{Error, Wait};
use crate::operator::Stepped;
use crate::plan::title;

impl Scheduler {
    pub(crate) fn is_finished(&self) -> bool {
        self.table.all(Waiting::Finished)
    }

    /// What an idle round has left.
    pub(crate) fn stepped(&self) -> Stepped {
        match self.table.next_tick() {
            _ if self.is_busy() => Stepped::Busy,
            Some(tick) => Stepped::IdleUntil(tick),
            None if self.is_finished() => Stepped::Ended,
            None => Stepped::Idle,
        }
    }

    /// After an idle round, waits until there may be something to do.
    pub(crate) fn wait(&mut self, state: &mut PartitionState) -> Result<(), Error> {
        if !self.table.ready.is_empty() {
            return if self.table.any(Waiting::Poll) { self.pause(state) } else { Ok(()) };
        }
        let deadline = self.table.next_deadline();
        match (state.plan.partitions[state.id].binding.wait, self.table.descriptor()) {
            (Wait::Sleep, descriptor) => state.signal.sleep(deadline, descriptor),
            (Wait::Spin, None) => state.signal.spin(deadline),
            (Wait::Spin, Some(_)) => return Ok(()),
        }
        state.awake_since = Instant::now();
        Ok(())
    }

    /// What is being polled for may never come, if the GPU has faulted.
    fn pause(&mut self, state: &PartitionState) -> Result<(), Error> {
        const POLLS_PER_CHECK: usize = 1024;

        self.polls = self.polls.wrapping_add(1);
        if self.polls.is_multiple_of(POLLS_PER_CHECK) {
            let timelines = state.submitter.timelines();
            let checked = timelines[self.polls / POLLS_PER_CHECK % timelines.len()].stream.check();
            checked.map_err(|error| error.within("the GPU work failed"))?;
        }
        std::hint::spin_loop();
        Ok(())
    }

    /// What each task waits for.
    pub(crate) fn survey(&mut self, state: &PartitionState) -> Vec<TaskWait> {
        let previous = self.round.saturating_sub(1);
        self.tasks
            .iter_mut_enumerated()
            .map(|(id, task)| {
                task.survey(self.table.wait_of(id), task.has_run_since(previous), state)
            })
            .collect()
    }

    /// The same after a halt, in words. One that was running may have been released by it.
    pub(crate) fn describe_waits(&mut self, state: &PartitionState) -> Vec<String> {
        let waits = self.survey(state).into_iter().zip(self.tasks.iter_enumerated());
        let waits = waits.filter_map(|(wait, (id, task))| {
            let was_busy =
                self.table.wait_of(id) == Waiting::Poll && task.has_run_since(self.busy_round);
            let is_interrupted = self.interrupted == Some(id);
            let was_running = || format!("{} was running", title(&state.plan, wait.head));
            let waits = wait
                .describe(&state.plan)
                .filter(|_| !(is_interrupted || (was_busy && wait.awaited == Awaited::Outside)));
            waits.or_else(|| (was_busy || is_interrupted).then(was_running))
        });
        waits.collect()
    }
}
