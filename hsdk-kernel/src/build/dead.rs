//! Removes the instructions on which no effect depends.

use crate::ir::{Id, Instruction, Op, ends, scopes};

/// The constants and scalars come first in the result, where every scope can see them.
pub(crate) fn without_dead_code(code: &[Instruction]) -> Vec<Instruction> {
    let (scopes, mut partners) = (scopes(code), ends(code));
    for (id, instruction) in code.iter().enumerate() {
        if let Op::Next { carry, .. } = instruction.op {
            partners[carry] = id;
        }
    }

    let mut is_live = vec![false; code.len()];
    let mut pending: Vec<Id> = (0..code.len()).filter(|&id| code[id].op.has_effect()).collect();
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_live[id], true) && !code[id].op.is_leaf() {
            pending
                .extend(code[id].op.operands().into_iter().chain(scopes[id]).chain([partners[id]]));
        }
    }

    let live = (0..code.len()).filter(|&id| is_live[id]);
    let (leaves, rest): (Vec<_>, Vec<_>) = live.partition(|&id| code[id].op.is_leaf());
    let mut renamed = vec![0; code.len()];
    let keep = |(new, old): (Id, Id)| {
        renamed[old] = new;
        Instruction { ty: code[old].ty, op: code[old].op.renamed(|id| renamed[id]) }
    };
    leaves.into_iter().chain(rest).enumerate().map(keep).collect()
}
