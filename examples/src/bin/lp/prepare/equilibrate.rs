//! Finds the scales that bring a matrix's entries near to one.
//!
//! Each pair here is for the rows and for the columns.

use crate::problem::Problem;
use crate::sparse::{Csr, dot};

const RUIZ_PASSES: usize = 3;
/// The mean error of a row's or column's logarithm at which least squares stop.
const SETTLED: f64 = 1e-3;
const MAX_STEPS: usize = 1000;
/// The weight of a side or a cost beside that of an entry.
const BORDER: f64 = 0.25;
const ROUNDS: usize = 6;
/// The logarithm of a scaled entry at which its weight is a half.
const OUTLIER: f64 = 3.0;
/// An entry below this part of the largest in its row, and of that in its column, is most likely left over from rounding. It
/// stays in the problem, but has no say in the scales.
const NOISE: f64 = 1e-13;

/// What to divide each row and each column by, given the matrix and its transpose.
pub(super) fn scales(matrices: &[Csr; 2], problem: &Problem) -> [Vec<f64>; 2] {
    let nearest = |sides: &[f64; 2]| {
        sides.iter().filter(|it| it.is_normal()).map(|it| it.abs()).reduce(f64::min)
    };
    let sides: Vec<_> = problem.row_bounds.iter().map(|it| nearest(it).unwrap_or(0.0)).collect();
    // With the sides and the costs, parts of very different sizes that only a few entries join get scales of their own.
    let bordered = rayon::join(
        || matrices[0].bordered(&sides, &problem.objective),
        || matrices[1].bordered(&problem.objective, &sides),
    );
    let mut scales = least_squares(&bordered.into());
    scales.iter_mut().for_each(|it| _ = it.pop());
    for _ in 0..RUIZ_PASSES {
        scales = pass(matrices, &scales, f64::max);
    }
    // Pock and Chambolle's.
    pass(matrices, &scales, |a, b| a + b)
}

/// Divides each row and column by the root of its measure.
fn pass(
    matrices: &[Csr; 2],
    scales: &[Vec<f64>; 2],
    measure: impl Fn(f64, f64) -> f64 + Sync,
) -> [Vec<f64>; 2] {
    [0, 1].map(|side| {
        let (matrix, own, other) = (&matrices[side], &scales[side], &scales[1 - side]);
        matrix.map_rows(|row| {
            let sizes = matrix.row(row).map(|(column, value)| value.abs() / other[column]);
            sizes.reduce(&measure).map_or(own[row], |size| own[row].sqrt() * size.sqrt())
        })
    })
}

/// Curtis and Reid's scales, which minimise the squares of the entries' logarithms. Unlike Ruiz's, they give the same matrix
/// from any units. An entry that stays far from the others would distort them all, so it loses weight in a further round.
/// The last row and column are the costs and the sides.
fn least_squares(matrices: &[Csr; 2]) -> [Vec<f64>; 2] {
    let largest = matrices
        .each_ref()
        .map(|it| it.map_rows(|row| it.row(row).fold(0.0, |most, it| it.1.abs().max(most))));
    let mut logs = matrices.each_ref().map(|it| vec![0.0; it.rows()]);
    for round in 0..ROUNDS {
        let misfit = |side: usize, row: usize, column: usize, value: f64| {
            value.abs().ln() - logs[side][row] - logs[1 - side][column]
        };
        let misfits = matrices[0]
            .map_rows(|i| matrices[0].row(i).any(|(j, it)| misfit(0, i, j, it).abs() > OUTLIER));
        if round > 0 && !misfits.contains(&true) {
            break;
        }
        let weights = [0, 1].map(|side| {
            let (mut weights, other) = (matrices[side].clone(), 1 - side);
            weights.update(|row, column, value| {
                if value.abs() < NOISE * largest[side][row].min(largest[other][column]) {
                    return 0.0;
                }
                let is_border = row + 1 == logs[side].len() || column + 1 == logs[other].len();
                let misfit = if round == 0 { 0.0 } else { misfit(side, row, column, value) };
                (if is_border { BORDER } else { 1.0 }) / (1.0 + (misfit / OUTLIER).powi(4))
            });
            weights
        });
        logs = fit(matrices, &weights, std::mem::take(&mut logs[1]));
    }
    logs.map(|logs| logs.into_iter().map(f64::exp).collect())
}

/// Gives the scales' logarithms, starting from the `columns`'. A row's is the mean of what the columns leave of its entries'. That
/// leaves a semidefinite system for the columns, which conjugate gradients solve.
fn fit(
    matrices: &[Csr; 2],
    weights @ [by_row, by_column]: &[Csr; 2],
    mut columns: Vec<f64>,
) -> [Vec<f64>; 2] {
    let [row_totals, column_totals] = weights.each_ref().map(|it| {
        it.map_rows(|row| it.row(row).map(|it| it.1).sum::<f64>().max(f64::MIN_POSITIVE))
    });
    let [row_logs, column_logs] = [0, 1].map(|side| {
        let entries = |row| matrices[side].row(row).zip(weights[side].row(row));
        matrices[side].map_rows(|row| {
            entries(row).map(|(it, weight)| weight.1 * it.1.abs().ln()).sum::<f64>()
        })
    });
    let sum = |weights: &Csr, row, of: &[f64]| weights.terms(row, of).sum::<f64>();
    let rows_for = |columns: &[f64]| {
        by_row.map_rows(|i| (row_logs[i] - sum(by_row, i, columns)) / row_totals[i])
    };

    let rows = rows_for(&columns);
    let mut residual = by_column
        .map_rows(|j| column_logs[j] - sum(by_column, j, &rows) - column_totals[j] * columns[j]);
    let (mut direction, mut previous) = (vec![0.0; columns.len()], 1.0);
    for _ in 0..MAX_STEPS {
        let errors = by_column.map_rows(|j| residual[j] / column_totals[j]);
        if errors.iter().all(|error| error.abs() < SETTLED) {
            break;
        }
        let size = dot(&errors, &residual);
        direction = by_column.map_rows(|j| errors[j] + size / previous * direction[j]);
        let means = by_row.map_rows(|i| sum(by_row, i, &direction) / row_totals[i]);
        let change =
            by_column.map_rows(|j| column_totals[j] * direction[j] - sum(by_column, j, &means));
        let length = size / dot(&direction, &change);
        columns = by_column.map_rows(|j| columns[j] + length * direction[j]);
        residual = by_column.map_rows(|j| residual[j] - length * change[j]);
        previous = size;
    }
    [rows_for(&columns), columns]
}
