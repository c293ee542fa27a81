//! Integers as sums of multiples of other values, so that equal positions are found to be equal.

use smallvec::SmallVec;

use crate::ir::{Id, Range};

/// With more terms it is no position, but a sum of data that is better left as it was written.
const MAX_TERMS: usize = 8;

/// It holds exactly, without wrapping.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Affine {
    /// In the order of the values. No factor is zero.
    pub(crate) terms: SmallVec<[(Id, i64); 4]>,
    pub(crate) constant: i64,
}

impl Affine {
    pub(super) fn of(id: Id) -> Self {
        Self { terms: [(id, 1)].into_iter().collect(), constant: 0 }
    }

    pub(super) fn constant(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }

    /// `self + factor * other`.
    pub(super) fn plus(mut self, factor: i64, other: &Self) -> Option<Self> {
        for &(id, scale) in &other.terms {
            let scale = scale.checked_mul(factor)?;
            match self.terms.binary_search_by_key(&id, |term| term.0) {
                Ok(place) => self.terms[place].1 = self.terms[place].1.checked_add(scale)?,
                Err(place) => self.terms.insert(place, (id, scale)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        self.constant = self.constant.checked_add(other.constant.checked_mul(factor)?)?;
        (self.terms.len() <= MAX_TERMS).then_some(self)
    }

    pub(super) fn range(&self, ranges: &[Range]) -> Option<Range> {
        self.terms.iter().try_fold(Range::point(self.constant.into()), |sum, &(id, factor)| {
            let [a, b] = [ranges[id].low, ranges[id].high].map(|end| end * i128::from(factor));
            Some(Range {
                low: sum.low.checked_add(a.min(b))?,
                high: sum.high.checked_add(a.max(b))?,
            })
        })
    }

    /// `[quotient, rest]` with `self = divisor * quotient + rest`, where the least `rest` is in `0..divisor`.
    pub(super) fn split(&self, divisor: i64, ranges: &[Range]) -> Option<[Self; 2]> {
        let (mut quotient, mut rest) = (Self::default(), Self::constant(self.constant));
        for &(id, factor) in &self.terms {
            if factor % divisor == 0 {
                quotient.terms.push((id, factor / divisor));
            } else {
                rest.terms.push((id, factor));
            }
        }
        quotient.constant = i64::try_from(rest.range(ranges)?.low).ok()?.div_euclid(divisor);
        rest.constant = rest.constant.checked_sub(quotient.constant.checked_mul(divisor)?)?;
        Some([quotient, rest])
    }

    /// The largest number that divides this one and all factors.
    pub(super) fn common_factor(&self, number: i64) -> i64 {
        self.terms.iter().fold(number, |mut common, &(_, mut factor)| {
            while factor != 0 {
                (common, factor) = (factor, common.wrapping_rem(factor));
            }
            common.wrapping_abs()
        })
    }
}
