//! Offers a turn to each of a partition's tasks that has been woken.
//!
//! A round takes the ready tasks in the plan's order, each at most once. Producers come first, so one
//! round takes a frame through the whole partition.

use std::os::fd::BorrowedFd;

use index_vec::IndexVec;

use super::consider::Pass;
use super::markers::Markers;
use super::pacing::Pacing;
use super::partition_state::PartitionState;
use super::task::Task;
use super::wait_table::WaitTable;
use super::waiting::Waiting;
use crate::base::{Code, Error, Failure, each};
use crate::observe::{Phase, Stopwatch};
use crate::order::StreamId;
use crate::plan::{TaskId, blame_operator, title};

/// For so many idle rounds a spinning partition polls the tasks that ran last, if they have an edge to
/// another partition. A queue's own memory tells of a change sooner than a wake-up does.
const LINGER_ROUNDS: u64 = 1 << 14;

pub(crate) struct Scheduler {
    pub(crate) tasks: IndexVec<TaskId, Task>,
    pub(super) table: WaitTable,
    /// The number of the current round, counted from one.
    pub(super) round: u64,
    /// The latest round in which any task ran, or changed anything else.
    pub(super) busy_round: u64,
    /// The task during whose activation the run was halted.
    pub(super) interrupted: Option<TaskId>,
    /// By the stream's place in the partition.
    pacing: Vec<Pacing>,
    stopwatch: Option<Stopwatch>,
    markers: Markers,
    /// The regions that are audited when the round ends, by which time their frames have gone on.
    due_audits: Vec<TaskId>,
    pub(super) polls: usize,
}

impl Scheduler {
    pub(crate) fn new(
        tasks: IndexVec<TaskId, Task>,
        state: &PartitionState,
    ) -> Result<Self, Error> {
        let stopwatch = tasks.iter().any(|task| task.plan.ends_budget).then(|| {
            Stopwatch::start(
                state.metrics.budgets.clone(),
                state.timelines.clone(),
                state.clock().clone(),
            )
        });
        let streams = &state.plan.streams;
        Ok(Self {
            table: WaitTable::new(tasks.len()),
            due_audits: Vec::with_capacity(
                tasks.iter().filter(|task| task.region.is_some()).count(),
            ),
            tasks,
            round: 0,
            busy_round: 0,
            interrupted: None,
            pacing: streams.of(state.id).map(|it| Pacing::new(streams.all[it].run_ahead)).collect(),
            stopwatch: stopwatch.transpose()?,
            markers: Markers::default(),
            polls: 0,
        })
    }

    /// Discarding a value runs its destructor. If that panics, the thread must still tear down.
    pub(crate) fn round(&mut self, state: &mut PartitionState) -> Result<(), Error> {
        state.status.begin(Phase::Activating);
        let done =
            Failure::catch(|| Ok(self.offer_turns(state).and_then(|()| self.end_round(state))));
        state.status.begin(Phase::Idle);
        done.unwrap_or_else(|panic| {
            Err(blame_operator(&state.plan, state.status.operator(), panic, " between activations"))
        })
    }

