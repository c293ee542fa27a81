//! The kernels of `kernels.cu`, with their twins for the host back end.

use std::sync::Arc;

use hsdk_core::prelude::*;

use super::layout::Field::{
    Anchor, Aside, Candidate, Cost, Floor, Iterate, Lower, Product, Reflected, Terms, Upper,
};
use super::layout::{FIELDS, Fields, SUMS, Step, Sums};
use super::quality::relative;
use crate::sparse::Csr;

const SOURCE: &str = include_str!("kernels.cu");

/// The parameters of `SPARSE_KERNEL`.
#[rustfmt::skip]
pub(crate) type SparseKernel = Kernel<(
    *const u32, *const u32, *const u32, *const f64, *mut f64, *mut u32, u32,
    *mut f64, u32, *const f64, u32, *const Step, u32, u32,
)>;

/// One side's part of an iteration. It goes by the rows of `matrix`, and has no use for the threads' shares.
struct Pass<'a> {
    matrix: &'a Csr,
    own: [&'a mut [f64]; FIELDS],
    other: Fields<&'a [f64]>,
    step: Step,
    weight: f64,
    keeps: bool,
}

impl<'a> Pass<'a> {
    fn new(
        matrix: &'a Csr,
        mut own: &'a mut [f64],
        other: &'a [f64],
        step: Step,
        position: u32,
        keeps: bool,
    ) -> Self {
        let own = std::array::from_fn(|_| own.split_off_mut(..matrix.rows()).unwrap_or_default());
        let iteration = step.iterations_since_restart + f64::from(position);
        Self {
            matrix,
            own,
            other: Fields(other),
            step,
            weight: iteration / (iteration + 1.0),
            keeps,
        }
    }
}

