//! Times each pass through a region with a latency budget, up to the end of its GPU work.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use index_vec::IndexVec;

use crate::base::{Clock, Error, lock};
use crate::graph::ConstraintId;
use crate::order::{StreamId, Timeline, Timelines, Watcher};
use crate::plan::Blueprint;
use crate::report::BudgetReport;

pub(crate) type Budgets = Arc<IndexVec<ConstraintId, Mutex<BudgetReport>>>;

pub(crate) fn new_budgets(plan: &Blueprint) -> Budgets {
    let reports = plan.constraints.iter().map(|region| {
        let budget = region.latency_budget.unwrap_or_default();
        Mutex::new(BudgetReport { name: region.name.clone(), budget, ..Default::default() })
    });
    Arc::new(reports.collect())
}

struct Pass {
    budget: ConstraintId,
    entered: Instant,
}

impl Pass {
    fn count(&self, budgets: &Budgets, clock: &Clock) {
        let (taken, mut report) = (clock.now() - self.entered, lock(&budgets[self.budget]));
        report.passes += 1;
        report.overruns += u64::from(taken > report.budget);
        report.worst = report.worst.max(taken);
    }
}

/// Ends the passes of one partition.
pub(crate) struct Stopwatch {
    budgets: Budgets,
    clock: Clock,
    watcher: Watcher<Pass>,
}

impl Stopwatch {
    pub(crate) fn start(
        budgets: Budgets,
        timelines: Timelines,
        clock: Clock,
    ) -> Result<Self, Error> {
        let (counted, its_clock) = (Arc::clone(&budgets), clock.clone());
        // A fault is reported by the partition itself.
        let count = move |pass: Pass, done: Result<(), Error>| {
            if done.is_ok() {
                pass.count(&counted, &its_clock);
            }
        };
        Ok(Self { budgets, clock, watcher: Watcher::start(timelines, count)? })
    }

    /// Ends a pass once the stream's work so far is done.
    pub(crate) fn stop_behind(
        &self,
        timeline: &Timeline,
        stream: StreamId,
        budget: ConstraintId,
        entered: Instant,
    ) -> Result<(), Error> {
        let (pass, last_work) = (Pass { budget, entered }, timeline.mark()?);
        // No GPU work takes any of a manual clock's time.
        if self.clock.is_manual() || timeline.has_completed(last_work) {
            pass.count(&self.budgets, &self.clock);
        } else {
            self.watcher.watch(stream, last_work, pass);
        }
        Ok(())
    }
}
