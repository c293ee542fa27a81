//! What other threads can see of the partitions, so that a hang or a GPU fault gets a name.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use super::naming::title;
use crate::error::Error;
use crate::graph::OperatorId;
use crate::plan::Blueprint;
use crate::tensor::{Ticket, Timeline, Timelines};

/// What a partition's thread is doing.
#[derive(Clone, Copy)]
pub(super) enum Duty {
    Idle,
    Activating,
    Starting,
    Stopping,
    Dropping,
    Draining,
}

/// One partition's duty, and the operator that it is for. Only that partition writes it.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Post {
    duty: AtomicU8,
    operator: AtomicUsize,
}

impl Post {
    #[inline]
    pub(super) fn begin(&self, duty: Duty) {
        self.duty.store(duty as u8, Relaxed);
    }

    #[inline]
    pub(super) fn turn_to(&self, operator: OperatorId) {
        self.operator.store(operator, Relaxed);
    }

    pub(super) fn operator(&self) -> OperatorId {
        self.operator.load(Relaxed)
    }

    fn describe(&self, plan: &Blueprint, partition: &str) -> Option<String> {
        use Duty::{Activating, Draining, Dropping, Idle, Starting, Stopping};
        let duties = [Idle, Activating, Starting, Stopping, Dropping, Draining];
        let name = || &plan.operators[self.operator()].name;
        Some(match duties[usize::from(self.duty.load(Relaxed))] {
            Idle => return None,
            Activating => format!("{} is in an activation", title(plan, self.operator())),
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

pub(super) struct Watch {
    plan: Arc<Blueprint>,
    timelines: Timelines,
    /// By partition.
    pub(super) posts: Vec<Arc<Post>>,
    /// By operator.
    submissions: Vec<Submission>,
    first_failure: OnceLock<Error>,
}

impl Watch {
    pub(super) fn new(plan: &Arc<Blueprint>, timelines: &Timelines) -> Self {
        Self {
            plan: Arc::clone(plan),
            timelines: timelines.clone(),
            posts: plan.partitions.iter().map(|_| Arc::default()).collect(),
            submissions: plan.operators.iter().map(|_| Submission::default()).collect(),
            first_failure: OnceLock::new(),
        }
    }

    /// Keeps it for a run whose tear-down then hangs.
    pub(super) fn note_failure(&self, error: &Error) {
        self.first_failure.get_or_init(|| error.copy());
    }

    pub(super) fn first_failure(&self) -> Option<Error> {
        self.first_failure.get().map(Error::copy)
    }

    pub(super) fn came_first(&self, error: &Error) -> bool {
        self.first_failure.get().is_some_and(|it| it.diagnostics().eq(error.diagnostics().take(1)))
    }

    pub(super) fn note_work(&self, task: OperatorId, timeline: usize) {
        let submission = &self.submissions[task];
        submission.timeline.store(timeline, Relaxed);
        submission.ticket.store(self.timelines[timeline].submitted(), Relaxed);
    }

    /// Names those whose GPU work nobody has seen the end of. One of them is behind any fault.
    pub(super) fn unfinished_work(&self) -> Option<String> {
        let is_unfinished = |&task: &OperatorId| {
            let Submission { timeline, ticket } = &self.submissions[task];
            !self.timelines[timeline.load(Relaxed)].has_completed(ticket.load(Relaxed))
        };
        let tasks = self.plan.wiring.order.iter().copied().filter(is_unfinished);
        let titles: Vec<_> = tasks.map(|task| title(&self.plan, task)).collect();
        (!titles.is_empty())
            .then(|| format!("GPU work not seen to finish: that of {}", titles.join(", ")))
    }

    /// What each busy partition is doing.
    pub(super) fn duties(&self) -> Vec<String> {
        let posts = self.posts.iter().zip(&self.plan.partitions);
        posts.filter_map(|(post, partition)| post.describe(&self.plan, &partition.name)).collect()
    }

    /// By timeline.
    pub(super) fn submitted(&self) -> impl Iterator<Item = Ticket> {
        self.timelines.iter().map(Timeline::submitted)
    }

    /// Asks each stream for a fault, unless it is known to have got past its ticket in `due`.
    pub(super) fn check_streams(&self, due: &[Ticket]) -> Result<(), Error> {
        let mut late = self.timelines.iter().zip(due).filter(|(it, due)| !it.has_completed(**due));
        late.try_for_each(|(timeline, _)| timeline.stream.glance())
            .map_err(|error| error.within("the GPU work failed"))
    }
}
