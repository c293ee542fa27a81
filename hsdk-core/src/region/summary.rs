//! Tells the report what became of a region's recording.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::backend::kernel_source;
use crate::command::{Command, Operation, Recording};
use crate::report::{BoundaryReport, KernelReport};

/// A recording, and the names of its members. What a later iteration only repeats is left out.
pub(super) struct Summary<'a> {
    pub(super) recording: &'a Recording,
    pub(super) names: Vec<&'a str>,
}

impl Summary<'_> {
    fn members(&self, (first, last): (usize, usize)) -> Vec<String> {
        self.names[first..=last].iter().map(|&name| name.into()).collect()
    }

    pub(super) fn fused(&self) -> Vec<Vec<String>> {
        let spans = self.recording.commands().map(|it| it.origin.members.clone().into_inner());
        let fused: BTreeSet<_> = spans.filter(|(first, last)| first < last).collect();
        fused.into_iter().map(|span| self.members(span)).collect()
    }

    pub(super) fn kernels(&self) -> Vec<KernelReport> {
        let mut seen = HashSet::new();
        let kernels = self.recording.commands().filter_map(|Command { operation, origin }| {
            let Operation::Traced(call) = operation else { return None };
            (seen.insert((&call.program, &origin.members)) || origin.iteration == 0).then(|| {
                KernelReport {
                    members: self.members(origin.members.clone().into_inner()),
                    tiles: call.program.tiles(),
                    program: Arc::clone(&call.program),
                    write_source: kernel_source,
                }
            })
        });
        kernels.collect()
    }

    pub(super) fn boundaries(&self) -> Vec<BoundaryReport> {
        let (origins, mut seen) =
            (|| self.recording.commands().map(|it| &it.origin), HashSet::new());
        let boundaries = origins().zip(origins().skip(1)).filter_map(|(first, second)| {
            let (first, reason) = (self.names[*first.members.end()], second.boundary?.to_string());
            let second = self.names[*second.members.start()];
            seen.insert((first, second, reason.clone())).then(|| BoundaryReport {
                first: first.into(),
                second: second.into(),
                reason,
            })
        });
        boundaries.collect()
    }
}
