//! Has the kernel compiler make few kernels of a recording's work.
//!
//! Operands start where their storage does, and those of one storage have one length. So two that differ never overlap.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use hsdk_kernel::ElementType::U32;
use hsdk_kernel::passes::{self, Fused, Fuser};
use hsdk_kernel::trace;

use crate::command::operation::{Call, Operation};
use crate::command::recording::{Boundary, Command, Origin, Recording, Step};
use crate::order::Access;
use crate::tensor::{MemoryKind, Operand, StorageId, new_scratch};

/// Up to this size a kernel reaches pinned memory sooner than a copy engine starts.
const SMALL_TRANSFER_BYTES: usize = 64 << 10;

/// Keeps the integers that change with the iteration from being compiled in.
pub(crate) fn mark_varying(mut recording: Recording) -> Recording {
    fn collect<'a>(recording: &'a mut Recording, calls: &mut Vec<(&'a Origin, &'a mut Call)>) {
        for step in &mut recording.steps {
            match step {
                Step::Run(Command { operation: Operation::Traced(call), origin }) => {
                    calls.push((origin, call));
                }
                step => step.body_mut().into_iter().for_each(|body| collect(body, calls)),
            }
        }
    }
    let (mut calls, mut counts) = (Vec::new(), HashMap::new());
    collect(&mut recording, &mut calls);
    passes::mark_varying(calls.into_iter().map(|(Origin { members, iteration, .. }, call)| {
        let count = counts.entry((members, iteration, Arc::clone(&call.program))).or_insert(0);
        *count += 1;
        ((members, *count), call)
    }));
    recording
}

/// Compiles in the extents and integers of all generated kernels that are not elementwise, and fuses none.
pub(crate) fn freeze(mut recording: Recording) -> Recording {
    fn freeze_in(recording: &mut Recording, fuser: &mut Fuser) {
        for step in &mut recording.steps {
            if let Step::Run(Command { operation: Operation::Traced(call), .. }) = step {
                *call = fuser.freeze(call);
            } else if let Some(body) = step.body_mut() {
                freeze_in(body, fuser);
            }
        }
    }
    freeze_in(&mut recording, &mut Fuser::default());
    recording
}

/// Nothing is fused across iterations, or into or out of a branch or a loop.
///
/// `is_private` tells the tensors that nothing but this recording can read. Those are stored only if another kernel
/// reads them, and otherwise never get any memory.
pub(crate) fn fuse(
    recording: Recording,
    seed: Option<u64>,
    is_private: impl Fn(&Operand) -> bool,
) -> Recording {
    let mut handed_on = HashSet::new();
    note_handed_on(&recording, &mut handed_on);
    fuse_in(recording, &mut seed.map_or_else(Fuser::default, Fuser::at_random), &|it| {
        !is_private(it) || handed_on.contains(&it.id())
    })
}

/// Why two neighbouring steps cannot be in one run of work that is fused.
fn boundary(one: &Step, next: &Step) -> Option<Boundary> {
    let Some((one, next)) = one.command().zip(next.command()) else {
        return Some(Boundary::Branch);
    };
    let is_near = |end: &Operand| match end.storage.memory {
        MemoryKind::Device => true,
        MemoryKind::Pinned => end.bytes() <= SMALL_TRANSFER_BYTES,
        MemoryKind::Pageable | MemoryKind::Managed => false,
    };
    let own = |command: &Command| match &command.operation {
        Operation::Traced(_) => None,
        Operation::Fill { target, value } if value.ty() == target.storage.element => None,
        Operation::Copy { source, target, .. } => {
            (!is_near(source) || !is_near(target)).then_some(Boundary::Transfer)
        }
        _ => Some(Boundary::Opaque),
    };
    (one.origin.iteration != next.origin.iteration)
        .then_some(Boundary::Iteration)
        .or_else(|| own(one))
        .or_else(|| own(next))
}

/// Collects what some run reads before it has written it.
fn note_handed_on(recording: &Recording, handed_on: &mut HashSet<StorageId>) {
    for run in recording.steps.chunk_by(|one, next| boundary(one, next).is_none()) {
        if let Some((word, body)) = run[0].branch() {
            handed_on.insert(word.id());
            note_handed_on(body, handed_on);
        }
        let mut written = HashSet::new();
        for Command { operation, .. } in run.iter().filter_map(Step::command) {
            for (operand, access) in operation.operands() {
                if access == Access::Write && !operation.is_opaque() {
                    written.insert(operand.id());
                } else if !written.contains(&operand.id()) {
                    handed_on.insert(operand.id());
                }
            }
        }
    }
}

fn fuse_in(
    recording: Recording,
    fuser: &mut Fuser,
    is_needed: &dyn Fn(&Operand) -> bool,
) -> Recording {
    let boundaries: Vec<_> =
        recording.steps.windows(2).map(|pair| boundary(&pair[0], &pair[1])).collect();
    let (mut steps, mut run) = (Vec::new(), Vec::new());
    for (mut step, boundary) in
        recording.steps.into_iter().zip([None].into_iter().chain(boundaries))
    {
        if boundary.is_some() {
            steps.extend(fuse_run(std::mem::take(&mut run), fuser, is_needed));
        }
        if let Some(body) = step.body_mut() {
            *body = fuse_in(std::mem::take(body), fuser, is_needed);
        }
        match step {
            Step::Run(Command { operation, origin }) => {
                run.push(Command { operation, origin: Origin { boundary, ..origin } });
            }
            branch => steps.push(branch),
        }
    }
    steps.into_iter().chain(fuse_run(run, fuser, is_needed)).collect()
}

/// A run of only copies and fills stays as it is, and so needs no compiler. So does one of them that joins no other work.
fn fuse_run(
    run: Vec<Command>,
    fuser: &mut Fuser,
    is_needed: &dyn Fn(&Operand) -> bool,
) -> Vec<Step> {
    let is_traced = |command: &Command| matches!(command.operation, Operation::Traced(_));
    if !run.iter().any(is_traced) {
        return run.into_iter().map(Step::Run).collect();
    }
    let calls: Vec<_> = run.iter().map(|command| as_call(&command.operation)).collect();
    let (mut steps, mut first_boundary) = (Vec::new(), run[0].origin.boundary);
    fuser.keeps_branches_apart = !run[0].origin.keeps_place;
    for Fused { call, parts, obstacle } in fuser.fuse(&calls, is_needed, || new_scratch(U32, 1)) {
        let members: BTreeSet<_> = parts.iter().flat_map(|&it| &run[it].origin.members).collect();
        let origin = Origin {
            members: members.into_iter().copied().collect(),
            boundary: first_boundary.take().or(obstacle.map(Boundary::Kernels)),
            ..run[0].origin
        };
        // Several cannot stand for their kernel: it may have dropped a store, which other work has then moved past.
        let operation = match parts[..] {
            [only] if !is_traced(&run[only]) => run[only].operation.rebound(Operand::clone),
            _ => Operation::Traced(call),
        };
        steps.push(Step::Run(Command { operation, origin }));
    }
    steps
}

fn as_call(operation: &Operation<'_>) -> Call {
    match operation {
        Operation::Traced(call) => call.clone(),
        Operation::Fill { target, value } => trace::fill(*value, target.len(), target.clone()),
        Operation::Copy { source, target, .. } => {
            trace::copy(source.storage.element, target.len(), source.clone(), target.clone())
        }
        _ => unreachable!("`boundary` lets nothing else into a run"),
    }
}
