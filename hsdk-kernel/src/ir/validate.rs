//! Checks what the passes and the two outputs rely on. A fault here is the compiler's own.

use super::op::{BOOLEAN, Binary, Effect, Id, Instruction, Op, Unary};
use super::program::{Program, Size, Stage, Tensor, Traversal};
use crate::element::ElementType::{self, F32, F64, I32, I64, U32};

pub(crate) fn check_program(program: &Program) -> Result<(), String> {
    for stage in &program.stages {
        let outputs = program.inputs..program.inputs + program.outputs;
        if let Some((tensor, ..)) = stage.writes().find(|it| !outputs.contains(&it.0)) {
            return Err(format!("t{tensor} is written, but is no output"));
        }
        stage.family().into_iter().try_for_each(|stage| check_stage(program, stage))?;
    }
    Ok(())
}

fn check_stage(program: &Program, stage: &Stage) -> Result<(), String> {
    check_code(&stage.code, &program.tensors, &program.scalars)?;
    let is_size = |size: &Size| match *size {
        Size::Fixed(_) => true,
        Size::Argument(scalar) => program.scalars.get(scalar) == Some(&I64),
    };
    if !stage.domain.iter().all(is_size) {
        return Err("an extent is no `i64`".into());
    }
    let (mut depth, is_swept) = (0, matches!(stage.traversal, Traversal::Swept(_)));
    for (id, instruction) in stage.code.iter().enumerate() {
        let is_right = match instruction.op {
            Op::Axis(axis) => axis < stage.domain.len(),
            Op::Load { tensor, .. } => {
                tensor < program.inputs || stage.tiles.iter().any(|it| it.writes_to(tensor))
            }
            Op::Write { effect, .. } => depth == 0 && (effect == Effect::Store || is_swept),
            Op::Block
            | Op::Threads
            | Op::Packs
            | Op::Within { .. }
            | Op::Each(_)
            | Op::If { .. }
            | Op::Barrier
            | Op::IsLast { .. } => false,
            _ => true,
        };
        if !is_right {
            return Err(format!("v{id} = {instruction} has no place in this stage"));
        }
        depth += i32::from(instruction.op.opens_scope()) - i32::from(instruction.op == Op::End);
    }
    Ok(())
}

/// Checks the scopes and the types of a stage's or a schedule's code.
pub(crate) fn check_code(
    code: &[Instruction],
    tensors: &[Tensor],
    scalars: &[ElementType],
) -> Result<(), String> {
    let (mut open, mut homes): (Vec<Id>, Vec<Option<Id>>) = Default::default();
    for (id, &instruction @ Instruction { op, .. }) in code.iter().enumerate() {
        let refuse = |fault| Err(format!("v{id} = {instruction} {fault}"));
        let is_visible = |&it: &Id| it < id && homes[it].is_none_or(|scope| open.contains(&scope));
        if !op.operands().iter().all(is_visible) {
            return refuse("uses a value that it cannot see");
        }
        if !has_right_types(instruction, code, tensors, scalars) {
            return refuse("has the wrong types");
        }
        let is_in_each = open.iter().any(|&scope| matches!(code[scope].op, Op::Each(_)));
        let is_in_place = match op {
            Op::Carry(_) => matches!(code[id - 1].op, Op::Loop(_) | Op::Carry(_)),
            Op::Next { carry, .. } => {
                matches!(code[carry].op, Op::Carry(_))
                    && matches!(code.get(id + 1).map(|it| it.op), Some(Op::Next { .. } | Op::End))
            }
            Op::Each(_) | Op::Barrier | Op::IsLast { .. } => !is_in_each,
            Op::End => open.pop().is_some(),
            _ => true,
        };
        if !is_in_place {
            return refuse("is out of place");
        }
        open.extend(op.opens_scope().then_some(id));
        homes.push(open.iter().rev().nth(usize::from(matches!(op, Op::Carry(_)))).copied());
    }
    open.pop().map_or(Ok(()), |scope| Err(format!("the scope of v{scope} has no end")))
}

