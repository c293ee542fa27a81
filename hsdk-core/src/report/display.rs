//! A report as tables.

use std::fmt;

use super::{BudgetReport, LinkReport, OperatorReport, Outcome, Percentiles, RegionReport, Report};
use crate::base::write_table;

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Running => "running",
            Self::Completed => "completed",
            Self::CutShort => "cut short",
            Self::Interrupted => "interrupted",
            Self::Stopped => "stopped",
            Self::Failed => "failed",
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { outcome, elapsed, backend, device, .. } = self;
        self.process.iter().try_for_each(|name| write!(f, "process group `{name}`: "))?;
        write!(f, "{outcome} after {elapsed:.1?} on the {backend} back end ({device})")?;
        self.cleanup_errors.iter().try_for_each(|error| write!(f, "\n{error}"))?;
        self.operators.iter().try_for_each(|it| write_remarks(f, it))?;

        #[rustfmt::skip]
        let header = [
            "operator", "activations", "discarded", "dropped", "held back", "missed ticks", "late",
            "retries", "restarts",
        ];
        write_table(f, header, self.operators.iter().map(operator))?;
        let header = ["endpoint", "peer", "through", "samples", "copied", "dropped", "gaps"];
        write_table(f, header, self.links.iter().map(link))?;
        write_table(f, ["time", "of", "median", "p99", "max"], self.times())?;
        let header = ["region", "budget", "passes", "overruns", "worst"];
        write_table(f, header, self.budgets.iter().map(budget))?;
        let header = ["region", "dispatch", "captures", "took", "launches", "nodes", "fused"];
        write_table(f, header, self.regions.iter().map(region))?;
        let boundaries = self.regions.iter().flat_map(|region| {
            region.boundaries.iter().map(|it| {
                [region.name.clone(), format!("{} | {}", it.first, it.second), it.reason.clone()]
            })
        });
        write_table(f, ["region", "not fused", "because"], boundaries)?;

        let realigned = self.regions.iter().filter(|it| it.realigned > 0);
        let realigned = realigned.map(|it| [it.name.clone(), it.realigned.to_string()]);
        write_table(f, ["region", "launches that copied an ingress"], realigned)?;

        let decided = self.regions.iter().filter(|it| it.skipped + it.at_limit > 0);
        let decided =
            decided.map(|it| [it.name.clone(), it.skipped.to_string(), it.at_limit.to_string()]);
        write_table(f, ["region", "skipped", "ended at the limit"], decided)
    }
}

impl Report {
    fn times(&self) -> impl Iterator<Item = [String; 5]> {
        let operators = self.operators.iter().map(|it| ("activation", &it.name, it.time));
        let regions = self.regions.iter().map(|it| ("launch", &it.name, it.time));
        let sinks = self.operators.iter().map(|it| ("latency", &it.name, it.latency));
        operators.chain(regions).chain(sinks).filter_map(|(what, name, times)| {
            let Percentiles { median, p99, max } = times?;
            let [median, p99, max] = [median, p99, max].map(|time| format!("{time:.1?}"));
            Some([what.into(), name.clone(), median, p99, max])
        })
    }
}

fn write_remarks(f: &mut fmt::Formatter<'_>, it: &OperatorReport) -> fmt::Result {
    let OperatorReport { name, failures, .. } = it;
    if it.cut_short {
        write!(f, "\n`{name}` had more to send when its last consumer finished")?;
    }
    if *failures > 0 {
        write!(f, "\n`{name}` was tried again after a failure; failures: {failures}")?;
    }
    if it.starves_partition {
        write!(f, "\n`{name}` starves the others in its partition; give it one of its own")?;
    }
    Ok(())
}

fn operator(it: &OperatorReport) -> [String; 9] {
    #[rustfmt::skip]
    let cells: [&dyn ToString; 9] = [
        &it.name, &it.activations, &it.discarded, &it.dropped, &it.backpressure_waits,
        &it.missed_ticks, &it.late_starts, &it.retries, &it.restarts,
    ];
    cells.map(ToString::to_string)
}

fn link(it: &LinkReport) -> [String; 7] {
    let cells: [&dyn ToString; 7] =
        [&it.operator, &it.peer, &it.transport, &it.samples, &it.copied, &it.dropped, &it.gaps];
    cells.map(ToString::to_string)
}

fn budget(BudgetReport { name, budget, passes, overruns, worst }: &BudgetReport) -> [String; 5] {
    let [passes, overruns] = [passes, overruns].map(u64::to_string);
    [name.clone(), format!("{budget:.1?}"), passes, overruns, format!("{worst:.1?}")]
}

fn region(it: &RegionReport) -> [String; 7] {
    let kernels: Vec<_> = it.fused.iter().map(|members| members.join(" + ")).collect();
    let fused = if kernels.is_empty() { "-".into() } else { kernels.join(", ") };
    let (took, nodes) = (format!("{:.1?}", it.capture_time), it.nodes.total());
    let cells: [&dyn ToString; 7] =
        [&it.name, &it.dispatch, &it.captures, &took, &it.launches, &nodes, &fused];
    cells.map(ToString::to_string)
}
