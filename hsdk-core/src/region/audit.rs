//! Records a region again, to find a host value that capture has frozen and that has changed since.

use std::time::{Duration, Instant};

use super::recorder::{Baseline, Members};
use crate::base::{Code, Error};
use crate::command::{Difference, Fault, Operation, Recorded};
use crate::graph::Region;
use crate::operator::Operators;
use crate::plan::Blueprint;
use crate::tensor::{Batch, ScratchPool, Serial};

/// Recording takes at most this share of the time between two audits that the clock has asked for.
const SHARE: u32 = 50;

pub(super) struct Audit {
    baseline: Baseline,
    /// Kept for its memory, so that an audit allocates nothing of its own.
    operations: Vec<Operation<'static>>,
    scratch: ScratchPool,
    /// How long the quickest took, which says more of its cost than one that the system has interrupted.
    quickest: Duration,
}

impl Audit {
    pub(super) fn new(baseline: Baseline) -> Self {
        Self {
            baseline,
            operations: Vec::new(),
            scratch: ScratchPool::for_recording(),
            quickest: Duration::MAX,
        }
    }

    /// Whether even the first launch would be wrong, if `record` turned out to make its state anew in each call.
    pub(super) fn is_urgent(&self) -> bool {
        self.baseline.fingerprint.kept.values().any(|it| it.is_written_buffer())
    }

    /// `members` are those that were recorded. Nothing that `record` does now
    /// has any effect: neither its work, nor its `raw` closures, nor the parameters that it sets.
    ///
    /// Returns how long the clock should not ask for another.
    pub(super) fn run(
        &mut self,
        members: &Members,
        plan: &Blueprint,
        region: &Region,
        operators: &Operators,
    ) -> Result<Duration, Fault> {
        let (started, began, mut compare) =
            (Instant::now(), Serial::next(), self.baseline.fingerprint.comparer());
        let mut difference = None;
        let after = |_, operations: &mut Vec<_>, sets: Batch| {
            difference = compare(&Recorded { operations, began });
            sets.discard();
            operations.clear();
            if difference.is_some() { Err("different work".into()) } else { Ok(()) }
        };
        let Fault { suspects, failure } = match members.call_members(
            plan,
            region,
            operators,
            (&mut self.operations, &mut self.scratch),
            after,
        ) {
            Ok(()) => {
                let mut overrides = members.overrides().zip(&self.baseline.overrides);
                let Some(((_, member), _)) = overrides.find(|((again, _), first)| again != *first)
                else {
                    self.quickest = self.quickest.min(started.elapsed());
                    return Ok(self.quickest * SHARE);
                };
                Fault { suspects: vec![member], failure: "other metadata".into() }
            }
            Err(fault) if difference.is_some() => fault,
            Err(fault) => {
                Fault { failure: format!("an error ({})", fault.failure).into(), ..fault }
            }
        };
        let message = if difference == Some(Difference::RemadeState) {
            "`record` makes a new buffer in each call, which is kept and written, but a replay uses only the \
             first; make it once, as a field or in `setup`".into()
        } else {
            format!(
                "recording again gave {failure}, so `record` depends on a host value that has changed, and that a \
                 replay does not see; put the value in a `DeviceParam`"
            )
        };
        Err(Fault { suspects, failure: Error::new(Code::RecordingChanged, message).into() })
    }
}
