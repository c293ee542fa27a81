//! Finds the points whose results come from an integer division by zero.

use std::sync::Arc;

use crate::build::{Builder, Write};
use crate::ir::{
    BOOLEAN, Binary, Call, Comparison, Effect, Expand, Id, Instruction, Op, Program, Stage, Tensor,
    Traversal,
};

/// A call with the same inputs, which sets the `u8` of each point that has such a result, and leaves the others.
/// A quotient that `select` passes over does not count. `None` if it divides no integers. It must not have been fused.
pub fn mark_zero_divisors<O: Clone>(call: &Call<O>, marks: impl FnOnce() -> O) -> Option<Call<O>> {
    let (program, stage) = (&call.program, &call.program.stages[0]);
    let divides = |it: &Instruction| {
        matches!(it.op, Op::Binary(Binary::Div | Binary::Rem, ..)) && it.ty.is_integer()
    };
    stage.code.iter().any(divides).then_some(())?;

    let mut marker = Marker {
        code: Builder::default(),
        renamed: Vec::new(),
        spoilt: Vec::new(),
        results: Vec::new(),
    };
    // No instruction may come between a loop and what it carries.
    marker.code.constant(BOOLEAN, 0);
    let (point, extents) = (marker.code.axes(&stage.domain), marker.code.sizes(&stage.domain));
    stage.code.iter().for_each(|&instruction| marker.copy(instruction, &point));
    let Marker { mut code, mut results, .. } = marker;
    let (inputs, at) = (program.inputs, code.position(&point, &extents));
    results.push(code.push(BOOLEAN, Op::Load { tensor: inputs, at }));
    let value = any(&mut code, results);
    code.write(Write { effect: Effect::Store, tensor: inputs + 1, at, value });

    let stage = Stage {
        domain: stage.domain.clone(),
        code: code.finish(),
        tiles: Vec::new(),
        traversal: Traversal::Flat,
    };
    let tensors =
        program.tensors[..inputs].iter().copied().chain([Tensor::unknown(BOOLEAN); 2]).collect();
    let marks = marks();
    Some(Call {
        program: Arc::new(Program::new(
            tensors,
            [inputs + 1, 1],
            program.scalars.clone(),
            vec![stage],
            None,
        )),
        inputs: call.inputs.iter().cloned().chain([marks.clone()]).collect(),
        outputs: [marks].into_iter().collect(),
        scalars: call.scalars.clone(),
    })
}

/// Copies a stage, and adds for each value one that says whether it is spoilt.
struct Marker {
    code: Builder,
    renamed: Vec<Id>,
    spoilt: Vec<Id>,
    /// Those of the writes.
    results: Vec<Id>,
}

impl Marker {
    fn copy(&mut self, Instruction { ty, op }: Instruction, point: &[Id]) {
        let (code, new) = (&mut self.code, op.renamed(|id| self.renamed[id]));
        let marks = op.renamed(|id| self.spoilt[id]);
        let mut causes = marks.operands();
        let value = match (new, marks) {
            (Op::Axis(axis), _) => code.cast(point[axis], ty),
            (Op::Carry(_) | Op::Next { .. }, _) => {
                causes = [code.append(BOOLEAN, marks)].into_iter().collect();
                code.append(ty, new)
            }
            (Op::Loop(_) | Op::End, _) => code.append(ty, new),
            (Op::Write { value, .. }, _) => {
                self.results.extend(causes.iter().copied());
                value
            }
            (Op::Binary(Binary::Div | Binary::Rem, _, divisor), _) if ty.is_integer() => {
                let zero = code.constant(ty, 0);
                causes.push(code.compare(Comparison::Eq, divisor, zero));
                code.push(ty, new)
            }
            (Op::Select { condition, .. }, Op::Select { condition: own, then, otherwise }) => {
                causes = [own, code.select(condition, then, otherwise)].into_iter().collect();
                code.push(ty, new)
            }
            _ => code.push(ty, new),
        };
        self.renamed.push(value);
        self.spoilt.push(if matches!(op, Op::Carry(_) | Op::Next { .. }) {
            causes[0]
        } else {
            any(code, causes)
        });
    }
}

fn any(code: &mut Builder, booleans: impl IntoIterator<Item = Id>) -> Id {
    let never = code.constant(BOOLEAN, 0);
    booleans.into_iter().fold(never, |any, it| code.binary(Binary::Or, any, it))
}
