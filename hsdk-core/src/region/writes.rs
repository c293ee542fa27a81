//! Refuses a recording whose results would depend on what an earlier frame has left in an output.

use std::collections::{HashMap, HashSet};

use crate::command::{Command, Fault, Operation, Recording};
use crate::order::Access;
use crate::tensor::{Operand, Role};

#[derive(Clone, Copy)]
pub(super) struct MemberOutput<'a> {
    /// That of its member.
    pub(super) position: usize,
    pub(super) is_connected: bool,
    /// Whether only the region's own work touches it.
    pub(super) is_internal: bool,
    pub(super) keeps_contents: bool,
    pub(super) operand: &'a Operand,
}

/// A member may leave its output alone in some iterations, so a read of it counts only if what was computed from it
/// lasts: in a buffer, or in an output that no later iteration writes again.
pub(super) fn check_writes<'a>(
    recording: &Recording,
    outputs: impl Iterator<Item = MemberOutput<'a>>,
) -> Result<(), Fault> {
    let fault = |output: &MemberOutput<'_>, used| Fault {
        suspects: vec![output.position],
        failure: output.operand.storage.unwritten(used).into(),
    };
    let mut unwritten: HashMap<_, _> = outputs
        .filter(|it| !it.keeps_contents && it.operand.len() > 0)
        .map(|it| (it.operand.id(), it))
        .collect();
    // By tensor, the unwritten output from which it was computed.
    let mut spoilt = HashMap::new();
    // The same memory serves the scratch tensors of each iteration.
    let mut written_scratch = HashSet::new();
    for Command { operation, origin } in recording.commands() {
        let operands = |kind| operation.operands().filter(move |it| it.1 == kind).map(|it| it.0);
        let scratch = |kind| {
            operands(kind).filter(|it| matches!(it.storage.role, Role::Scratch) && it.len() > 0)
        };
        if let Some(read) =
            scratch(Access::Read).find(|it| !written_scratch.contains(&(it.id(), origin.iteration)))
        {
            return Err(Fault {
                suspects: origin.members.to_vec(),
                failure: read.storage.unwritten("read").into(),
            });
        }
        written_scratch.extend(scratch(Access::Write).map(|it| (it.id(), origin.iteration)));
        let stale = operands(Access::Read)
            .find_map(|it| unwritten.get(&it.id()).or(spoilt.get(&it.id())))
            .copied();
        // It may do anything with what it reads.
        let is_raw = matches!(operation, Operation::Raw { .. });
        if let Some(stale) = stale
            && (is_raw
                || operands(Access::Write)
                    .any(|it| !matches!(it.storage.role, Role::Slot(_) | Role::Scratch)))
        {
            return Err(fault(&stale, "read"));
        }
        for target in operands(Access::Write).map(Operand::id) {
            unwritten.remove(&target);
            match stale {
                Some(stale) => spoilt.insert(target, stale),
                None => spoilt.remove(&target),
            };
        }
    }
    let read = spoilt.values().map(|it| (it, "read"));
    let emitted = unwritten.values().filter(|it| it.is_connected).map(|it| (it, "emitted"));
    let first = read.chain(emitted).min_by_key(|(it, _)| (it.position, it.operand.storage.serial));
    first.map_or(Ok(()), |(output, used)| Err(fault(output, used)))
}
