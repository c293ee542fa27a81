//! Tells the report what became of a region's recording.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::shape::CapturedShape;
use crate::backend::kernel_source;
use crate::base::Dispatch;
use crate::command::{Command, Operation, Recording, Step, dependencies};
use crate::graph::Region;
use crate::plan::Blueprint;
use crate::report::{BoundaryReport, KernelReport, NodeCounts, RegionReport};
use crate::submit::Replay;

/// A recording, and the names of its members. What a later iteration only repeats is left out.
pub(super) struct Summary<'a> {
    name: &'a str,
    recording: &'a Recording,
    names: Vec<&'a str>,
}

impl<'a> Summary<'a> {
    pub(super) fn new(plan: &'a Blueprint, region: &'a Region, recording: &'a Recording) -> Self {
        Self { name: &region.name, recording, names: plan.names(&region.members) }
    }

    /// It tells of no captures yet, and has no counts.
    pub(super) fn report(&self, internal_bytes: usize) -> RegionReport {
        RegionReport {
            name: self.name.into(),
            dispatch: Dispatch::Ordinary,
            captures: 0,
            capture_time: Duration::ZERO,
            launches: 0,
            skipped: 0,
            at_limit: 0,
            realigned: 0,
            nodes: NodeCounts::default(),
            longest_path: 0,
            internal_bytes,
            fused: self.fused(),
            kernels: self.kernels(),
            boundaries: self.boundaries(),
            backpressure_waits: 0,
            time: None,
        }
    }

    pub(super) fn add_captures(report: &mut RegionReport, shapes: &[CapturedShape]) {
        let (first, all) =
            (&shapes[0], || shapes.iter().flat_map(|it| it.replays.iter().chain(&it.on_copies)));
        let nodes =
            first.replays[0].iter().map(Replay::nodes).reduce(|all, part| Some(all?.and(part?)));
        let Some(nodes) = nodes.flatten() else { return };
        report.dispatch =
            if first.research.is_none() { Dispatch::Captured } else { Dispatch::Ordinary };
        (report.nodes, report.captures) = (nodes, all().count() as u64);
        report.capture_time = all().flatten().map(|replay| replay.capture_time).sum();
        report.longest_path =
            first.replays[0].iter().map(|it| Self::longest_path(it.recording())).sum();
    }

    fn members(&self, positions: &[usize]) -> Vec<String> {
        positions.iter().map(|&it| self.names[it].into()).collect()
    }

    fn fused(&self) -> Vec<Vec<String>> {
        let groups = self.recording.commands().map(|it| &it.origin.members);
        let fused: BTreeSet<_> = groups.filter(|it| it.len() > 1).collect();
        fused.into_iter().map(|group| self.members(group)).collect()
    }

    /// The most operations that have to run one after another, with each loop's counted once.
    fn longest_path(recording: &Recording) -> usize {
        let runs =
            recording.steps.chunk_by(|one, next| one.command().and(next.command()).is_some());
        let each = runs.map(|run| {
            let mut lengths = Vec::new();
            for own in dependencies(run.iter().filter_map(Step::command)) {
                lengths.push(1 + own.direct.iter().map(|&it| lengths[it]).max().unwrap_or(0));
            }
            let body = run[0].branch().map(|(_, body)| Self::longest_path(body));
            lengths.into_iter().chain(body).max().unwrap_or(0)
        });
        each.sum()
    }

    fn kernels(&self) -> Vec<KernelReport> {
        let mut seen = HashSet::new();
        let kernels = self.recording.commands().filter_map(|Command { operation, origin }| {
            let Operation::Traced(call) = operation else { return None };
            (seen.insert((&call.program, &origin.members)) || origin.iteration == 0).then(|| {
                KernelReport {
                    members: self.members(&origin.members),
                    tiles: call.program.tiles(),
                    program: Arc::clone(&call.program),
                    write_source: kernel_source,
                }
            })
        });
        kernels.collect()
    }

    fn boundaries(&self) -> Vec<BoundaryReport> {
        let (origins, mut seen) =
            (|| self.recording.commands().map(|it| &it.origin), HashSet::new());
        let boundaries = origins().zip(origins().skip(1)).filter_map(|(first, second)| {
            let (first, reason) =
                (self.names[*first.members.last()?], second.boundary?.to_string());
            let second = self.names[second.members[0]];
            seen.insert((first, second, reason.clone())).then(|| BoundaryReport {
                first: first.into(),
                second: second.into(),
                reason,
            })
        });
        boundaries.collect()
    }
}
