//! Spells each operation on a [`Val`](super::Val) in the instructions of a program.
//!
//! Halves, complex numbers, `min` and `max` are expanded here, once, so that the back ends cannot
//! disagree about them.

use super::state::Trace;
use crate::element::{ElementType, Scalar};
use crate::ir::{Binary, Comparison, Direction, Id, Instruction, Op, Unary};

/// How a boolean is held.
const BOOLEAN: ElementType = ElementType::U8;

impl Trace {
    fn push(&mut self, ty: ElementType, op: Op) -> Id {
        self.program.instructions.push(Instruction { ty, op });
        self.program.instructions.len() - 1
    }

    fn type_of(&self, id: Id) -> ElementType {
        self.program.type_of(id)
    }

    pub(super) fn input(&mut self, ty: ElementType, load: fn(usize) -> Op) -> Id {
        self.inputs += 1;
        self.push(ty, load(self.inputs - 1))
    }

    pub(super) fn scalar(&mut self, value: Scalar) -> Id {
        self.scalars.push(value);
        self.push(value.ty(), Op::Scalar(self.scalars.len() - 1))
    }

    fn is_host_zero(&self, id: Id) -> bool {
        match self.program.instructions[id].op {
            Op::Scalar(index) => self.scalars[index].bytes().iter().all(|&byte| byte == 0),
            Op::Cast(from) => self.is_host_zero(from),
            _ => false,
        }
    }

    /// A half as an `f32`, and anything else as it is.
    fn widen(&mut self, a: Id) -> Id {
        if self.type_of(a).is_half() { self.push(ElementType::F32, Op::Cast(a)) } else { a }
    }

    pub(super) fn cast(&mut self, a: Id, to: ElementType) -> Id {
        if self.type_of(a) == to {
            return a;
        }
        let a = if to.is_half() { self.cast(a, ElementType::F32) } else { self.widen(a) };
        if self.type_of(a) == to { a } else { self.push(to, Op::Cast(a)) }
    }

    /// An operation on reals of one type. Halves are computed in `f32`, and then rounded.
    fn real<const N: usize>(&mut self, operands: [Id; N], op: impl FnOnce([Id; N]) -> Op) -> Id {
        let ty = self.type_of(operands[0]);
        let wide = operands.map(|operand| self.widen(operand));
        let result = self.push(self.type_of(wide[0]), op(wide));
        self.cast(result, ty)
    }

    pub(super) fn parts(&mut self, z: Id) -> Option<[Id; 2]> {
        let part = self.type_of(z).part()?;
        Some([Op::Re(z), Op::Im(z)].map(|op| self.push(part, op)))
    }

    pub(super) fn complex(&mut self, ty: ElementType, [re, im]: [Id; 2]) -> Id {
        self.push(ty, Op::Complex { re, im })
    }

    pub(super) fn unary(&mut self, op: Unary, a: Id) -> Id {
        let Some(parts) = self.parts(a) else {
            return self.real([a], |[a]| Op::Unary(op, a));
        };
        let parts = parts.map(|part| self.unary(op, part));
        self.complex(self.type_of(a), parts)
    }

    pub(super) fn binary(&mut self, op: Binary, left: Id, right: Id) -> Id {
        use Binary::{Add, Div, Mul, Rem, Sub};
        self.divides_by_zero |=
            matches!(op, Div | Rem) && self.type_of(right).is_integer() && self.is_host_zero(right);

        let Some(([a, b], [c, d])) = self.parts(left).zip(self.parts(right)) else {
            return self.real([left, right], |[left, right]| Op::Binary(op, left, right));
        };
        let parts = match op {
            Mul => [self.products(Sub, [a, c], [b, d]), self.products(Add, [a, d], [b, c])],
            Div => {
                let norm = self.products(Add, [c, c], [d, d]);
                let parts =
                    [self.products(Add, [a, c], [b, d]), self.products(Sub, [b, c], [a, d])];
                parts.map(|part| self.binary(Div, part, norm))
            }
            _ => [self.binary(op, a, c), self.binary(op, b, d)],
        };
        self.complex(self.type_of(left), parts)
    }

    /// The sum or difference of two products.
    fn products(&mut self, op: Binary, first: [Id; 2], second: [Id; 2]) -> Id {
        let [first, second] = [first, second].map(|[a, b]| self.binary(Binary::Mul, a, b));
        self.binary(op, first, second)
    }

    pub(super) fn mul_add(&mut self, operands: [Id; 3]) -> Id {
        self.real(operands, |[a, b, c]| Op::MulAdd(a, b, c))
    }

    pub(super) fn shift(&mut self, direction: Direction, a: Id, amount: Id) -> Id {
        self.push(self.type_of(a), Op::Shift(direction, a, amount))
    }

    pub(super) fn compare(&mut self, comparison: Comparison, a: Id, b: Id) -> Id {
        let [a, b] = [a, b].map(|operand| self.widen(operand));
        self.push(BOOLEAN, Op::Compare(comparison, a, b))
    }

    pub(super) fn select(&mut self, condition: Id, then: Id, otherwise: Id) -> Id {
        self.push(self.type_of(then), Op::Select { condition, then, otherwise })
    }

    /// `candidate` if `smaller < larger`, or if `current` is NaN; otherwise `current`.
    pub(super) fn extreme(&mut self, current: Id, candidate: Id, [smaller, larger]: [Id; 2]) -> Id {
        let mut replace = self.compare(Comparison::Lt, smaller, larger);
        if !self.type_of(current).is_integer() {
            let is_nan = self.compare(Comparison::Ne, current, current);
            replace = self.binary(Binary::Or, replace, is_nan);
        }
        self.select(replace, candidate, current)
    }
}
