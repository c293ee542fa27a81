//! Makes a region's recording ready for each of its sets of slots.

use std::collections::HashMap;

use super::recorder::SlotSet;
use crate::base::Error;
use crate::command::{Fault, Recording, passes};
use crate::graph::RegionId;
use crate::order::Completion;
use crate::plan::Blueprint;
use crate::submit::{Replay, Submitter};
use crate::tensor::{Buffer, Operand, Role, new_scratch};

/// Asks about all the tensors between members at once, before the first of them takes memory.
pub(super) fn check_fit(
    recording: &Recording,
    sets: &[SlotSet],
    submitter: &Submitter,
) -> Result<(), Error> {
    let named: HashMap<_, _> = recording.operands().map(|(it, _)| (it.id(), it)).collect();
    let between = sets[0].outputs().filter(|it| named.contains_key(&it.id()));
    let scratch = named.values().copied().filter(|it| is_scratch(it));
    let needed = between.chain(scratch).map(|it| &it.storage);
    let needed = needed.filter(|storage| storage.allocation.get().is_none());
    match needed.map(|storage| storage.bytes()).reduce(usize::saturating_add) {
        Some(bytes) => submitter.check_free(bytes.saturating_mul(sets.len())),
        None => Ok(()),
    }
}

fn is_scratch(operand: &Operand) -> bool {
    matches!(operand.storage.role, Role::Scratch)
}

/// Binds the recording, which names the first set of slots, to each set and its stream.
pub(super) fn replays(
    plan: &Blueprint,
    index: RegionId,
    recording: &Recording,
    sets: &[SlotSet],
    submitter: &mut Submitter,
) -> Result<Vec<Vec<Replay>>, Fault> {
    let planned = &plan.streams.regions[index];

    // Launches that share state take turns, so only the transfers around that part overlap.
    let (whole, turn) =
        (passes::rebind(&recording.steps, &mut Operand::clone), Buffer::<u8>::zeros(0).operand);
    let mut parts = if planned.overlaps() && recording.has_state() {
        passes::split_transfers(whole).into_iter().zip([None, Some(&turn), None]).collect()
    } else {
        vec![(whole, None)]
    };
    parts.retain(|(part, _)| !part.steps.is_empty());

    let replays = sets.iter().zip(&planned.streams).map(|(set, &stream)| {
        let mut tensors: HashMap<_, _> =
            sets[0].tensors().map(Operand::id).zip(set.tensors().cloned()).collect();
        for (scratch, _) in recording.operands().filter(|it| is_scratch(it.0)) {
            tensors
                .entry(scratch.id())
                .or_insert_with(|| new_scratch(scratch.storage.element, scratch.len()));
        }
        let mut own = |operand: &Operand| tensors.get(&operand.id()).unwrap_or(operand).clone();
        let parts = parts.iter().enumerate().map(|(index, (part, turn))| {
            let completion =
                if index + 1 == parts.len() { planned.completion } else { Completion::Events };
            let part = passes::rebind(&part.steps, &mut own);
            Replay::new(submitter, stream, &part, plan.options.dispatch, completion, *turn)
        });
        parts.collect()
    });
    replays.collect()
}
