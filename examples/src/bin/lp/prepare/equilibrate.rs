//! Finds the scales that bring a matrix's entries near to one, and its norm with them.
//!
//! Each pair here is for the rows and for the columns.

use hsdk_core::prelude::*;

use super::device::{self, Matrix, Vector};
use super::{least_squares, spectrum};
use crate::problem::Problem;
use crate::sparse::Csr;

const RUIZ_PASSES: usize = 3;

/// What to divide each row and each column by, given the matrix and its transpose, and the norm then.
pub(super) fn scales(
    matrices: &[Csr; 2],
    problem: &Problem,
    backend: Backend,
) -> anyhow::Result<([Vec<f64>; 2], f64)> {
    let nearest = |sides: &[f64; 2]| {
        sides.iter().filter(|it| it.is_normal()).map(|it| it.abs()).reduce(f64::min)
    };
    let sides: Vec<_> = problem.row_bounds.iter().map(|it| nearest(it).unwrap_or(0.0)).collect();
    // With the sides and the costs, parts of very different sizes that only a few entries join get scales of their own.
    let bordered = |side: usize, column, row: &[f64]| {
        Matrix::new(&matrices[side].bordered(column, row), row.len() + 1)
    };
    let costs = &problem.objective;
    let (by_row, by_column) =
        rayon::join(|| bordered(0, &sides, costs), || bordered(1, costs, &sides));

    device::run(backend, move |cx| {
        let matrices = [by_row?, by_column?];
        let scales = equilibrate(cx, &matrices)?;
        let mut found = [cx.download(&scales[0])?, cx.download(&scales[1])?];
        found.iter_mut().for_each(|it| _ = it.pop());
        Ok((found, spectrum::norm(cx, &matrices)?))
    })
}

/// Leaves the matrices scaled, and their last row and column zero.
fn equilibrate(cx: &mut Activation<'_>, matrices: &[Matrix; 2]) -> Result<[Vector; 2]> {
    let scales = least_squares::logarithms(cx, matrices)?;
    for scales in &scales {
        cx.gpu().map(scales, scales, Val::exp)?;
        cx.gpu().fill(scales.slice(scales.len() - 1..), f64::INFINITY)?;
    }
    let scale = |cx: &mut Activation<'_>, finish: fn(Val<f64>) -> Val<f64>| {
        (0..2).try_for_each(|side| {
            matrices[side].set(cx, |entry| {
                let [own, other] = entry.of([&scales[side], &scales[1 - side]]);
                finish(entry.value / (own * other))
            })
        })
    };

    // Each pass divides each row and column by the root of its measure. The last is Pock and Chambolle's.
    let sizes = matrices.each_ref().map(Matrix::vector);
    for pass in 0..=RUIZ_PASSES {
        scale(cx, Val::abs)?;
        let measure = if pass < RUIZ_PASSES { Matrix::maxima } else { Matrix::sums };
        for ((matrix, scales), sizes) in matrices.iter().zip(&scales).zip(&sizes) {
            measure(matrix, cx, sizes)?;
            cx.gpu().map((scales, sizes), scales, |(scale, size)| {
                size.gt(0.0).select(scale * size.sqrt(), scale)
            })?;
        }
    }
    scale(cx, |it| it).map(|()| scales.clone())
}
