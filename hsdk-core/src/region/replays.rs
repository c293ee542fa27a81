//! Makes a region's recordings ready for each of its sets of slots.

use std::collections::HashMap;
use std::sync::Arc;

use hsdk_kernel::ElementType::U8;

use super::lowered::Lowered;
use super::slot_set::{Renaming, SlotSet};
use crate::base::{Allocation, Result};
use crate::command::{Fault, passes};
use crate::graph::RegionId;
use crate::order::{Access, Completion};
use crate::plan::Blueprint;
use crate::submit::{Replay, Submitter};
use crate::tensor::{Buffer, MemoryKind, Operand, Role, Storage, new_scratch};

pub(super) struct Binder<'a> {
    plan: &'a Blueprint,
    index: RegionId,
    sets: &'a [SlotSet],
    /// By set, the memory of each block, which is large enough for any shape's.
    blocks: Vec<Vec<Allocation>>,
    /// Launches that share state take turns at this.
    turn: Operand,
    /// The device memory that the tensors within the region take, in all sets.
    pub(super) internal_bytes: usize,
}

fn is_scratch(storage: &Storage) -> bool {
    matches!(storage.role, Role::Scratch)
}

impl<'a> Binder<'a> {
    /// Asks about all the tensors within the region at once, before the first of them takes memory.
    pub(super) fn new(
        plan: &'a Blueprint,
        index: RegionId,
        shapes: &[Lowered],
        sets: &'a [SlotSet],
        submitter: &mut Submitter,
    ) -> Result<Self> {
        let sizes = (0..).map_while(|it| {
            shapes.iter().filter_map(|shape| shape.blocks.get(it)).map(|it| it.bytes).max()
        });
        let sizes: Vec<usize> = sizes.collect();
        let named = shapes.iter().flat_map(|it| it.recording.operands()).map(|it| &it.0.storage);
        let needs_memory = |it: &&Arc<Storage>| {
            matches!(it.role, Role::Slot(_) | Role::Scratch)
                && it.memory == MemoryKind::Device
                && it.allocation.get().is_none()
        };
        let mut own: HashMap<_, _> =
            named.filter(needs_memory).map(|it| (Arc::as_ptr(it), it.bytes())).collect();
        for block in shapes.iter().flat_map(|it| &it.blocks) {
            block.tenants.values().for_each(|tenant| _ = own.remove(&tenant.id()));
        }
        let bytes = own.values().chain(&sizes).fold(0, |all, &it| it.saturating_add(all));
        let internal_bytes = bytes.saturating_mul(sets.len());
        if internal_bytes > 0 {
            submitter.check_free(internal_bytes)?;
        }

        let mut allocate = |&bytes: &usize| {
            let Operand { storage, .. } = new_scratch(U8, bytes);
            submitter.admit(&storage, Access::Write)?;
            Ok(storage.allocation.get().cloned().expect("it has been admitted"))
        };
        let blocks = sets.iter().map(|_| sizes.iter().map(&mut allocate).collect());
        let (blocks, turn) = (blocks.collect::<Result<_>>()?, Buffer::<u8>::zeros(0).operand);
        Ok(Self { plan, index, sets, blocks, turn, internal_bytes })
    }

    /// What a set has in the place of the first set's tensors, and of the shape's scratch tensors.
    pub(super) fn renaming(&self, shape: &Lowered, slot: usize) -> Renaming {
        let mut renaming = self.sets[slot].in_place_of(&self.sets[0]);
        for (scratch, _) in shape.recording.operands().filter(|it| is_scratch(&it.0.storage)) {
            let own = || new_scratch(scratch.storage.element, scratch.len()).storage;
            renaming.entry(scratch.id()).or_insert_with(own);
        }
        for (block, memory) in shape.blocks.iter().zip(&self.blocks[slot]) {
            for tenant in block.tenants.values() {
                renaming[&tenant.id()].allocation.get_or_init(|| memory.clone());
            }
        }
        renaming
    }

    /// What a launch on a set's stream replays in turn.
    pub(super) fn bind(
        &self,
        Lowered { recording, .. }: &Lowered,
        slot: usize,
        renaming: &Renaming,
        submitter: &mut Submitter,
    ) -> Result<Vec<Replay>, Fault> {
        let (planned, dispatch) =
            (&self.plan.streams.regions[self.index], self.plan.options.dispatch);
        let whole = passes::rebind(&recording.steps, &mut |it| match renaming.get(&it.id()) {
            Some(own) => Operand::prefix(Arc::clone(own), it.len()),
            None => it.clone(),
        });
        // Launches that share state take turns, so only the transfers around that part overlap.
        let mut parts = if planned.overlaps() && recording.has_state() {
            passes::split_transfers(whole).into_iter().zip([None, Some(&self.turn), None]).collect()
        } else {
            vec![(whole, None)]
        };
        parts.retain(|(part, _)| !part.steps.is_empty());
        let replays = parts.iter().enumerate().map(|(index, (part, turn))| {
            let completion =
                if index + 1 == parts.len() { planned.completion } else { Completion::Events };
            Replay::new(submitter, planned.streams[slot], part, dispatch, completion, *turn)
        });
        replays.collect()
    }
}
