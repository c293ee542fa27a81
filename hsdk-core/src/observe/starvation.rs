//! Finds an operator that keeps its partition's thread from the others, by looking now and then.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

use index_vec::{IndexVec, index_vec};

use super::metrics::Metrics;
use super::monitor::Monitor;
use crate::graph::PartitionId;
use crate::operator::{OperatorId, Requests};
use crate::plan::Blueprint;

pub(crate) struct Starvation {
    /// By task, how much it had missed at the last look.
    missed: IndexVec<OperatorId, u64>,
    /// By task, the looks at which it was running, and another had suffered.
    blamed: IndexVec<OperatorId, u32>,
    /// By partition, the looks at which any had.
    suffered: IndexVec<PartitionId, u32>,
}

impl Starvation {
    pub(crate) fn new(plan: &Blueprint) -> Self {
        let count = plan.operators.len();
        Self {
            missed: index_vec![0; count],
            blamed: index_vec![0; count],
            suffered: index_vec![0; plan.partitions.len()],
        }
    }

    pub(crate) fn look(
        &mut self,
        plan: &Blueprint,
        monitor: &Monitor,
        metrics: &Metrics,
        requests: &Requests,
    ) {
        let refusals: HashMap<_, _> =
            requests.endpoints().map(|(id, it)| (id, it.refusals())).collect();
        for (partition, tasks) in plan.tasks.iter_enumerated() {
            let (running, mut victims) = (monitor.statuses[partition].activating(), [false; 2]);
            for head in tasks.iter().map(|it| it.head) {
                let counts = &metrics.operators[head].counters;
                let missed = counts.missed_ticks.get()
                    + counts.late_starts.get()
                    + counts.dropped.load(Relaxed)
                    + refusals.get(&head).unwrap_or(&0);
                let has_suffered = std::mem::replace(&mut self.missed[head], missed) < missed;
                // One that is held back could not have run anyway.
                victims[usize::from(Some(head) != running)] |=
                    has_suffered && !counts.is_held_back();
            }
            self.suffered[partition] += u32::from(victims.contains(&true));
            running.filter(|_| victims[1]).inspect(|&culprit| self.blamed[culprit] += 1);
            for head in tasks.iter().map(|it| it.head) {
                let starves =
                    self.blamed[head] >= 2 && self.blamed[head] > self.suffered[partition] / 2;
                metrics.operators[head].counters.starves_partition.store(starves, Relaxed);
            }
        }
    }
}
