//! Lets tensors that are never live together share their memory.
//!
//! Dependencies go by address, so sharing can cost work that would have run side by side, but cannot change a result.

use std::collections::{HashMap, HashSet};

use crate::command::dependencies::dependencies;
use crate::command::operation::Operation;
use crate::command::recording::{Command, Recording, Step};
use crate::order::Access;
use crate::tensor::{Operand, StorageId, new_scratch};

/// Memory that several scratch tensors are to begin at.
#[derive(Default)]
pub(crate) struct Block {
    pub(crate) bytes: usize,
    /// Each by the tensor whose place it has taken.
    pub(crate) tenants: HashMap<StorageId, Operand>,
}

/// Replaces each tensor that `is_private` accepts, and that holds a value only within an iteration. The largest block comes first.
pub(crate) fn share_memory(
    recording: &mut Recording,
    is_private: impl Fn(&Operand) -> bool,
) -> Vec<Block> {
    let mut lasting: HashSet<_> = recording.words().map(Operand::id).collect();
    let mut seen = HashSet::new();
    each_run(recording, false, &mut |run, is_looped| {
        note_lasting(run, is_looped, &mut seen, &mut lasting);
    });
    // It keeps what is replaced alive, and so its id from being that of a tenant.
    let _replaced: Vec<_> = recording.operands().map(|it| it.0.clone()).collect();
    let mut blocks = Vec::new();
    each_run(recording, false, &mut |run, _| {
        place_tensors(run, &mut blocks, |it| is_private(it) && !lasting.contains(&it.id()));
    });
    blocks.sort_by_key(|block| std::cmp::Reverse(block.bytes));
    blocks
}

/// Visits the commands of one iteration that no branch or loop parts, and says whether they are in a loop.
fn each_run(recording: &mut Recording, is_looped: bool, visit: &mut impl FnMut(&mut [Step], bool)) {
    let iteration = |step: &Step| step.command().map(|it| it.origin.iteration);
    let runs = recording
        .steps
        .chunk_by_mut(|one, next| iteration(one).is_some() && iteration(one) == iteration(next));
    for run in runs {
        match run {
            [Step::If { body, .. }] => each_run(body, is_looped, visit),
            [Step::While { body, .. }] => each_run(body, true, visit),
            _ => visit(run, is_looped),
        }
    }
}

/// Collects the tensors of which a run may see what was there before it.
fn note_lasting(
    run: &[Step],
    is_looped: bool,
    seen: &mut HashSet<StorageId>,
    lasting: &mut HashSet<StorageId>,
) {
    let mut met = HashSet::new();
    for Command { operation, .. } in run.iter().filter_map(Step::command) {
        if let Operation::Traced(call) = operation {
            lasting.extend(call.counter().map(Operand::id));
        }
        for (operand, access) in operation.operands() {
            // A kernel may read through a pointer that it may write through, once there is something to read.
            let has_contents = !seen.insert(operand.id()) || is_looped;
            let reads = access == Access::Read || (operation.is_opaque() && has_contents);
            lasting.extend((met.insert(operand.id()) && reads).then(|| operand.id()));
        }
    }
}

fn place_tensors(run: &mut [Step], blocks: &mut Vec<Block>, is_shared: impl Fn(&Operand) -> bool) {
    let commands = || run.iter().filter_map(Step::command);
    let (mut uses, mut born) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for (place, command) in commands().enumerate() {
        for (operand, _) in command.operation.operands().filter(|it| is_shared(it.0)) {
            let places = uses.entry(operand.id()).or_default();
            born.extend(places.is_empty().then(|| operand.clone()));
            places.push(place);
        }
    }
    let (dependencies, mut tenants) = (dependencies(commands()), HashMap::new());
    // By block, where its latest tenant is used.
    let mut latest: Vec<&[usize]> = vec![&[]; blocks.len()];
    for tensor in born {
        let (own, bytes) = (&uses[&tensor.id()], tensor.bytes());
        let is_over = |&place: &usize| {
            place < own[0] && dependencies[own[0]].reach_back(own[0] - place) != Some(false)
        };
        // The smallest that is large enough, or else the largest.
        let free = (0..blocks.len()).filter(|&it| latest[it].iter().all(is_over));
        let best =
            free.min_by_key(|&it| (blocks[it].bytes < bytes, blocks[it].bytes.abs_diff(bytes)));
        let index = best.unwrap_or_else(|| {
            blocks.push(Block::default());
            latest.push(&[]);
            blocks.len() - 1
        });
        let block = &mut blocks[index];
        (latest[index], block.bytes) = (own, block.bytes.max(bytes));
        let tenant = block.tenants.entry(tensor.id());
        let tenant = tenant.or_insert_with(|| new_scratch(tensor.storage.element, tensor.len()));
        tenants.insert(tensor.id(), tenant.clone());
    }
    for step in run {
        if let Step::Run(Command { operation, .. }) = step {
            *operation = operation.rebound(|it| tenants.get(&it.id()).unwrap_or(it).clone());
        }
    }
}
