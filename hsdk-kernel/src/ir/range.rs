//! The values that an integer can have. Reads stay in bounds because these are never too narrow.

use super::op::{Binary, Comparison, Direction, Id, Instruction, Op, Rule, Unary};
use crate::element::ElementType;

/// Both ends are included. What is no integer has that of an `i64`, which means nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub(crate) low: i128,
    pub(crate) high: i128,
}

impl Range {
    pub(crate) fn point(value: i128) -> Self {
        Self { low: value, high: value }
    }

    /// That of an index into something with so many elements, or that of zero if it has none.
    pub(crate) fn below(count: i128) -> Self {
        Self { low: 0, high: (count - 1).max(0) }
    }

    pub(crate) fn of_type(ty: ElementType) -> Self {
        let ty = if ty.is_integer() { ty } else { ElementType::I64 };
        let count = 1_i128 << (8 * ty.size());
        let low = if ty.is_signed_integer() { -count / 2 } else { 0 };
        Self { low, high: low + count - 1 }
    }

    pub(crate) fn value(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    pub(crate) fn is_within(self, other: Self) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    pub(crate) fn fits(self, ty: ElementType) -> bool {
        self.is_within(Self::of_type(ty))
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// For a function that is monotonic in each argument.
    fn corners(self, other: Self, function: impl Fn(i128, i128) -> i128) -> Self {
        let [a, b] = [self.low, self.high]
            .map(|x| [other.low, other.high].map(|y| Self::point(function(x, y))));
        a[0].union(a[1]).union(b[0]).union(b[1])
    }

    /// That of each instruction of code that has no axes.
    pub(crate) fn of_each(code: &[Instruction]) -> Vec<Self> {
        let mut ranges = Vec::with_capacity(code.len());
        (0..code.len()).for_each(|id| ranges.push(Self::of(code[id], code, &ranges)));
        ranges
    }

    /// That of an instruction, given those of the ones before it.
    pub(crate) fn of(instruction: Instruction, code: &[Instruction], ranges: &[Self]) -> Self {
        let exact = Self::unwrapped(instruction, code, ranges);
        exact.filter(|it| it.fits(instruction.ty)).unwrap_or_else(|| Self::of_type(instruction.ty))
    }

    /// What its result would be if its type had no limits.
    pub(crate) fn unwrapped(
        Instruction { ty, op }: Instruction,
        code: &[Instruction],
        ranges: &[Self],
    ) -> Option<Self> {
        let range = |id: Id| code[id].ty.is_integer().then(|| ranges[id]);
        Some(match op {
            _ if !ty.is_integer() => return None,
            Op::Constant(bits) if ty == ElementType::U64 => {
                Self::point(bits.cast_unsigned().into())
            }
            Op::Constant(value) => Self::point(value.into()),
            Op::Cast(a) => range(a)?,
            Op::Unary(Unary::Neg, a) => Self { low: -ranges[a].high, high: -ranges[a].low },
            Op::Unary(Unary::Abs, a) => {
                let Self { low, high } = ranges[a];
                Self { low: low.max(-high).max(0), high: high.max(-low) }
            }
            Op::Binary(op, a, b) => ranges[a].binary(op, ranges[b])?,
            Op::Shift(direction, a, by) => {
                let by = ranges[by].value()? % (8 * ty.size() as i128);
                ranges[a].corners(Self::point(by), |a, by| match direction {
                    Direction::Left => a.saturating_mul(1 << by),
                    Direction::Right => a >> by,
                })
            }
            Op::Compare(comparison, a, b) => {
                let decided = range(a).zip(range(b)).and_then(|(a, b)| a.compare(comparison, b));
                decided.map_or(Self::below(2), |it| Self::point(it.into()))
            }
            Op::Select { then, otherwise, .. } => ranges[then].union(ranges[otherwise]),
            Op::Bound { rule: Rule::Clamp, index, extent } => {
                ranges[index].corners(ranges[extent], |index, extent| index.min(extent - 1).max(0))
            }
            Op::Bound { extent: count, .. } | Op::Loop(count) | Op::Each(count) => {
                Self::below(ranges[count].high)
            }
            Op::Within { low, high, .. } => Self { low: low.into(), high: high.into() },
            Op::Block => Self::below(i32::MAX.into()),
            Op::Threads => Self { low: 1, high: 1024 },
            // No memory holds more.
            Op::Packs => Self::below(1 << 56),
            Op::IsLast { .. } => Self::below(2),
            _ => return None,
        })
    }

    fn binary(self, op: Binary, other: Self) -> Option<Self> {
        let points = self.value().zip(other.value());
        Some(match (op, points) {
            (Binary::Add, _) => self.corners(other, |a, b| a + b),
            (Binary::Sub, _) => self.corners(other, |a, b| a - b),
            (Binary::Mul, _) => self.corners(other, i128::saturating_mul),
            (Binary::Min, _) => self.corners(other, i128::min),
            (Binary::Max, _) => self.corners(other, i128::max),
            (Binary::Div, _) if other.low > 0 => self.corners(other, |a, b| a / b),
            (Binary::Rem, Some((a, b))) if b > 0 => Self::point(a % b),
            (Binary::Rem, _) if other.low > 0 => {
                let most = other.high - 1;
                Self { low: self.low.clamp(-most, 0), high: self.high.clamp(0, most) }
            }
            (Binary::And, Some((a, b))) => Self::point(a & b),
            (Binary::Or, Some((a, b))) => Self::point(a | b),
            (Binary::Xor, Some((a, b))) => Self::point(a ^ b),
            (Binary::And, _) => {
                let masks = [self, other].into_iter().filter(|it| it.low >= 0);
                Self { low: 0, high: masks.map(|it| it.high).min()? }
            }
            (Binary::Or | Binary::Xor, _) if self.low >= 0 && other.low >= 0 => {
                let most = self.high.max(other.high).cast_unsigned();
                Self::below((most + 1).next_power_of_two().cast_signed())
            }
            _ => return None,
        })
    }

    /// The outcome, if it is the same for all values.
    pub(crate) fn compare(self, comparison: Comparison, other: Self) -> Option<bool> {
        let (always, never) = match comparison {
            Comparison::Lt => (self.high < other.low, self.low >= other.high),
            Comparison::Le => (self.high <= other.low, self.low > other.high),
            Comparison::Eq => (
                self.value().is_some() && self == other,
                self.high < other.low || other.high < self.low,
            ),
            Comparison::Ne => return self.compare(Comparison::Eq, other).map(|it| !it),
        };
        (always || never).then_some(always)
    }
}
