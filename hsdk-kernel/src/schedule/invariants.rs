//! Takes out of each `Each` what is the same at all of its points. A GPU's compiler does that itself.

use crate::ir::{Instruction, Op, scopes};

pub(super) fn hoisted(code: &[Instruction]) -> Vec<Instruction> {
    // By instruction, the one before which it will stand. That is itself, unless it moves.
    let (scopes, mut places) = (scopes(code), Vec::<usize>::new());
    for (id, Instruction { op, .. }) in code.iter().enumerate() {
        let is_arithmetic =
            matches!(op, Op::Binary(..) | Op::Compare(..) | Op::Cast(_) | Op::Bound { .. });
        let each =
            scopes[id].filter(|&scope| is_arithmetic && matches!(code[scope].op, Op::Each(_)));
        let is_outside = |each| op.operands().iter().all(|&it| it != each && places[it] <= each);
        places.push(each.filter(|&each| is_outside(each)).unwrap_or(id));
    }
    let mut order: Vec<_> = (0..code.len()).collect();
    order.sort_by_key(|&id| (places[id], places[id] == id));
    let mut new_ids = vec![0; code.len()];
    order.iter().enumerate().for_each(|(new, &old)| new_ids[old] = new);
    order
        .iter()
        .map(|&id| Instruction { op: code[id].op.renamed(|it| new_ids[it]), ..code[id] })
        .collect()
}
