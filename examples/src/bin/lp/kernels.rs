//! The kernels of `kernels.cu`, with their layouts and their twins for the host back end.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use hsdk_core::prelude::*;

use self::Field::{
    Anchor, Aside, Candidate, Cost, Iterate, Lower, Product, Reflected, Scale, Upper,
};
use crate::feasibility::Leeway;
use crate::sparse::Csr;

const SOURCE: &str = include_str!("kernels.cu");

/// The vectors that the columns and the rows both have, in their order in memory.
#[derive(Clone, Copy)]
pub(crate) enum Field {
    Iterate,
    Anchor,
    /// The point that is tested, restarted from and returned. The iterate may be out of bounds.
    Candidate,
    Reflected,
    /// A column's bound multiplier, or a row's product with the reflection.
    Aside,
    /// With the other side's candidate.
    Product,
    Cost,
    Lower,
    Upper,
    Scale,
}

pub(crate) const FIELDS: usize = Scale as usize + 1;

/// All that changes from one window to the next.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Step {
    pub(crate) primal: f64,
    pub(crate) dual: f64,
    pub(crate) iterations_since_restart: f64,
    /// Whether the window begins with a restart.
    pub(crate) restarts: u64,
}

/// What is measured at the candidate. All but the objectives, `cross` and `misfits` are squared norms.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Sums {
    pub(crate) primal_move: f64,
    pub(crate) dual_move: f64,
    /// The dual move times the matrix times the primal move.
    pub(crate) cross: f64,
    pub(crate) primal_residual: f64,
    pub(crate) dual_residual: f64,
    pub(crate) primal_objective: f64,
    pub(crate) dual_objective: f64,
    /// From the anchor.
    pub(crate) primal_drift: f64,
    pub(crate) dual_drift: f64,
    /// How many rows and columns the [`Leeway`] does not admit.
    pub(crate) misfits: f64,
}

pub(crate) const SUMS: usize = size_of::<Sums>() / size_of::<f64>();

/// One side's fields on the host.
pub(crate) struct Fields<T>(pub(crate) T);

impl<T: AsRef<[f64]>> Fields<T> {
    fn len(&self) -> usize {
        self.0.as_ref().len() / FIELDS
    }
}

impl<T: AsRef<[f64]>> Index<Field> for Fields<T> {
    type Output = [f64];

    fn index(&self, field: Field) -> &[f64] {
        &self.0.as_ref()[field as usize * self.len()..][..self.len()]
    }
}

impl<T: AsRef<[f64]> + AsMut<[f64]>> IndexMut<Field> for Fields<T> {
    fn index_mut(&mut self, field: Field) -> &mut [f64] {
        let len = self.len();
        &mut self.0.as_mut()[field as usize * len..][..len]
    }
}

/// The parameters of `SPARSE_KERNEL`.
#[rustfmt::skip]
pub(crate) type SparseKernel = Kernel<(
    *const u32, *const u32, *const u32, *const f64, *mut f64, *mut u32, u32,
    *mut f64, u32, *const f64, u32, *const Step, u32, u32,
)>;

/// What a twin knows when it has a row's product.
struct Row {
    index: usize,
    product: f64,
    step: Step,
    weight: f64,
    keeps: bool,
}

/// The twin goes by the rows of `matrix`, and has no use for the threads' shares.
fn sparse(
    name: &str,
    matrix: &Arc<Csr>,
    vector: Field,
    finish: impl Fn(&mut Fields<&mut [f64]>, Row) + Send + Sync + 'static,
) -> SparseKernel {
    let matrix = Arc::clone(matrix);
    SparseKernel::cuda_c(name, SOURCE).host_twin(
        move |_, (.., own, _, other, _, step, position, keeps)| {
            let (own, step) = (&mut Fields(own), step[0]);
            let iteration = step.iterations_since_restart + f64::from(position);
            let (weight, keeps) = (iteration / (iteration + 1.0), keeps != 0);
            for (index, product) in matrix.times(&Fields(other)[vector]).enumerate() {
                finish(own, Row { index, product, step, weight, keeps });
            }
        },
    )
}

pub(crate) fn primal(matrix: &Arc<Csr>) -> SparseKernel {
    sparse("primal", matrix, Iterate, |own, Row { index, product, step, weight, keeps }| {
        let free = own[Iterate][index] - step.primal * (own[Cost][index] - product);
        let candidate = free.max(own[Lower][index]).min(own[Upper][index]);
        own[Reflected][index] = 2.0 * candidate - own[Iterate][index];
        own[Iterate][index] = weight * own[Reflected][index] + (1.0 - weight) * own[Anchor][index];
        if keeps {
            own[Candidate][index] = candidate;
            own[Aside][index] = (candidate - free) / step.primal;
        }
    })
}

pub(crate) fn dual(matrix: &Arc<Csr>) -> SparseKernel {
    sparse("dual", matrix, Reflected, |own, Row { index, product, step, weight, keeps }| {
        let free = product - own[Iterate][index] / step.dual;
        let candidate = step.dual * (free.max(own[Lower][index]).min(own[Upper][index]) - free);
        let reflected = 2.0 * candidate - own[Iterate][index];
        own[Iterate][index] = weight * reflected + (1.0 - weight) * own[Anchor][index];
        if keeps {
            (own[Candidate][index], own[Reflected][index]) = (candidate, reflected);
            own[Aside][index] = product;
        }
    })
}

pub(crate) fn multiply_candidate(matrix: &Arc<Csr>) -> SparseKernel {
    sparse("multiply_candidate", matrix, Candidate, |own, row| {
        own[Product][row.index] = row.product;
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

pub(crate) type Measure = Kernel<(*const f64, u32, *const f64, u32, *const Leeway, *mut f64)>;

/// The twin writes each whole sum as the first warp's part, and leaves the others at zero.
pub(crate) fn measure() -> Measure {
    Measure::cuda_c("measure", SOURCE).host_twin(|_, (columns, _, rows, _, leeway, parts)| {
        let (column, row, mut sums) = (Fields(columns), Fields(rows), Sums::default());
        for (j, &value) in column[Candidate].iter().enumerate() {
            let (cost, multiplier) = (column[Cost][j], column[Aside][j]);
            sums.primal_move += (column[Reflected][j] - value).powi(2);
            sums.dual_residual +=
                (column[Scale][j] * (cost - column[Product][j] - multiplier)).powi(2);
            sums.primal_objective += cost * value;
            sums.dual_objective += multiplier * value;
            sums.primal_drift += (value - column[Anchor][j]).powi(2);
            sums.misfits += f64::from(!leeway[0].admits_column(&column, j));
        }
        for (i, &value) in row[Candidate].iter().enumerate() {
            let (moved, activity) = (row[Reflected][i] - value, row[Product][i]);
            let excess = activity - activity.max(row[Lower][i]).min(row[Upper][i]);
            let bound = row[if value > 0.0 { Lower } else { Upper }][i];
            sums.dual_move += moved.powi(2);
            sums.cross += moved * (row[Aside][i] - activity);
            sums.primal_residual += (row[Scale][i] * excess).powi(2);
            sums.dual_objective += value * if bound.is_finite() { bound } else { 0.0 };
            sums.dual_drift += (value - row[Anchor][i]).powi(2);
            sums.misfits += f64::from(!leeway[0].admits_row(&row, i));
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
