//! What other threads can see of the partitions, so that a hang or a GPU fault gets a name.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

use index_vec::IndexVec;

use crate::base::Error;
use crate::graph::PartitionId;
use crate::operator::OperatorId;
use crate::order::{StreamId, Ticket, Timeline, Timelines};
use crate::plan::{Blueprint, title};

/// What a partition's thread is doing.
#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Idle,
    Activating,
    SettingUp,
    Starting,
    Stopping,
    Dropping,
    Draining,
}

/// One partition's phase, and the operator that it is for. Only that partition writes it.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct ThreadStatus {
    phase: AtomicU8,
    operator: AtomicUsize,
}

impl ThreadStatus {
    #[inline]
    pub(crate) fn begin(&self, phase: Phase) {
        self.phase.store(phase as u8, Relaxed);
    }

    #[inline]
    pub(crate) fn turn_to(&self, operator: OperatorId) {
        self.operator.store(operator.index(), Relaxed);
    }

    pub(crate) fn operator(&self) -> OperatorId {
        self.operator.load(Relaxed).into()
    }

    pub(crate) fn is_in_hook(&self) -> bool {
        [Phase::SettingUp as u8, Phase::Starting as u8, Phase::Stopping as u8]
            .contains(&self.phase.load(Relaxed))
    }

    /// The task that has its turn, if the partition is in a round.
    pub(crate) fn activating(&self) -> Option<OperatorId> {
        (self.phase.load(Relaxed) == Phase::Activating as u8).then(|| self.operator())
    }

    fn describe(&self, plan: &Blueprint, partition: &str) -> Option<String> {
        use Phase::{Activating, Draining, Dropping, Idle, SettingUp, Starting, Stopping};
        let phases = [Idle, Activating, SettingUp, Starting, Stopping, Dropping, Draining];
        let name = || &plan.operators[self.operator()].name;
        Some(match phases[usize::from(self.phase.load(Relaxed))] {
            Idle => return None,
            Activating => format!("{} is in an activation", title(plan, self.operator())),
            SettingUp => format!("`{}` is in `setup`", name()),
            Starting => format!("`{}` is in `start`", name()),
            Stopping => format!("`{}` is in `stop`", name()),
            Dropping => format!("`{}`, or a value queued for it, is being dropped", name()),
            Draining => format!("partition `{partition}` waits for the GPU"),
        })
    }
}

/// A task's latest submission.
#[derive(Default)]
#[repr(align(128))]
struct Submission {
    timeline: AtomicUsize,
    ticket: AtomicU64,
}

pub(crate) struct Monitor {
    plan: Arc<Blueprint>,
    timelines: Timelines,
    pub(crate) statuses: IndexVec<PartitionId, Arc<ThreadStatus>>,
    submissions: IndexVec<OperatorId, Submission>,
}

impl Monitor {
    pub(crate) fn new(plan: &Arc<Blueprint>, timelines: &Timelines) -> Self {
        Self {
            plan: Arc::clone(plan),
            timelines: timelines.clone(),
            statuses: plan.partitions.iter().map(|_| Arc::default()).collect(),
            submissions: plan.operators.iter().map(|_| Submission::default()).collect(),
        }
    }

    pub(crate) fn note_work(&self, task: OperatorId, stream: StreamId, ticket: Ticket) {
        let submission = &self.submissions[task];
        submission.timeline.store(stream.index(), Relaxed);
        submission.ticket.store(ticket, Relaxed);
    }

    /// Names those whose GPU work nobody has seen the end of. One of them is behind any fault.
    pub(crate) fn unfinished_work(&self) -> Option<String> {
        let is_unfinished = |&task: &OperatorId| {
            let Submission { timeline, ticket } = &self.submissions[task];
            !self.timelines[StreamId::new(timeline.load(Relaxed))]
                .has_completed(ticket.load(Relaxed))
        };
        let tasks = self.plan.wiring.order.iter().copied().filter(is_unfinished);
        let titles: Vec<_> = tasks.map(|task| title(&self.plan, task)).collect();
        (!titles.is_empty())
            .then(|| format!("GPU work not seen to finish: that of {}", titles.join(", ")))
    }

    /// What each busy partition is doing.
    pub(crate) fn phases(&self) -> Vec<String> {
        let statuses = self.statuses.iter().zip(&self.plan.partitions);
        statuses
            .filter_map(|(status, partition)| status.describe(&self.plan, &partition.name))
            .collect()
    }

    /// By timeline.
    pub(crate) fn submitted(&self) -> impl Iterator<Item = Ticket> {
        self.timelines.iter().map(Timeline::submitted)
    }

    /// Asks each stream for a fault, unless it is known to have got past its ticket in `due`.
    pub(crate) fn check_streams(&self, due: &[Ticket]) -> Result<(), Error> {
        let mut late = self.timelines.iter().zip(due).filter(|(it, due)| !it.has_completed(**due));
        late.try_for_each(|(timeline, _)| timeline.stream.glance())
            .map_err(|error| error.within("the GPU work failed"))
    }
}
