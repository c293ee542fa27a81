//! Finds the scales that bring a matrix's entries near to one.
//!
//! Each pair here is for the rows and for the columns.

use crate::sparse::{Csr, dot};

const RUIZ_PASSES: usize = 3;
/// The mean error of a row's or column's logarithm at which least squares stop.
const SETTLED: f64 = 1e-3;
const MAX_STEPS: usize = 1000;

/// What to divide each row and each column by, given the matrix and its transpose.
pub(super) fn scales(matrices: &[Csr; 2]) -> [Vec<f64>; 2] {
    let mut scales = least_squares(matrices);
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

/// Curtis and Reid's scales, which minimise the squares of the entries' logarithms. Unlike Ruiz's,
/// they give the same matrix from any units.
///
/// A row's logarithm is the mean of what the columns leave of its entries'. That leaves a
/// semidefinite system for the columns, which conjugate gradients solve.
fn least_squares(matrices @ [by_row, by_column]: &[Csr; 2]) -> [Vec<f64>; 2] {
    let count = |matrix: &Csr, row| f64::from(matrix.starts[row + 1] - matrix.starts[row]).max(1.0);
    let sum = |matrix: &Csr, row, of: &[f64]| -> f64 {
        matrix.indices[matrix.span(row)].iter().map(|&it| of[it as usize]).sum()
    };
    let [row_logs, column_logs] = matrices.each_ref().map(|matrix| {
        matrix.map_rows(|row| matrix.row(row).map(|it| it.1.abs().ln()).sum::<f64>())
    });
    let rows_for = |columns: &[f64]| {
        by_row.map_rows(|i| (row_logs[i] - sum(by_row, i, columns)) / count(by_row, i))
    };

    let mut columns = vec![0.0; by_column.rows()];
    let rows = rows_for(&columns);
    let mut residual = by_column.map_rows(|j| column_logs[j] - sum(by_column, j, &rows));
    let (mut direction, mut previous) = (columns.clone(), 1.0);
    for _ in 0..MAX_STEPS {
        let errors = by_column.map_rows(|j| residual[j] / count(by_column, j));
        if errors.iter().all(|error| error.abs() < SETTLED) {
            break;
        }
        let size = dot(&errors, &residual);
        direction = by_column.map_rows(|j| errors[j] + size / previous * direction[j]);
        let means = by_row.map_rows(|i| sum(by_row, i, &direction) / count(by_row, i));
        let change =
            by_column.map_rows(|j| count(by_column, j) * direction[j] - sum(by_column, j, &means));
        let length = size / dot(&direction, &change);
        columns = by_column.map_rows(|j| columns[j] + length * direction[j]);
        residual = by_column.map_rows(|j| residual[j] - length * change[j]);
        previous = size;
    }
    [rows_for(&columns), columns].map(|logs| logs.into_iter().map(f64::exp).collect())
}
