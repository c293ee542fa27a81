//! Spells operations on any element type in instructions.
//!
//! Halves, complex numbers, `min` and `max` are expanded here, once, so that the back ends cannot
//! disagree about them.

use super::op::{BOOLEAN, Binary, Comparison, Direction, Id, Op, Unary};
use crate::element::ElementType;

/// Code that is being written.
pub(crate) trait Expand {
    fn push(&mut self, ty: ElementType, op: Op) -> Id;

    fn type_of(&self, id: Id) -> ElementType;

    /// A half as an `f32`, and anything else as it is.
    fn widen(&mut self, a: Id) -> Id {
        if self.type_of(a).is_half() { self.push(ElementType::F32, Op::Cast(a)) } else { a }
    }

    fn cast(&mut self, a: Id, to: ElementType) -> Id {
        if self.type_of(a) == to {
            return a;
        }
        if let Some(part) = to.part() {
            let parts = self.parts(a).expect("only a complex number becomes one");
            let parts = parts.map(|it| self.cast(it, part));
            return self.complex(to, parts);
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

    fn parts(&mut self, z: Id) -> Option<[Id; 2]> {
        let part = self.type_of(z).part()?;
        Some([Op::Re(z), Op::Im(z)].map(|op| self.push(part, op)))
    }

    fn complex(&mut self, ty: ElementType, [re, im]: [Id; 2]) -> Id {
        self.push(ty, Op::Complex { re, im })
    }

    fn unary(&mut self, op: Unary, a: Id) -> Id {
        let Some(parts) = self.parts(a) else {
            return self.real([a], |[a]| Op::Unary(op, a));
        };
        let parts = parts.map(|part| self.unary(op, part));
        self.complex(self.type_of(a), parts)
    }

    fn binary(&mut self, op: Binary, left: Id, right: Id) -> Id {
        use Binary::{Add, Div, Mul, Sub};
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

    fn mul_add(&mut self, operands: [Id; 3]) -> Id {
        self.real(operands, |[a, b, c]| Op::MulAdd(a, b, c))
    }

    fn shift(&mut self, direction: Direction, a: Id, amount: Id) -> Id {
        self.push(self.type_of(a), Op::Shift(direction, a, amount))
    }

    fn compare(&mut self, comparison: Comparison, a: Id, b: Id) -> Id {
        let [a, b] = [a, b].map(|operand| self.widen(operand));
        self.push(BOOLEAN, Op::Compare(comparison, a, b))
    }

    fn select(&mut self, condition: Id, then: Id, otherwise: Id) -> Id {
        self.push(self.type_of(then), Op::Select { condition, then, otherwise })
    }

    /// The smaller value for `Min`, and the larger for `Max`. A NaN is passed over, and a tie gives `current`.
    fn extreme(&mut self, op: Binary, current: Id, candidate: Id) -> Id {
        if self.type_of(current).is_integer() {
            return self.binary(op, current, candidate);
        }
        let is_beyond = self.is_beyond(op, current, candidate);
        let is_nan = self.compare(Comparison::Ne, current, current);
        let replace = self.binary(Binary::Or, is_beyond, is_nan);
        self.select(replace, candidate, current)
    }

    /// Whether `candidate` is smaller than `current` for `Min`, or larger for `Max`.
    fn is_beyond(&mut self, op: Binary, current: Id, candidate: Id) -> Id {
        match op {
            Binary::Min => self.compare(Comparison::Lt, candidate, current),
            _ => self.compare(Comparison::Lt, current, candidate),
        }
    }
}
