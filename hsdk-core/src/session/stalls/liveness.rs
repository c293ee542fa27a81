//! Works out which tasks could ever run again, from what each waits for.

use std::collections::HashMap;

use index_vec::{IndexVec, index_vec};

use crate::operator::OperatorId;
use crate::plan::{Blueprint, OperatorSet};
use crate::schedule::{Awaited, TaskWait};

/// By a task's first operator. `None` for other operators, and where its partition has not answered.
pub(super) type Waits = IndexVec<OperatorId, Option<TaskWait>>;

pub(super) struct Liveness<'a> {
    pub(super) plan: &'a Blueprint,
    pub(super) waits: &'a Waits,
    /// For each task that waits for a slot, the tasks that its samples can have reached.
    holders: HashMap<OperatorId, Vec<OperatorId>>,
}

impl<'a> Liveness<'a> {
    pub(super) fn new(plan: &'a Blueprint, waits: &'a Waits) -> Self {
        let holders = waits.iter().flatten().filter_map(|wait| {
            let Awaited::Slot { output, .. } = wait.awaited else { return None };
            let behind = plan.downstream(
                plan.wiring.edges_out_of(output).iter().map(|&it| plan.edges[it].to.operator),
            );
            Some((wait.head, plan.heads().filter(|&it| behind[it]).collect()))
        });
        Self { plan, waits, holders: holders.collect() }
    }

    pub(super) fn holders(&self, task: OperatorId) -> &[OperatorId] {
        self.holders.get(&task).map_or(&[], Vec::as_slice)
    }

    pub(super) fn has_finished(&self, task: OperatorId) -> bool {
        self.waits[task].as_ref().is_some_and(|it| it.awaited == Awaited::Nothing)
    }

    /// The tasks that have not finished and never run again, if only those that `goes_on` accepts can do so without
    /// the help of another.
    pub(super) fn stuck(
        &self,
        goes_on: impl Fn(OperatorId, Option<&Awaited>) -> bool,
    ) -> OperatorSet {
        let mut is_live: OperatorSet = index_vec![false; self.waits.len()];
        let mut heads: Vec<_> = self.plan.heads().filter(|&it| !self.has_finished(it)).collect();
        loop {
            let before = heads.len();
            heads.retain(|&head| {
                let awaited = self.waits[head].as_ref().map(|it| &it.awaited);
                is_live[head] = goes_on(head, awaited)
                    || awaited.is_some_and(|it| self.is_helped(head, it, &is_live));
                !is_live[head]
            });
            if heads.len() == before {
                break;
            }
            // Samples come from upstream, and room from downstream.
            heads.reverse();
        }
        let mut stuck = index_vec![false; self.waits.len()];
        heads.into_iter().for_each(|head| stuck[head] = true);
        stuck
    }

    /// A task that has finished closes its queues and discards what comes, so nobody waits long for it.
    fn is_helped(&self, head: OperatorId, awaited: &Awaited, is_live: &OperatorSet) -> bool {
        let helps = |operator: OperatorId| {
            let head = self.plan.task_of(operator).head;
            is_live[head] || self.has_finished(head)
        };
        match awaited {
            Awaited::Samples(inputs) => {
                let mut producers =
                    inputs.iter().filter_map(|&it| Some(self.plan.edge_into(it)?.from.operator));
                producers.any(helps)
            }
            Awaited::Room { consumers, .. } => consumers.iter().copied().all(helps),
            Awaited::Slot { .. } => self.holders(head).iter().any(|&it| is_live[it]),
            Awaited::Reader(task) => helps(*task),
            Awaited::Nothing
            | Awaited::Turn
            | Awaited::Outside
            | Awaited::Peer(_)
            | Awaited::Sender
            | Awaited::Receiver => false,
        }
    }
}
