//! Records a region again, to find a host value that capture has frozen and that has changed since.

use std::time::{Duration, Instant};

use super::recorder::SlotSet;
use crate::base::{Code, Error};
use crate::command::{Difference, Fault, Fingerprint, Operation, Recorded};
use crate::edge::Overrides;
use crate::graph::Region;
use crate::operator::Operators;
use crate::plan::Blueprint;
use crate::tensor::{Batch, ScratchPool, Serial};

/// Recording takes at most this share of the time between two audits that the clock has asked for.
const SHARE: u32 = 50;

pub(super) struct Audit {
    fingerprint: Fingerprint,
    /// Kept for its memory, so that an audit allocates nothing of its own.
    operations: Vec<Operation<'static>>,
    scratch: ScratchPool,
    /// How long the quickest took, which says more of its cost than one that the system has interrupted.
    quickest: Duration,
    pub(super) rests_until: Instant,
}

impl Audit {
    pub(super) fn new(fingerprint: Fingerprint) -> Self {
        Self {
            fingerprint,
            operations: Vec::new(),
            scratch: ScratchPool::for_recording(),
            quickest: Duration::MAX,
            rests_until: Instant::now(),
        }
    }

    /// `set` is the one that was recorded, and `overrides` is what that gave. Nothing that `record` does now
    /// has any effect: neither its work, nor its `raw` closures, nor the parameters that it sets.
    pub(super) fn run(
        &mut self,
        set: &SlotSet,
        overrides: Overrides,
        plan: &Blueprint,
        region: &Region,
        operators: &Operators,
    ) -> Result<(), Fault> {
        let (started, began, mut compare) =
            (Instant::now(), Serial::next(), self.fingerprint.comparer());
        let mut difference = None;
        let after = |_, operations: &mut Vec<_>, sets: Batch| {
            difference = compare(&Recorded { operations, began });
            sets.discard();
            operations.clear();
            if difference.is_some() { Err("different work".into()) } else { Ok(()) }
        };
        let Fault { suspects, failure } = match set.call_members(
            plan,
            region,
            operators,
            (&mut self.operations, &mut self.scratch),
            after,
        ) {
            Ok(again) if again == overrides => {
                self.quickest = self.quickest.min(started.elapsed());
                self.rests_until = started + self.quickest * SHARE;
                return Ok(());
            }
            Ok(_) => {
                Fault { suspects: vec![region.chain.len() - 1], failure: "other metadata".into() }
            }
            Err(fault) if difference.is_some() => fault,
            Err(fault) => {
                Fault { failure: format!("an error ({})", fault.failure).into(), ..fault }
            }
        };
        let message = if difference == Some(Difference::RemadeState) {
            "`record` makes a new buffer in each call, has the GPU write it, and keeps it, but a replay writes only the \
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
