//! When a point counts as optimal.
//!
//! Each row and each column is measured against its own numbers, so no large one elsewhere can hide its error, and units do not matter.

use super::measure::Sums;
use crate::prepare::{Scaled, Side};

/// How much the terms of a sum count beside a value that the user has stated for it. `measure.cu` has the same value.
const SLIGHT: f64 = 1e-2;
/// The worst of many errors may be so many times the tolerance.
const OUTLIER: f64 = 10.0;

/// The error of a row's activity or of a column's price, as a part of the side or cost that was `stated`, or else of its terms.
/// Only a zero or rounding noise lies below the `floor`.
pub(super) fn relative(error: f64, stated: f64, terms: f64, floor: f64) -> f64 {
    let terms = if stated.abs() < SLIGHT * floor { terms } else { SLIGHT * terms };
    error.abs() / (stated.abs().max(floor) + terms)
}

/// How good the candidate is. The objectives are in the user's units, and the errors are relative.
#[derive(Clone, Copy)]
pub(crate) struct Quality {
    pub(crate) primal_objective: f64,
    pub(crate) dual_objective: f64,
    /// The root mean square of the rows' errors, or a tenth of the worst if that is more.
    pub(crate) primal_residual: f64,
    /// The same of the columns.
    pub(crate) dual_residual: f64,
    pub(crate) gap: f64,
}

impl Quality {
    pub(super) fn new(sums: &Sums, Scaled { columns, rows, objective, .. }: &Scaled) -> Self {
        #[expect(clippy::cast_precision_loss, reason = "there are fewer than 2^31")]
        let residual = |squares: f64, worst: f64, side: &Side| {
            (squares / side.bounds.len().max(1) as f64).sqrt().max(worst / OUTLIER)
        };
        // The gap has a term for each row and each column, which must not cancel by chance.
        let gap = (sums.rows.gap.abs() + sums.columns.gap.abs())
            .max((sums.rows.gap_squares + sums.columns.gap_squares).sqrt());
        let both =
            [sums.columns.objective, sums.columns.objective - sums.rows.gap - sums.columns.gap];
        let [primal_objective, dual_objective] = both.map(|it| objective.unscaled(it));
        // A large constant must not hide the gap, nor may one that cancels the rest.
        let size = (both[0].abs() + both[1].abs())
            .min((primal_objective.abs() + dual_objective.abs()) / objective.scale.abs());
        Self {
            primal_objective,
            dual_objective,
            primal_residual: residual(sums.rows.errors, sums.rows.worst, rows),
            dual_residual: residual(sums.columns.errors, sums.columns.worst, columns),
            gap: gap / (size + SLIGHT * SLIGHT * (sums.columns.objective_terms + objective.floor)),
        }
    }

    pub(crate) fn errors(&self) -> [f64; 3] {
        [self.primal_residual, self.dual_residual, self.gap]
    }
}
