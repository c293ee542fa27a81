//! Rescales a problem so that the method converges well, and finds its step size.
//!
//! The result does not depend on the units of the rows, the columns or the objective. So neither does anything that follows.

mod blocks;
mod device;
mod equilibrate;
mod least_squares;
mod spectrum;

use std::sync::Arc;

use anyhow::{Result, ensure};
use hsdk_core::Backend;

pub(crate) use self::device::keep_open;
use crate::problem::{Problem, Sense};
use crate::sparse::Csr;

/// The columns or the rows.
pub(crate) struct Side {
    /// The objective; zeros for the rows.
    pub(crate) costs: Vec<f64>,
    pub(crate) bounds: Vec<[f64; 2]>,
    /// What each column or row of the matrix has been divided by.
    pub(crate) scales: Vec<f64>,
    /// The smallest cost in each column's block, or the smallest bound in each row's. It gives a size to what is zero.
    pub(crate) floors: Vec<f64>,
    /// With a row for each of them.
    pub(crate) matrix: Arc<Csr>,
}

/// A minimisation.
pub(crate) struct Scaled {
    pub(crate) columns: Side,
    pub(crate) rows: Side,
    pub(crate) objective: Objective,
    /// Just under the inverse of the matrix's norm.
    pub(crate) step_size: f64,
    /// The most by which a bound or a cost exceeds the geometric mean of those in its block.
    pub(crate) spread: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Objective {
    /// What it has been divided by, which is negative for a maximisation.
    pub(crate) scale: f64,
    /// In the user's units.
    pub(crate) constant: f64,
    /// The least product of a block's two floors.
    pub(crate) floor: f64,
}

impl Objective {
    pub(crate) fn unscaled(self, value: f64) -> f64 {
        value * self.scale + self.constant
    }
}

impl Scaled {
    /// Takes the problem's entries.
    pub(crate) fn new(problem: &mut Problem, backend: Backend) -> Result<Self> {
        let entries = std::mem::take(&mut problem.entries);
        let (row_count, column_count) = (problem.row_bounds.len(), problem.column_bounds.len());
        ensure!(entries.len().max(row_count + column_count) < 1 << 31, "the problem is too large");
        let transposed = entries.iter().map(|&(row, column, value)| (column, row, value));
        let mut matrices: [_; 2] = rayon::join(
            || Csr::new(row_count, &entries.iter().copied()),
            || Csr::new(column_count, &transposed),
        )
        .into();
        drop(entries);

        let ([row_scales, column_scales], norm) = equilibrate::scales(&matrices, problem, backend)?;
        matrices[0].update(|i, j, it| it / (row_scales[i] * column_scales[j]));
        matrices[1].update(|j, i, it| it / (row_scales[i] * column_scales[j]));
        let [by_row, by_column] = matrices.map(Arc::new);

        let sense = if problem.sense == Some(Sense::Maximise) { -1.0 } else { 1.0 };
        let rows = problem.row_bounds.iter().zip(&row_scales);
        let columns = problem.column_bounds.iter().zip(&column_scales);
        let costs = problem.objective.iter().zip(&column_scales);
        let mut scaled = Self {
            rows: Side {
                costs: vec![0.0; row_count],
                bounds: rows.map(|(it, scale)| it.map(|it| it / scale)).collect(),
                scales: row_scales,
                floors: Vec::new(),
                matrix: by_row,
            },
            columns: Side {
                costs: costs.map(|(cost, scale)| sense * cost / scale).collect(),
                bounds: columns.map(|(it, scale)| it.map(|it| it * scale)).collect(),
                scales: column_scales,
                floors: Vec::new(),
                matrix: by_column,
            },
            objective: Objective { scale: sense, constant: problem.constant, floor: 0.0 },
            spread: 1.0,
            step_size: if norm > 0.0 { 0.998 / norm } else { 1.0 },
        };
        blocks::balance(&mut scaled);
        let sides =
            [(&scaled.rows, &problem.row_bounds), (&scaled.columns, &problem.column_bounds)];
        let is_whole = scaled.objective.scale.is_normal()
            && sides.iter().all(|(it, bounds)| it.is_whole(bounds));
        ensure!(is_whole, "the problem's numbers are too far apart for double precision");
        Ok(scaled)
    }
}

impl Side {
    /// Whether nothing has overflowed or vanished on the way from the `original` bounds.
    fn is_whole(&self, original: &[[f64; 2]]) -> bool {
        let mut bounds = self.bounds.as_flattened().iter().zip(original.as_flattened());
        bounds
            .all(|(new, old)| new.is_finite() == old.is_finite() && (*new == 0.0) == (*old == 0.0))
            && self.costs.iter().all(|it| it.is_finite())
            && self.scales.iter().chain(&self.matrix.values).all(|it| it.is_normal())
    }
}
