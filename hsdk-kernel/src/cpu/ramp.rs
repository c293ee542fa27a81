//! Integers that grow evenly from lane to lane. Most positions do, and so cost nothing for each point.

use crate::element::ElementType::{I32, I64};
use crate::ir::{Binary, Id, Instruction, Op, Range};

/// `first + lane * step`, which stays within its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ramp {
    pub(super) first: i64,
    pub(super) step: i64,
}

impl Ramp {
    pub(super) fn constant(first: i64) -> Self {
        Self { first, step: 0 }
    }

    #[inline]
    pub(super) fn at(self, lane: usize) -> i64 {
        self.first.wrapping_add(self.step.wrapping_mul(lane.cast_signed() as i64))
    }

    #[inline]
    fn range(self, lanes: usize) -> Range {
        let last = i128::from(self.first) + i128::from(self.step) * (lanes as i128 - 1);
        Range::point(self.first.into()).union(Range::point(last))
    }

    /// The value of an instruction, if that is a ramp because its operands are.
    #[inline]
    pub(super) fn of(
        Instruction { ty, op }: Instruction,
        lanes: usize,
        ramp: impl Fn(Id) -> Option<Self>,
    ) -> Option<Self> {
        let result = match op {
            Op::Compare(comparison, a, b) => {
                let outcome = ramp(a)?.range(lanes).compare(comparison, ramp(b)?.range(lanes))?;
                return Some(Self::constant(outcome.into()));
            }
            _ if !matches!(ty, I32 | I64) => return None,
            Op::Cast(a) | Op::Within { value: a, .. } => ramp(a)?,
            Op::Bound { index, extent, .. } => {
                let inside = Range::below(ramp(extent)?.range(lanes).low);
                ramp(index).filter(|it| it.range(lanes).is_within(inside))?
            }
            Op::Binary(op, a, b) => ramp(a)?.binary(op, ramp(b)?, lanes)?,
            _ => return None,
        };
        result.range(lanes).fits(ty).then_some(result)
    }

    #[inline]
    fn binary(self, op: Binary, other: Self, lanes: usize) -> Option<Self> {
        let both = |op: fn(i64, i64) -> Option<i64>, first, step| {
            Some(Self { first: op(self.first, first)?, step: op(self.step, step)? })
        };
        match op {
            Binary::Add => both(i64::checked_add, other.first, other.step),
            Binary::Sub => both(i64::checked_sub, other.first, other.step),
            Binary::Mul if other.step == 0 => both(i64::checked_mul, other.first, other.first),
            Binary::Mul if self.step == 0 => other.binary(op, self, lanes),
            Binary::Min | Binary::Max => {
                let mut orders = [[self, other], [other, self]].into_iter();
                let order =
                    orders.find(|[low, high]| low.range(lanes).high <= high.range(lanes).low)?;
                Some(order[usize::from(op == Binary::Max)])
            }
            _ => None,
        }
    }
}