    #[inline]
    fn offer_turns(&mut self, state: &mut PartitionState) -> Result<(), Error> {
        state.submitter.give_back().map_err(|error| error.within("the GPU work failed"))?;
        self.round += 1;
        let mut from = TaskId::new(0);
        let mut unannounced = self.table.unannounced.first_from(from);
        loop {
            let has_requests = state.requests.any();
            if has_requests && state.requests.is_stopping() {
                break;
            }
            state.signal.tasks.drain(|task| self.table.ready.insert(task.into()));
            let mut next = self.table.ready.first_from(from);
            // The clock and the descriptors are asked only where a task that awaits them would have its turn.
            if unannounced.is_some_and(|waiter| next.is_none_or(|next| waiter < next)) {
                if self.look_out(state)? {
                    next = self.table.ready.first_from(from);
                }
                unannounced = next.and_then(|next| self.table.unannounced.first_from(next + 1));
            }
            let Some(task) = next else { return Ok(()) };
            self.offer_turn(task, has_requests, state)?;
            from = task + 1;
        }
        let latest = from.index().checked_sub(1).map(TaskId::new);
        self.interrupted = latest.filter(|&task| self.tasks[task].last_round == self.round);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn end_round(&mut self, state: &PartitionState) -> Result<(), Error> {
        if self.due_audits.is_empty() && self.markers.are_idle(state) {
            Ok(())
        } else {
            self.move_markers_and_audit(state)
        }
    }

    #[inline(never)]
    fn move_markers_and_audit(&mut self, state: &PartitionState) -> Result<(), Error> {
        if self.markers.advance(&mut self.tasks, &mut self.table, self.round, state)? {
            self.busy_round = self.round;
        }
        while let Some(region) = self.due_audits.pop() {
            self.tasks[region].audit(state)?;
        }
        Ok(())
    }

    /// Has the next round end with an audit of each region that has been launched since its last.
    pub(crate) fn ask_for_audits(&mut self) {
        let due = self.tasks.iter_enumerated().filter(|(_, task)| {
            task.plan.audits.are_periodic
                && task.running.counts.is_unaudited()
                && task.region.as_ref().is_some_and(|region| !region.rests_from_audit())
        });
        self.due_audits.clear();
        self.due_audits.extend(due.map(|(id, _)| id));
    }

    /// Returns whether that has made any task ready.
    #[inline(never)]
    fn look_out(&mut self, state: &PartitionState) -> Result<bool, Error> {
        let is_busy = self.busy_round + 1 >= self.round;
        let looked = self.table.look_out(state.clock(), is_busy, |task, until| {
            let last_idle = &mut self.tasks[task].last_idle;
            *last_idle = Some(until).max(*last_idle);
        });
        looked.map_err(|error| {
            Failure::from(error).blame(Code::OperatorFailed, "polling descriptors")
        })
    }

    #[inline(always)]
    fn offer_turn(
        &mut self,
        id: TaskId,
        has_requests: bool,
        state: &mut PartitionState,
    ) -> Result<(), Error> {
        if self.tasks[id]
            .plan
            .yields_to
            .is_some_and(|feeder| self.tasks[feeder].last_round == self.round)
        {
            return Ok(());
        }
        let (task, table) = (&mut self.tasks[id], &mut self.table);
        state.status.turn_to(task.plan.head);
        if (has_requests || !task.is_plainly_due())
            && let Some(pass) = task.consider(state)?
        {
            return self.after_pass(id, pass, state);
        }
        let awaits_sample = task.activate(state)?;
        (task.last_round, self.busy_round) = (self.round, self.round);

        if table.holds_any_back() {
            table.release(&task.plan.producers);
            task.running.counts.backpressure_waits.add(table.wait_of(id).is_held_back().into());
        }
        each(task.ports.outputs.iter_mut().zip(&task.plan.consumers), |(output, consumers)| {
            if output.end_activation() {
                each(consumers, |&consumer| table.ready.insert(consumer));
            }
        });
        // The commonest end of a turn, which saves the next one.
        if awaits_sample && !state.signal.tasks.arm(id.index(), false) {
            table.set(id, Waiting::Sample);
            table.ready.remove(id);
        } else {
            table.set(id, Waiting::Poll);
        }
        if state.submitter.has_news() || task.plan.ends_budget {
            let stream = state.submitter.take_news().unwrap_or(state.submitter.main());
            self.follow_up(id, stream, state).map_err(|error| {
                let title = title(&state.plan, self.tasks[id].plan.head);
                error.within(format_args!("the GPU work up to {title} failed"))
            })?;
        }
        Ok(())
    }

    #[inline(never)]
    fn after_pass(&mut self, id: TaskId, pass: Pass, state: &PartitionState) -> Result<(), Error> {
        let (plan, table) = (&self.tasks[id].plan, &mut self.table);
        // It may have discarded something from a queue.
        table.release(&plan.producers);
        match pass {
            Pass::Waits(waiting) => return self.set_aside(id, waiting, state),
            Pass::Sent => plan.neighbours().for_each(|neighbour| table.ready.insert(neighbour)),
            Pass::Progressed => {}
        }
        if self.tasks[id].finished {
            let neighbours = state.plan.tasks[state.id][id].neighbours();
            neighbours.for_each(|it| self.tasks[it].ports.may_meet_end = true);
        }
        table.set(id, Waiting::Poll);
        self.busy_round = self.round;
        Ok(())
    }

    /// Takes a task out of the rounds, once it is sure to be woken.
    fn set_aside(
        &mut self,
        id: TaskId,
        waiting: Waiting,
        state: &PartitionState,
    ) -> Result<(), Error> {
        let (task, table) = (&self.tasks[id], &mut self.table);
        table.set(id, waiting);
        let counts = &task.running.counts;
        counts.held_at.set(if waiting.is_held_back() { counts.progress() + 1 } else { 0 });
        // Also if it stays ready, since a manual clock is moved from one deadline to the next.
        task.deadline(waiting, state).inspect(|&deadline| table.wake_at(id, deadline));
        let lingers = task.plan.lingers
            && task.last_round == self.busy_round
            && self.round - self.busy_round < LINGER_ROUNDS;
        if waiting == Waiting::Poll
            || lingers
            || state.signal.tasks.arm(id.index(), waiting.is_held_back())
        {
            return Ok(());
        }
        table.ready.remove(id);
        if waiting != Waiting::Descriptor {
            return Ok(());
        }
        let watch = |it: BorrowedFd<'_>| table.wake_if_readable(id, it, state.clock());
        let watched = task.settings.trigger.with_descriptor(watch).unwrap_or(Ok(()));
        watched.map_err(|it| task.blame_trigger(state, it.into()))
    }

    /// Attends to the GPU work of an activation.
    #[inline(never)]
    fn follow_up(
        &mut self,
        id: TaskId,
        stream: StreamId,
        state: &PartitionState,
    ) -> Result<(), Error> {
        let (task, timeline) = (&self.tasks[id], state.submitter.timeline(stream));
        state.monitor.note_work(task.plan.head, stream, timeline.submitted());
        if (1..=task.plan.audits.launches).contains(&task.running.counts.activations.get())
            && !self.due_audits.contains(&id)
        {
            self.due_audits.push(id);
        }
        if task.plan.is_awaited {
            timeline.mark()?;
        }
        if let (Some(stopwatch), Some(budget), Some(entered)) =
            (&self.stopwatch, task.plan.policy.budget, task.ports.stamp.entered())
            && task.plan.ends_budget
            && !task.retrying
        {
            stopwatch.stop_behind(timeline, stream, budget, entered.into())?;
        }
        self.pacing[state.submitter.place(stream)].after_activation(timeline)
    }

    /// Whether the latest round did anything.
    #[inline]
    pub(crate) fn is_busy(&self) -> bool {
        self.busy_round == self.round
    }
}
