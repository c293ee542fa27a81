//! The memory of one frame that is under way in a region.

use std::collections::HashMap;
use std::sync::Arc;

use super::verdict::VerdictWord;
use crate::gpu::HasOperand;
use crate::graph::{PortId, Region};
use crate::plan::Blueprint;
use crate::submit::Submitter;
use crate::tensor::{Storage, StorageId};

/// The slots of each ingress and egress, by the output that writes them.
pub(crate) type Boundaries = HashMap<PortId, Vec<Arc<Storage>>>;

/// What to name in the place of some storages.
pub(super) type Renaming = HashMap<StorageId, Arc<Storage>>;

/// One set of a region's slots, which all its shapes share.
pub(super) struct SlotSet {
    /// For each output that feeds the region, or belongs to a member.
    pub(super) tensors: HashMap<PortId, Arc<Storage>>,
    /// Where the GPU tells what it has decided, under `until` or `only_if`.
    pub(super) verdict: Option<VerdictWord>,
}

/// Storage like that of an output's slots, which gets its memory when it is first used.
pub(super) fn private_slot(plan: &Blueprint, id: PortId, submitter: &Submitter) -> Arc<Storage> {
    let (output, declaration) = (plan.output(id), &plan.operators[id.operator].declaration);
    let spec = output.tensor.as_ref().expect("`compile` admits only tensors");
    submitter.new_slot(declaration.outputs[id.port].name, spec, output.placement.memory(spec))
}

impl SlotSet {
    pub(super) fn new(
        plan: &Blueprint,
        region: &Region,
        boundaries: &Boundaries,
        slot: usize,
        submitter: &Submitter,
    ) -> Self {
        let ingresses = plan.wiring.ingresses(region).map(|it| plan.edges[it].from);
        let outputs = region.members.iter().flat_map(|&it| plan.outputs_of(it));
        let tensors = ingresses.chain(outputs).map(|id| match boundaries.get(&id) {
            Some(slots) => (id, Arc::clone(&slots[slot])),
            None => (id, private_slot(plan, id, submitter)),
        });
        let verdict = region.options.decides().then(|| VerdictWord::new(submitter));
        Self { tensors: tensors.collect(), verdict }
    }

    /// What turns work on the `first` set into work on this one.
    pub(super) fn in_place_of(&self, first: &Self) -> Renaming {
        let tensors = first.tensors.iter().map(|(id, it)| (it, &self.tensors[id]));
        let verdicts = first.verdict.iter().zip(&self.verdict);
        let verdicts =
            verdicts.map(|(first, own)| (&first.operand().storage, &own.operand().storage));
        tensors.chain(verdicts).map(|(first, own)| (Arc::as_ptr(first), Arc::clone(own))).collect()
    }
}
