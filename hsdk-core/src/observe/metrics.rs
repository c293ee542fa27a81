//! What a session has counted so far. It holds nothing of the device's, so it may outlive the run.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Instant;

use index_vec::IndexVec;

use super::budget::{Budgets, new_budgets};
use super::emit_log::EmitLog;
use crate::base::{Backend, lock};
use crate::edge::EventSource;
use crate::graph::{ConstraintId, PortId, RegionId};
use crate::operator::OperatorId;
use crate::plan::Blueprint;
use crate::report::{Counters, LinkReport, OperatorReport, Outcome, RegionReport, Report, Times};

pub(crate) struct Metrics {
    backend: Backend,
    device: String,
    pub(crate) operators: IndexVec<OperatorId, OperatorMetrics>,
    /// Each one's first member, and what its capture gave.
    regions: IndexVec<RegionId, OnceLock<(OperatorId, RegionReport)>>,
    pub(crate) budgets: Budgets,
    /// The budgets' places that hold a `latency_budget`.
    timed_budgets: Vec<ConstraintId>,
    pub(crate) emit_log: Option<EmitLog>,
    process: Option<String>,
    endpoints: Vec<(OperatorId, Weak<dyn EventSource>)>,
    /// What those have said last.
    final_links: OnceLock<Vec<LinkReport>>,
    began: OnceLock<Instant>,
    ending: Mutex<Option<(Outcome, Instant)>>,
}

pub(crate) struct OperatorMetrics {
    name: String,
    /// The first member of its region, whose counts are the region's.
    head: Option<OperatorId>,
    pub(crate) counters: Arc<Counters>,
    pub(crate) time: Option<Times>,
    pub(crate) latency: Option<Times>,
}

impl OperatorMetrics {
    fn new(plan: &Blueprint, id: OperatorId) -> Self {
        let head = plan.wiring.region_of[id].map(|region| plan.regions[region].members[0]);
        let mut outputs =
            (0..plan.operators[id].outputs.len()).map(|port| PortId { operator: id, port });
        let is_sink = head.is_none() && outputs.all(|it| plan.wiring.edges_out_of(it).is_empty());
        let timed = |applies: bool| (applies && plan.options.timing).then(Times::new);
        Self {
            name: plan.operators[id].name.clone(),
            head,
            counters: Arc::default(),
            time: timed(head.is_none_or(|head| head == id)),
            latency: timed(is_sink),
        }
    }
}

impl Metrics {
    pub(crate) fn new(
        plan: &Blueprint,
        device: String,
        endpoints: Vec<(OperatorId, Weak<dyn EventSource>)>,
    ) -> Self {
        let is_timed = |&index: &ConstraintId| plan.constraints[index].latency_budget.is_some();
        Self {
            backend: plan.options.backend,
            device,
            operators: plan.operators.indices().map(|id| OperatorMetrics::new(plan, id)).collect(),
            regions: plan.regions.iter().map(|_| OnceLock::new()).collect(),
            budgets: new_budgets(plan),
            timed_budgets: plan.constraints.indices().filter(is_timed).collect(),
            emit_log: plan.options.logs_emits.then(|| EmitLog::new(plan)),
            process: plan.processes.own.clone(),
            endpoints,
            final_links: OnceLock::new(),
            began: OnceLock::new(),
            ending: Mutex::default(),
        }
    }

    pub(crate) fn enter_region(&self, index: RegionId, head: OperatorId, report: RegionReport) {
        self.regions[index].get_or_init(|| (head, report));
    }

    pub(crate) fn begin(&self) {
        self.began.get_or_init(Instant::now);
    }

    /// Before the endpoints are dropped.
    pub(crate) fn keep_links(&self) {
        self.final_links.get_or_init(|| self.links());
    }

    fn links(&self) -> Vec<LinkReport> {
        let links = self.endpoints.iter().flat_map(|(id, endpoint)| {
            let links = endpoint.upgrade().into_iter().flat_map(|it| it.links());
            links.map(|it| LinkReport { operator: self.operators[*id].name.clone(), ..it })
        });
        links.collect()
    }

    pub(crate) fn end(&self, outcome: Outcome, when: Instant) {
        *lock(&self.ending) = Some((outcome, when));
    }

    /// Whether a consumer has left early, and an operator has had more to send than anyone would take.
    pub(crate) fn is_cut_short(&self) -> bool {
        let counters = || self.operators.iter().map(|it| &it.counters);
        counters().any(|it| it.has_departed.load(Relaxed))
            && counters().any(|it| it.was_cut_short.load(Relaxed))
    }

    /// That of all tasks together.
    pub(crate) fn progress(&self) -> u64 {
        self.operators.iter().map(|it| it.counters.progress()).sum()
    }

    pub(crate) fn report(&self) -> Report {
        let (outcome, until) = lock(&self.ending).unwrap_or((Outcome::Running, Instant::now()));
        Report {
            backend: self.backend,
            device: self.device.clone(),
            outcome,
            elapsed: until - self.began.get().copied().unwrap_or(until),
            operators: self.operators.iter().map(|metrics| self.operator(metrics)).collect(),
            regions: self.regions.iter().filter_map(|it| Some(self.region(it.get()?))).collect(),
            budgets: self.timed_budgets.iter().map(|&it| lock(&self.budgets[it]).clone()).collect(),
            process: self.process.clone(),
            links: self.final_links.get().cloned().unwrap_or_else(|| self.links()),
            cleanup_errors: Vec::new(),
        }
    }

    fn operator(&self, metrics: &OperatorMetrics) -> OperatorReport {
        let OperatorMetrics { name, head, counters, time, latency } = metrics;
        let task = head.map_or(counters, |it| &self.operators[it].counters);
        OperatorReport {
            name: name.clone(),
            activations: task.activations.get(),
            failures: counters.failures.get(),
            finished: task.has_finished.load(Relaxed),
            cut_short: task.was_cut_short.load(Relaxed),
            starves_partition: counters.starves_partition.load(Relaxed),
            discarded: counters.discarded.get(),
            dropped: counters.dropped.load(Relaxed),
            backpressure_waits: counters.backpressure_waits.get(),
            late_starts: counters.late_starts.get(),
            retries: counters.retries.get(),
            restarts: counters.restarts.get(),
            missed_ticks: counters.missed_ticks.get(),
            time: time.as_ref().filter(|_| head.is_none()).and_then(Times::percentiles),
            latency: latency.as_ref().and_then(Times::percentiles),
        }
    }

    fn region(&self, (head, captured): &(OperatorId, RegionReport)) -> RegionReport {
        let OperatorMetrics { counters, time, .. } = &self.operators[*head];
        RegionReport {
            launches: counters.activations.get(),
            skipped: counters.skipped.get(),
            at_limit: counters.at_limit.get(),
            realigned: counters.realigned.get(),
            backpressure_waits: counters.backpressure_waits.get(),
            time: time.as_ref().and_then(Times::percentiles),
            ..captured.clone()
        }
    }
}