fn sparse(name: &str, matrix: &Arc<Csr>, twin: fn(Pass<'_>)) -> SparseKernel {
    let matrix = Arc::clone(matrix);
    SparseKernel::cuda_c(name, SOURCE).host_twin(
        move |_, (.., own, _, other, _, step, position, keeps)| {
            twin(Pass::new(&matrix, own, other, step[0], position, keeps != 0));
        },
    )
}

pub(crate) fn primal(matrix: &Arc<Csr>) -> SparseKernel {
    sparse("primal", matrix, primal_pass)
}

fn primal_pass(Pass { matrix, own, other, step, weight, keeps }: Pass<'_>) {
    let ([x, anchor, kept, reflected, .., cost, lower, upper, _], y) = (own, &other[Iterate]);
    for j in 0..x.len() {
        let free = x[j] - step.primal * (cost[j] - matrix.terms(j, y).sum::<f64>());
        let candidate = free.max(lower[j]).min(upper[j]);
        reflected[j] = 2.0 * candidate - x[j];
        x[j] = weight * reflected[j] + (1.0 - weight) * anchor[j];
        if keeps {
            kept[j] = candidate;
        }
    }
}

pub(crate) fn dual(matrix: &Arc<Csr>) -> SparseKernel {
    sparse("dual", matrix, dual_pass)
}

fn dual_pass(Pass { matrix, own, other, step, weight, keeps }: Pass<'_>) {
    let ([y, anchor, kept, reflected, aside, .., lower, upper, _], x) = (own, &other[Reflected]);
    for i in 0..y.len() {
        let product = matrix.terms(i, x).sum::<f64>();
        let free = product - y[i] / step.dual;
        let candidate = step.dual * (free.max(lower[i]).min(upper[i]) - free);
        let reflection = 2.0 * candidate - y[i];
        y[i] = weight * reflection + (1.0 - weight) * anchor[i];
        if keeps {
            (kept[i], reflected[i], aside[i]) = (candidate, reflection, product);
        }
    }
}

#[rustfmt::skip]
pub(crate) type Iterations = Kernel<(
    *const u32, *const u32, *const f64, u32, *mut f64, u32,
    *const u32, *const u32, *const f64, u32, *mut f64, u32, *const Step, u32,
)>;

pub(crate) fn iterations(matrices: [&Arc<Csr>; 2]) -> Iterations {
    let [by_column, by_row] = matrices.map(Arc::clone);
    Iterations::cuda_c("iterations", SOURCE).host_twin(
        move |_, (_, _, _, _, columns, _, _, _, _, _, rows, _, step, end)| {
            for position in 2..end {
                primal_pass(Pass::new(&by_column, columns, rows, step[0], position, false));
                dual_pass(Pass::new(&by_row, rows, columns, step[0], position, false));
            }
        },
    )
}

pub(crate) fn multiply_candidate(matrix: &Arc<Csr>) -> SparseKernel {
    sparse("multiply_candidate", matrix, |Pass { matrix, own, other, .. }| {
        for (row, product) in own[Product as usize].iter_mut().enumerate() {
            *product = matrix.terms(row, &other[Candidate]).sum();
        }
    })
}

pub(crate) fn size_terms(matrix: &Arc<Csr>) -> SparseKernel {
    sparse("size_terms", matrix, |Pass { matrix, own, other, .. }| {
        for (row, size) in own[Terms as usize].iter_mut().enumerate() {
            *size = matrix.terms(row, &other[Candidate]).map(f64::abs).sum();
        }
    })
}

pub(crate) type Restart = Kernel<(*mut f64, u32, *const Step)>;

pub(crate) fn restart() -> Restart {
    Restart::cuda_c("restart", SOURCE).host_twin(|_, (fields, len, step)| {
        let (len, candidate) = (len as usize, Candidate as usize * len as usize);
        for field in [Iterate, Anchor].into_iter().filter(|_| step[0].restarts != 0) {
            fields.copy_within(candidate..candidate + len, field as usize * len);
        }
    })
}

pub(crate) type Measure = Kernel<(*const f64, u32, *const f64, u32, *mut f64)>;

/// The twin writes each whole sum as the first warp's part, and leaves the others at zero.
pub(crate) fn measure() -> Measure {
    Measure::cuda_c("measure", SOURCE).host_twin(|_, (columns, _, rows, _, parts)| {
        let (column, row, mut sums) = (Fields(columns), Fields(rows), Sums::default());
        for (j, &x) in column[Candidate].iter().enumerate() {
            let (cost, reduced) = (column[Cost][j], column[Cost][j] - column[Product][j]);
            let has_room = if reduced > 0.0 { x > column[Lower][j] } else { x < column[Upper][j] };
            let residual = if has_room { reduced } else { 0.0 };
            sums.primal_move += (column[Reflected][j] - x).powi(2);
            sums.primal_drift += (x - column[Anchor][j]).powi(2);
            sums.objective += cost * x;
            sums.objective_terms += (cost * x).abs();
            sums.column_gap += residual * x;
            sums.gap_squares += (residual * x).powi(2);
            let error = relative(residual, cost, column[Terms][j], column[Floor][j]);
            sums.column_errors += error * error;
            sums.worst_column = sums.worst_column.max(error);
        }
        for (i, &y) in row[Candidate].iter().enumerate() {
            let (moved, activity) = (row[Reflected][i] - y, row[Product][i]);
            let nearest = activity.max(row[Lower][i]).min(row[Upper][i]);
            let side = row[if y > 0.0 { Lower } else { Upper }][i];
            let gap = if y == 0.0 { 0.0 } else { y * (activity - side) };
            sums.dual_move += moved * moved;
            sums.cross += moved * (row[Aside][i] - activity);
            sums.dual_drift += (y - row[Anchor][i]).powi(2);
            sums.row_gap += gap;
            sums.gap_squares += gap * gap;
            let error = relative(activity - nearest, nearest, row[Terms][i], row[Floor][i]);
            sums.row_errors += error * error;
            sums.worst_row = sums.worst_row.max(error);
        }
        parts[..SUMS].copy_from_slice(bytemuck::cast_slice(&[sums]));
    })
}

pub(crate) type Total = Kernel<(*const f64, u32, *mut f64, u32)>;

pub(crate) fn total() -> Total {
    Total::cuda_c("total", SOURCE).host_twin(|_, (parts, _, totals, row)| {
        for (sum, total) in totals[row as usize * SUMS..][..SUMS].iter_mut().enumerate() {
            *total = parts[sum..].iter().step_by(SUMS).sum();
        }
    })
}
