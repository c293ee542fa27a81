//! Finds the elements whose results come from an integer division by zero.

use std::sync::Arc;

use crate::element::{ElementType, Scalar};
use crate::ir::{Binary, Comparison, Id, Instruction, Map, Op, Program};

/// A map of the same inputs, which sets the `u8` of each element that has such a result, and leaves the others.
/// A quotient that `select` passes over does not count. `None` if the map divides no integers.
pub fn mark_zero_divisors<O: Clone>(map: &Map<O>, marks: impl FnOnce() -> O) -> Option<Map<O>> {
    let mut instructions = map.program.instructions.clone();
    let mut push = |ty, op| {
        instructions.push(Instruction { ty, op });
        instructions.len() - 1
    };
    let clean = push(ElementType::U8, Op::Scalar(map.scalars.len()));

    // By instruction, the one that says whether its value is spoilt.
    let mut spoilt: Vec<Id> = Vec::new();
    for &Instruction { ty, op } in &map.program.instructions {
        let mut causes = Vec::new();
        op.renamed(|operand| {
            causes.push(spoilt[operand]);
            operand
        });
        match op {
            Op::Binary(Binary::Div | Binary::Rem, _, divisor) if ty.is_integer() => {
                let zero = push(ty, Op::Binary(Binary::Xor, divisor, divisor));
                causes.push(push(ElementType::U8, Op::Compare(Comparison::Eq, divisor, zero)));
            }
            Op::Select { condition, then, otherwise } if spoilt[then] != spoilt[otherwise] => {
                let chosen =
                    Op::Select { condition, then: spoilt[then], otherwise: spoilt[otherwise] };
                causes = vec![spoilt[condition], push(ElementType::U8, chosen)];
            }
            _ => {}
        }
        spoilt.push(any(causes, clean, &mut push));
    }

    let result = any(map.program.results.iter().map(|&id| spoilt[id]), clean, &mut push);
    if result == clean {
        return None;
    }
    let (marks, earlier) = (marks(), push(ElementType::U8, Op::Input(map.inputs.len())));
    let result = any([earlier, result], clean, &mut push);
    Some(Map {
        program: Arc::new(Program::new(instructions, vec![result])),
        len: map.len,
        inputs: map.inputs.iter().cloned().chain([marks.clone()]).collect(),
        outputs: [marks].into_iter().collect(),
        scalars: map.scalars.iter().copied().chain([Scalar::new(0_u8)]).collect(),
    })
}

fn any(
    booleans: impl IntoIterator<Item = Id>,
    never: Id,
    push: &mut impl FnMut(ElementType, Op) -> Id,
) -> Id {
    let possible = booleans.into_iter().filter(|&it| it != never);
    possible.reduce(|a, b| push(ElementType::U8, Op::Binary(Binary::Or, a, b))).unwrap_or(never)
}
