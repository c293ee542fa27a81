//! Finds the set of slots in which a launch's samples lie, and brings those that lie elsewhere into line.
//!
//! A graph reads one slot of each ingress. Their producers take their slots in turn, so they agree until a sample is
//! discarded. Then the largest ingress decides. The samples of the others are copied to where a second graph reads them, and
//! their producers are asked to fall in with it.

use std::sync::Arc;

use super::slot_set::{Renaming, SlotSet, private_slot};
use crate::base::Result;
use crate::edge::{Inbox, Received};
use crate::graph::{PortId, Region};
use crate::order::{Access, StreamId};
use crate::plan::Blueprint;
use crate::submit::Submitter;
use crate::tensor::{Operand, Storage};

/// A producer may have lent its next slots before it is asked, and must not be asked again for those.
const LAUNCHES_PER_REQUEST: usize = 4;

pub(super) struct Ingresses {
    /// The input whose slot decides.
    lead: usize,
    /// One input for each other output that feeds the region, if there are several slots.
    others: Vec<Other>,
}

struct Other {
    input: usize,
    output: PortId,
    /// By set.
    copies: Vec<Arc<Storage>>,
    /// The copies since its producer was last asked.
    rests: usize,
}

impl Ingresses {
    pub(super) fn new(
        plan: &Blueprint,
        region: &Region,
        submitter: &mut Submitter,
    ) -> Result<Self> {
        let (outputs, slots) = (plan.ingresses_by_size(region), region.options.slots);
        let mut others = Vec::new();
        for &(input, output) in outputs.iter().skip(1).filter(|_| slots > 1) {
            let copies: Vec<_> =
                (0..slots).map(|_| private_slot(plan, output, submitter)).collect();
            copies.iter().try_for_each(|copy| submitter.admit(copy, Access::Write))?;
            others.push(Other { input, output, copies, rests: 0 });
        }
        Ok(Self { lead: outputs.first().map_or(0, |it| it.0), others })
    }

    /// What turns work on the `first` set's ingresses into work on a set's copies. `None` if those are never needed.
    pub(super) fn copies_in_place_of(&self, first: &SlotSet, slot: usize) -> Option<Renaming> {
        let copy =
            |it: &Other| (Arc::as_ptr(&first.tensors[&it.output]), Arc::clone(&it.copies[slot]));
        (!self.others.is_empty()).then(|| self.others.iter().map(copy).collect())
    }

    /// The slot of the sample that will decide.
    pub(super) fn next_slot(&self, inputs: &[Inbox]) -> Option<usize> {
        inputs.get(self.lead)?.next_slot()
    }

    #[inline]
    pub(super) fn slot_of(&self, samples: &[Received]) -> Option<usize> {
        samples.get(self.lead)?.content.slot()
    }

    #[inline]
    pub(super) fn are_in_line(&self, samples: &[Received], slot: usize) -> bool {
        self.others.iter().all(|it| samples[it.input].content.slot() == Some(slot))
    }

    /// Enqueues the copies on the set's stream.
    #[cold]
    pub(super) fn copy(
        &mut self,
        samples: &[Received],
        (slot, stream): (usize, StreamId),
        submitter: &mut Submitter,
    ) -> Result<()> {
        self.others.iter_mut().try_for_each(|Other { input, copies, rests, .. }| {
            let content = &samples[*input].content;
            let (view, lease) = content.view().zip(content.lease()).expect("an ingress has slots");
            if *rests == 0 {
                lease.ask_to_shift((slot + copies.len() - lease.slot()) % copies.len());
            }
            *rests = (*rests + 1) % LAUNCHES_PER_REQUEST;
            let target = Operand::prefix(Arc::clone(&copies[slot]), view.operand.len());
            // SAFETY: the target was admitted, and only this stream uses it. The source is a slot of the region's, and is held.
            unsafe { submitter.copy_on(stream, &view.operand, target) }
        })
    }
}
