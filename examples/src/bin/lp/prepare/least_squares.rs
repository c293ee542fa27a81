//! Curtis and Reid's scales, which minimise the squares of the entries' logarithms. Unlike Ruiz's, they give the same matrix from any units.
//!
//! Each pair here is for the rows and for the columns. The last row and column are the costs and the sides.

use hsdk_core::prelude::*;

use super::device::{Entry, Matrix, Reducer, Vector, combine};

/// The mean error of a row's or column's logarithm at which a fit stops.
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

/// The logarithms of the scales. An entry that stays far from the others would distort them all, so it loses weight in a further round.
pub(super) fn logarithms(cx: &mut Activation<'_>, matrices: &[Matrix; 2]) -> Result<[Vector; 2]> {
    let [logs, largest, totals, sums] = [(); 4].map(|()| matrices.each_ref().map(Matrix::vector));
    for (matrix, largest) in matrices.iter().zip(&largest) {
        matrix.set(cx, |it| it.value.abs())?;
        matrix.maxima(cx, largest)?;
    }
    let misfit = |entry: Entry, side: usize| {
        let [own, other] = entry.of([&logs[side], &logs[1 - side]]);
        entry.value.abs().ln() - (own + other)
    };
    let reducer = Reducer::new();
    for round in 0..ROUNDS {
        if round > 0 {
            matrices[0].set(cx, |it| misfit(it, 0).abs())?;
            matrices[0].maxima(cx, &sums[0])?;
            if reducer.largest(cx, &sums[0])? <= OUTLIER {
                break;
            }
        }
        for (side, matrix) in matrices.iter().enumerate() {
            let last =
                [i32::try_from(matrix.rows() - 1)?, i32::try_from(matrices[1 - side].rows() - 1)?];
            let weight = |entry: Entry| {
                let [own, other] = entry.of([&largest[side], &largest[1 - side]]);
                let is_border = entry.place[0].eq(last[0]) | entry.place[1].eq(last[1]);
                let misfit = misfit(entry, side) * if round == 0 { 0.0 } else { OUTLIER.recip() };
                let weight =
                    is_border.select(BORDER, 1.0) / (1.0 + (misfit * misfit) * (misfit * misfit));
                entry.value.abs().lt(NOISE * own.min(other)).select(0.0, weight)
            };
            matrix.set(cx, |it| weight(it) * it.value.abs().ln())?;
            matrix.sums(cx, &sums[side])?;
            matrix.set(cx, weight)?;
            matrix.sums(cx, &totals[side])?;
        }
        fit(cx, &reducer, matrices, [&totals, &sums], &logs)?;
    }
    Ok(logs)
}

/// Improves the logarithms, given the weights, their totals, and the weighted sums of the entries' logarithms. A row's is the mean of
/// what the columns leave of its entries'. That leaves a semidefinite system for the columns, which conjugate gradients solve.
fn fit(
    cx: &mut Activation<'_>,
    reducer: &Reducer,
    [by_row, by_column]: &[Matrix; 2],
    [[row_totals, column_totals], [row_sums, column_sums]]: [&[Vector; 2]; 2],
    [rows, columns]: &[Vector; 2],
) -> Result<()> {
    let mean = |cx: &mut Activation<'_>, sums: &Vector, totals: &Vector| {
        cx.gpu().map((sums, totals), sums, |(sum, total)| sum / total.max(f64::MIN_POSITIVE))
    };
    let fit_rows = |cx: &mut Activation<'_>| {
        by_row.times(cx, columns, rows)?;
        combine(cx, (-1.0, rows), (1.0, row_sums))?;
        mean(cx, rows, row_totals)
    };
    let [residual, errors, direction, change] = [(); 4].map(|()| by_column.vector());
    // What the columns' sums come to if they have these logarithms, and the rows those of `rows`.
    let sums_for = |cx: &mut Activation<'_>, columns: &Vector| {
        by_column.times(cx, rows, &change)?;
        cx.gpu()
            .map((&change, column_totals, columns), &change, |(sum, total, own)| sum + total * own)
    };

    fit_rows(cx)?;
    sums_for(cx, columns)?;
    combine(cx, (1.0, &residual), (1.0, column_sums))?;
    combine(cx, (1.0, &residual), (-1.0, &change))?;
    let mut previous = 1.0;
    for _ in 0..MAX_STEPS {
        cx.gpu().copy(&residual, &errors)?;
        mean(cx, &errors, column_totals)?;
        if reducer.largest(cx, &errors)? < SETTLED {
            break;
        }
        let size = reducer.dot(cx, &errors, &residual)?;
        combine(cx, (size / previous, &direction), (1.0, &errors))?;
        by_row.times(cx, &direction, rows)?;
        combine(cx, (-1.0, rows), (0.0, row_sums))?;
        mean(cx, rows, row_totals)?;
        sums_for(cx, &direction)?;
        let length = size / reducer.dot(cx, &direction, &change)?;
        combine(cx, (1.0, columns), (length, &direction))?;
        combine(cx, (1.0, &residual), (-length, &change))?;
        previous = size;
    }
    fit_rows(cx)
}
