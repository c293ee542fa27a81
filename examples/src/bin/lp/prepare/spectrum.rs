//! A matrix's norm, by Lanczos's method, which needs far fewer products than the power method.

use hsdk_core::prelude::*;

use super::device::{Matrix, Reducer, Vector, combine};

/// The estimate rises with each step. It stands once it has risen by less than this part of itself
/// in [`PATIENCE`] steps.
const SETTLED: f64 = 1e-6;
const PATIENCE: usize = 10;
const MAX_STEPS: usize = 1000;

/// The largest singular value, from below.
pub(super) fn norm(cx: &mut Activation<'_>, [matrix, transposed]: &[Matrix; 2]) -> Result<f64> {
    let random = &mut fastrand::Rng::with_seed(1);
    let mut unit: Vector = (0..matrix.rows()).map(|_| random.f64() - 0.5).collect();
    let (mut previous, product, halfway) = (matrix.vector(), matrix.vector(), transposed.vector());
    let (mut tridiagonal, mut estimates, reducer) = (Vec::new(), vec![0.0], Reducer::new());
    let (mut length, mut coupling) = (reducer.dot(cx, &unit, &unit)?.sqrt(), 0.0);
    for step in 1..=MAX_STEPS {
        combine(cx, (length.recip(), &unit), (0.0, &previous))?;
        transposed.times(cx, &unit, &halfway)?;
        matrix.times(cx, &halfway, &product)?;
        let diagonal = reducer.dot(cx, &unit, &product)?;
        combine(cx, (-coupling, &previous), (1.0, &product))?;
        combine(cx, (1.0, &previous), (-diagonal, &unit))?;
        std::mem::swap(&mut unit, &mut previous);
        tridiagonal.push((coupling, diagonal));
        length = reducer.dot(cx, &unit, &unit)?.sqrt();
        coupling = length;

        let estimate = largest_eigenvalue(&tridiagonal);
        estimates.push(estimate);
        let risen = estimate - estimates[step.saturating_sub(PATIENCE)];
        if risen <= SETTLED * estimate || length <= 1e-12 * estimate {
            break;
        }
    }
    Ok(estimates[estimates.len() - 1].sqrt())
}

/// Of a semidefinite tridiagonal matrix, given each row's entries before and on the diagonal.
fn largest_eigenvalue(rows: &[(f64, f64)]) -> f64 {
    // A bound is above every eigenvalue if all the pivots of `bound - matrix` are positive.
    let is_above = |bound: f64| {
        let mut pivot = 1.0;
        rows.iter().all(|&(before, diagonal)| {
            pivot = bound - diagonal - before * before / pivot;
            pivot > 0.0
        })
    };
    let (mut low, mut high) = (0.0, rows.iter().map(|(_, diagonal)| diagonal).sum::<f64>());
    for _ in 0..f64::MANTISSA_DIGITS {
        let middle = f64::midpoint(low, high);
        *(if is_above(middle) { &mut high } else { &mut low }) = middle;
    }
    low
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prepare::device;
    use crate::sparse::Csr;

    fn norm_of(rows: usize, columns: usize, entries: &[(u32, u32, f64)]) -> f64 {
        let transposed = entries.iter().map(|&(row, column, value)| (column, row, value));
        let matrices = [
            (Csr::new(rows, &entries.iter().copied()), columns),
            (Csr::new(columns, &transposed), rows),
        ];
        let matrices = matrices.map(|(matrix, columns)| Matrix::new(&matrix, columns).unwrap());
        let work = move |cx: &mut Activation<'_>| {
            matrices.iter().try_for_each(|matrix| matrix.set(cx, |it| it.value))?;
            norm(cx, &matrices)
        };
        device::run(Backend::Host, work).unwrap()
    }

    #[test]
    fn it_is_far_closer_than_the_step_sizes_margin_even_without_a_gap_in_the_spectrum() {
        let differences: Vec<_> = (0..5000).flat_map(|i| [(i, i, 1.0), (i, i + 1, -1.0)]).collect();
        let exact = 2.0 * (std::f64::consts::FRAC_PI_2 / 5001.0).cos();
        let found = norm_of(5000, 5001, &differences);
        assert!(exact - 1e-4 < found && found <= exact, "{found}");
    }

    #[test]
    fn tiny_and_empty_matrices_are_exact() {
        assert!((norm_of(1, 2, &[(0, 0, 3.0), (0, 1, -4.0)]) - 5.0).abs() < 1e-12);
        assert!(norm_of(0, 2, &[]).abs() < 1e-12 && norm_of(3, 2, &[]).abs() < 1e-12);
    }
}
