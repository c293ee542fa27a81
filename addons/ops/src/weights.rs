//! The weights of a filter, and the sums that they give.

use hsdk_core::prelude::*;

use crate::checks::{require, require_finite};
use crate::signal::Signal;

/// Up to so many, a sum is written out, and leaves out the zeros.
const MAX_WRITTEN_OUT: usize = 49;
pub(crate) const MAX_WEIGHTS: usize = 1 << 16;

#[derive(Debug)]
pub(crate) struct Weights {
    rows: Vec<Vec<f32>>,
    buffer: Buffer<f32>,
}

impl Weights {
    pub(crate) fn new(rows: Vec<Vec<f32>>) -> Self {
        Self { buffer: Buffer::from_slice(&rows.concat()), rows }
    }

    pub(crate) fn row(weights: &[f32]) -> Self {
        Self::new(vec![weights.to_vec()])
    }

    pub(crate) fn column(weights: &[f32]) -> Self {
        Self::new(weights.iter().map(|&it| vec![it]).collect())
    }

    pub(crate) fn extents(&self) -> [usize; 2] {
        [self.rows.len(), self.rows.first().map_or(0, Vec::len)]
    }

    pub(crate) fn total(&self) -> f32 {
        self.rows.iter().flatten().sum()
    }

    pub(crate) fn check(&self) -> Result<()> {
        let ([_, width], len) = (self.extents(), self.buffer.len());
        require(
            self.rows.iter().all(|it| it.len() == width),
            "the rows of its weights differ in length",
        )?;
        require(
            (1..=MAX_WEIGHTS).contains(&len),
            format_args!("it takes 1 to {MAX_WEIGHTS} weights, not {len}"),
        )?;
        self.rows.iter().try_for_each(|row| require_finite("a weight", row))
    }

    /// The sum of each weight times what `at` gives for its row and column.
    pub(crate) fn sum<T: Signal>(&self, at: impl Fn([Val<i32>; 2]) -> Val<T>) -> Val<T> {
        let [height, width] = self.extents();
        if self.buffer.len() > MAX_WRITTEN_OUT {
            let weights = self.buffer.reshape([height, width]);
            return fold(0..height, T::ZERO, |sum, row| {
                fold(0..width, sum, |sum, column| {
                    sum + T::scaled(at([row, column]), weights.at([row, column]))
                })
            });
        }
        let places = (0..height).flat_map(|row| (0..width).map(move |column| [row, column]));
        let terms = places.zip(self.rows.iter().flatten()).filter(|(_, weight)| **weight != 0.0);
        let terms = terms.map(|(place, &weight)| {
            T::scaled(at(place.map(|it| (it as i32).into())), weight.into())
        });
        terms.reduce(|sum, term| sum + term).unwrap_or_else(|| T::ZERO.into())
    }
}