fn has_right_types(
    Instruction { ty, op }: Instruction,
    code: &[Instruction],
    tensors: &[Tensor],
    scalars: &[ElementType],
) -> bool {
    let is = |id: Id, ty| code[id].ty == ty;
    let is_position = |id| is(id, I32) || is(id, I64);
    let element = |tensor: usize| tensors.get(tensor).map(|it| it.element);
    let is_float = matches!(ty, F32 | F64);
    let is_computed = |ty: ElementType| ty.is_integer() || matches!(ty, F32 | F64);
    match op {
        Op::Constant(_) => is_computed(ty),
        Op::Scalar(scalar) => scalars.get(scalar) == Some(&ty),
        Op::Axis(_) | Op::Block | Op::Threads => matches!(ty, I32 | I64),
        Op::Load { tensor, at } => element(tensor) == Some(ty) && is_position(at),
        Op::Unary(Unary::Neg | Unary::Abs, a) => is(a, ty) && is_computed(ty),
        Op::Unary(op, a) => is(a, ty) && if op == Unary::Not { ty.is_integer() } else { is_float },
        Op::Binary(op, a, b) => {
            let suits = match op {
                Binary::Min | Binary::Max | Binary::And | Binary::Or | Binary::Xor => {
                    ty.is_integer()
                }
                Binary::Pow | Binary::Atan2 | Binary::Hypot => is_float,
                _ => is_computed(ty),
            };
            suits && is(a, ty) && is(b, ty)
        }
        Op::Shift(_, a, by) => ty.is_integer() && is(a, ty) && is(by, U32),
        Op::Compare(_, a, b) => ty == BOOLEAN && is_computed(code[a].ty) && is(b, code[a].ty),
        Op::Select { condition, then, otherwise } => {
            is(condition, BOOLEAN) && is(then, ty) && is(otherwise, ty)
        }
        Op::MulAdd(a, b, c) => is_float && is(a, ty) && is(b, ty) && is(c, ty),
        Op::Cast(a) => match code[a].ty {
            from if from.is_half() => ty == F32,
            from => is_computed(from) && (is_computed(ty) || (ty.is_half() && from == F32)),
        },
        Op::Complex { re, im } => ty.part().is_some_and(|part| is(re, part) && is(im, part)),
        Op::Re(z) | Op::Im(z) => code[z].ty.part() == Some(ty),
        Op::Bound { index, extent, .. } => ty == I32 && is(index, I32) && is(extent, I32),
        Op::Loop(a) | Op::Each(a) | Op::Within { value: a, .. } => is_position(a) && is(a, ty),
        Op::Carry(first) => is(first, ty),
        Op::Next { carry, value } => is(carry, ty) && is(value, ty),
        Op::Write { effect, tensor, at, value } => {
            let suits = match effect {
                Effect::Store => element(tensor) == Some(ty),
                Effect::Count => element(tensor) == Some(ty) && ty == U32,
                Effect::Reduce => element(tensor).is_some(),
            };
            suits && is_position(at) && is(value, ty)
        }
        Op::If { condition, .. } => is(condition, BOOLEAN),
        Op::IsLast { counter, blocks } => element(counter) == Some(U32) && is_position(blocks),
        Op::End | Op::Packs | Op::Barrier => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(code: &[(ElementType, Op)]) -> String {
        let code = code.iter().map(|&(ty, op)| Instruction { ty, op }).collect();
        let stage =
            Stage { domain: [Size::Fixed(4)].into_iter().collect(), code, ..Stage::default() };
        let program =
            Program::new(vec![Tensor::unknown(I32); 2], [1, 1], Vec::new(), vec![stage], None);
        check_program(&program).err().unwrap_or_default()
    }

    #[test]
    fn each_kind_of_fault_is_found() {
        let store =
            |tensor, value| (I32, Op::Write { effect: Effect::Store, tensor, at: 0, value });
        let (axis, repeat, end) = ((I32, Op::Axis(0)), (I32, Op::Loop(0)), (BOOLEAN, Op::End));
        assert_eq!(fault(&[axis, store(1, 0)]), "");
        let cases: [(&[_], _); 7] = [
            (&[axis, store(0, 0)], "is no output"),
            (&[axis, (F32, Op::Cast(0)), store(1, 1)], "wrong types"),
            (&[axis, repeat, end, store(1, 1)], "cannot see"),
            (&[axis, repeat], "has no end"),
            (&[axis, end], "out of place"),
            (&[axis, repeat, store(1, 0), end], "no place"),
            (&[(I32, Op::Axis(1))], "no place"),
        ];
        for (code, expected) in cases {
            assert!(fault(code).contains(expected), "{code:?}: {}", fault(code));
        }
    }
}
