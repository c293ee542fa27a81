//! What a partition's tasks run on.

use std::sync::Arc;
use std::time::Instant;

use super::shared_state::SharedState;
use crate::base::Clock;
use crate::edge::SessionLink;
use crate::graph::PartitionId;
use crate::observe::{Metrics, Monitor, ThreadStatus};
use crate::operator::{OperatorId, Operators, Requests};
use crate::order::Timelines;
use crate::plan::{Blueprint, TaskId};
use crate::submit::{Spans, Submitter};
use crate::sync::Signal;

pub(crate) struct PartitionState {
    pub(crate) plan: Arc<Blueprint>,
    pub(crate) requests: Arc<Requests>,
    pub(crate) timelines: Timelines,
    pub(crate) monitor: Arc<Monitor>,
    pub(crate) status: Arc<ThreadStatus>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) shared_state: Arc<SharedState>,
    pub(crate) link: Arc<SessionLink>,
    pub(crate) spans: Option<Spans>,
    pub(crate) id: PartitionId,
    pub(crate) signal: Arc<Signal>,
    pub(crate) running_since: Instant,
    /// Until then nothing was due, or the thread would not have waited.
    pub(crate) awake_since: Instant,
    pub(crate) operators: Operators,
    /// Last, because it holds the context in which everything else is released.
    pub(crate) submitter: Submitter,
}

impl PartitionState {
    /// The operator's task, if that is in this partition.
    pub(super) fn own_task(&self, operator: OperatorId) -> Option<TaskId> {
        let operator = &self.plan.operators[operator];
        (operator.partition == self.id).then_some(operator.task)
    }

    #[inline]
    pub(crate) fn clock(&self) -> &Clock {
        &self.plan.options.clock
    }
}
