//! The rules by which an instruction becomes a simpler one.

use super::affine::Affine;
use super::builder::Builder;
use crate::element::ElementType::{self, I32, I64};
use crate::ir::{BOOLEAN, Binary, Expand, Id, Instruction, Op, Range, Unary};

impl Builder {
    pub(super) fn simplified(&mut self, ty: ElementType, op: Op) -> Option<Id> {
        if let Some(form) = self.form_of(ty, op)
            && let Some(id) = self.spell(&form, ty)
        {
            return Some(id);
        }
        let range = |id: Id| self.ranges[id];
        match op {
            Op::Select { then, otherwise, .. } if then == otherwise => Some(then),
            Op::Select { condition, then, otherwise } => {
                Some(if self.value(condition)? == 0 { otherwise } else { then })
            }
            Op::Bound { index, extent, .. } => {
                range(index).is_within(Range::below(range(extent).low)).then_some(index)
            }
            Op::Within { value, low, high } => range(value)
                .is_within(Range { low: low.into(), high: high.into() })
                .then_some(value),
            Op::Re(z) | Op::Im(z) => match self.code[z].op {
                Op::Complex { re, im } => Some(if op == Op::Re(z) { re } else { im }),
                _ => None,
            },
            Op::Cast(a) if self.type_of(a) == ty => Some(a),
            Op::Load { tensor, at } => {
                let at = self.narrowed(at);
                Some(self.intern(ty, Op::Load { tensor, at }))
            }
            Op::Binary(binary, a, b) if ty.is_integer() => self
                .dominant(binary, a, b)
                .or_else(|| self.divided(ty, binary, a, b))
                .or_else(|| self.in_32_bits(ty, op)),
            Op::Compare(..) => self.in_32_bits(ty, op),
            _ => None,
        }
    }

    /// The operand that the result always equals.
    fn dominant(&self, op: Binary, a: Id, b: Id) -> Option<Id> {
        let wins = |&[a, b]: &[Id; 2]| {
            let (own, other) = (self.ranges[a], self.ranges[b]);
            match op {
                Binary::Min => a == b || own.high <= other.low,
                Binary::Max => a == b || own.low >= other.high,
                Binary::And => {
                    a == b || (own.is_within(Range::below(2)) && other.value() == Some(1))
                }
                Binary::Or => a == b || other.value() == Some(0),
                _ => false,
            }
        };
        [[a, b], [b, a]].into_iter().find(wins).map(|[winner, _]| winner)
    }

    /// The same work on `i32`s, if it is on `i64`s that need no more.
    fn in_32_bits(&mut self, ty: ElementType, op: Op) -> Option<Id> {
        let is_small = |&id: &Id| self.type_of(id) == I64 && self.ranges[id].fits(I32);
        let result = Range::of(Instruction { ty, op }, &self.code, &self.ranges);
        (op.operands().iter().all(is_small) && result.fits(I32)).then(|| {
            let op = op.renamed(|id| self.narrowed(id));
            let result = self.intern(if ty == BOOLEAN { ty } else { I32 }, op);
            self.cast(result, ty)
        })
    }

    /// A position as an `i32`, if it fits.
    pub(crate) fn narrowed(&mut self, id: Id) -> Id {
        if self.ranges[id].fits(I32) { self.cast(id, I32) } else { id }
    }

    pub(crate) fn form(&self, id: Id) -> Affine {
        match self.value(id) {
            Some(constant) => Affine::constant(constant),
            None => self.forms.get(&id).cloned().unwrap_or_else(|| Affine::of(id)),
        }
    }

    fn form_of(&self, ty: ElementType, op: Op) -> Option<Affine> {
        let times = |factor, id| Affine::default().plus(factor, &self.form(id));
        match op {
            _ if !matches!(ty, I32 | I64) => None,
            Op::Binary(Binary::Add, a, b) => self.form(a).plus(1, &self.form(b)),
            Op::Binary(Binary::Sub, a, b) => self.form(a).plus(-1, &self.form(b)),
            Op::Binary(Binary::Mul, a, b) => match self.value(a) {
                Some(factor) => times(factor, b),
                None => times(self.value(b)?, a),
            },
            Op::Unary(Unary::Neg, a) => times(-1, a),
            Op::Cast(a) if matches!(self.type_of(a), I32 | I64) => Some(self.form(a)),
            _ => None,
        }
    }

    /// The instructions for a form, which are the same for equal forms. `None` if it could exceed the type.
    ///
    /// A partial sum may wrap, since the whole does not.
    fn spell(&mut self, form: &Affine, ty: ElementType) -> Option<Id> {
        let range = form.range(&self.ranges).filter(|it| it.fits(ty))?;
        let width = if range.fits(I32) { I32 } else { I64 };
        #[expect(clippy::cast_possible_truncation, reason = "it wraps")]
        let wrapped =
            |value: i64| if width == I32 { i128::from(value as i32) } else { value.into() };
        let mut sum = None;
        for &(mut term, factor) in &form.terms {
            if self.type_of(term) != width {
                term = self.intern(width, Op::Cast(term));
            }
            if factor != 1 {
                let factor = self.constant(width, wrapped(factor));
                term = self.intern(width, Op::Binary(Binary::Mul, term, factor));
            }
            sum = Some(
                sum.map_or(term, |sum| self.intern(width, Op::Binary(Binary::Add, sum, term))),
            );
        }
        let Some(mut sum) = sum else { return Some(self.constant(ty, form.constant.into())) };
        if form.constant != 0 {
            let constant = self.constant(width, wrapped(form.constant));
            sum = self.intern(width, Op::Binary(Binary::Add, sum, constant));
        }
        let whole = if width == ty { sum } else { self.intern(ty, Op::Cast(sum)) };
        for id in [sum, whole] {
            if *form != Affine::of(id) {
                self.ranges[id] = range;
                self.forms.insert(id, form.clone());
            }
        }
        Some(whole)
    }

    /// Takes the multiples of a constant divisor out of a dividend that is not negative. So a position
    /// comes apart into the coordinates that it was made of.
    fn divided(&mut self, ty: ElementType, op: Binary, dividend: Id, divisor: Id) -> Option<Id> {
        let suits = matches!((ty, op), (I32 | I64, Binary::Div | Binary::Rem));
        let divisor =
            self.value(divisor).filter(|&it| suits && it > 0 && self.ranges[dividend].low >= 0)?;
        let [quotient, rest] = self.form(dividend).split(divisor, &self.ranges)?;
        let [more, rest] = if rest.range(&self.ranges)?.high < divisor.into() {
            [Affine::default(), rest]
        } else {
            // As `(4 * x + 1) / 16` is `x / 4`.
            let common = rest.common_factor(divisor);
            let [large, small] = rest.split(common, &self.ranges)?;
            let large = self.spell(&large, ty)?;
            let divisor = self.constant(ty, (divisor / common).into());
            let plain = Op::Binary(op, large, divisor);
            let plain = self.in_32_bits(ty, plain).unwrap_or_else(|| self.intern(ty, plain));
            [self.form(plain), small.plus(common, &self.form(plain))?]
        };
        self.spell(&if op == Binary::Div { quotient.plus(1, &more)? } else { rest }, ty)
    }
}
