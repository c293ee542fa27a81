//! A report as JSON.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    BudgetReport, LinkReport, NodeCounts, OperatorReport, Percentiles, RegionReport, Report,
};

impl Report {
    /// Its fields under their own names, and `version`, which is 1. Durations are in microseconds,
    /// and their keys end in `_us`.
    pub fn to_json(&self) -> String {
        let document = json!({
            "version": 1,
            "backend": self.backend.to_string().to_lowercase(),
            "device": self.device,
            "outcome": self.outcome.to_string().replace(' ', "_"),
            "elapsed_us": micros(self.elapsed),
            "operators": self.operators.iter().map(operator).collect::<Value>(),
            "regions": self.regions.iter().map(region).collect::<Value>(),
            "budgets": self.budgets.iter().map(budget).collect::<Value>(),
            "process": self.process,
            "links": self.links.iter().map(link).collect::<Value>(),
            "cleanup_errors": self.cleanup_errors,
        });
        format!("{document:#}")
    }
}

pub(crate) fn micros(duration: Duration) -> f64 {
    duration.div_duration_f64(Duration::from_micros(1))
}

fn percentiles(Percentiles { median, p99, max }: Percentiles) -> Value {
    json!({ "median_us": micros(median), "p99_us": micros(p99), "max_us": micros(max) })
}

fn operator(it: &OperatorReport) -> Value {
    json!({
        "name": it.name,
        "activations": it.activations,
        "discarded": it.discarded,
        "dropped": it.dropped,
        "backpressure_waits": it.backpressure_waits,
        "late_starts": it.late_starts,
        "retries": it.retries,
        "restarts": it.restarts,
        "failures": it.failures,
        "finished": it.finished,
        "cut_short": it.cut_short,
        "starves_partition": it.starves_partition,
        "missed_ticks": it.missed_ticks,
        "time": it.time.map(percentiles),
        "latency": it.latency.map(percentiles),
    })
}

fn region(it: &RegionReport) -> Value {
    let NodeCounts { kernels, copies, fills, others } = it.nodes;
    json!({
        "name": it.name,
        "dispatch": it.dispatch.to_string(),
        "captures": it.captures,
        "capture_time_us": micros(it.capture_time),
        "launches": it.launches,
        "skipped": it.skipped,
        "at_limit": it.at_limit,
        "realigned": it.realigned,
        "longest_path": it.longest_path,
        "internal_bytes": it.internal_bytes,
        "backpressure_waits": it.backpressure_waits,
        "nodes": { "kernels": kernels, "copies": copies, "fills": fills, "others": others },
        "fused": it.fused,
        "kernels": kernels_of(it),
        "boundaries": boundaries_of(it),
        "time": it.time.map(percentiles),
    })
}

fn kernels_of(region: &RegionReport) -> Value {
    region.kernels.iter().map(|it| json!({ "members": it.members, "tiles": it.tiles })).collect()
}

fn boundaries_of(region: &RegionReport) -> Value {
    region
        .boundaries
        .iter()
        .map(|it| json!({ "first": it.first, "second": it.second, "reason": it.reason }))
        .collect()
}

fn link(it: &LinkReport) -> Value {
    json!({
        "operator": it.operator,
        "peer": it.peer,
        "transport": it.transport,
        "samples": it.samples,
        "copied": it.copied,
        "dropped": it.dropped,
        "gaps": it.gaps,
    })
}

fn budget(it: &BudgetReport) -> Value {
    json!({
        "name": it.name,
        "budget_us": micros(it.budget),
        "passes": it.passes,
        "overruns": it.overruns,
        "worst_us": micros(it.worst),
    })
}
