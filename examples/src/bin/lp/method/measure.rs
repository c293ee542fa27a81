//! What is measured after a window.
//!
//! Safe kernels would do this as fast. But a region compiles those for their lengths, and so anew for each problem.

use bytemuck::{Pod, Zeroable};
use hsdk_core::prelude::*;

use super::layout::Field::{
    Anchor, Candidate, Cost, FirstMove, FirstProduct, Floor, LastMove, LastProduct, Lower, Product,
    Terms, Upper,
};
use super::layout::{FIELDS, Field, Fields};
use super::quality::relative;
use crate::sparse::{WARP, with_tiles};

/// Of the columns or of the rows, at the candidate. The moves and the drift are squared norms.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SideSums {
    /// In the window's first iteration, and in its last.
    pub(super) moves: [f64; 2],
    /// Each of those times the matrix times the other side's move. Only the rows have them.
    pub(super) crosses: [f64; 2],
    /// From the anchor.
    pub(super) drift: f64,
    pub(super) objective: f64,
    pub(super) objective_terms: f64,
    /// Of each value times the reduced cost that no bound accounts for, or of each multiplier times its row's distance from its side.
    pub(super) gap: f64,
    pub(super) gap_squares: f64,
    /// The squares of the relative errors.
    pub(super) errors: f64,
    /// This is no sum, but the largest of those errors.
    pub(super) worst: f64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Sums {
    pub(super) columns: SideSums,
    pub(super) rows: SideSums,
}

const SUMS: usize = size_of::<Sums>() / size_of::<f64>();

pub(super) type Totals<M = Device> = Tensor<f64, Shape1<SUMS>, M>;

pub(super) struct Measure {
    /// Each warp's part of each sum.
    parts: Buffer<f64>,
    share: Kernel<(*const f64, u32, *const f64, u32, *mut f64)>,
    total: Kernel<(*const f64, u32, *mut f64)>,
}

impl Measure {
    pub(super) fn new([columns, rows]: [&Fields; 2]) -> Self {
        const SOURCE: &str = with_tiles!("layout.cuh", "measure.cu");
        let blocks = (columns.len.max(rows.len) as usize).div_ceil(256).clamp(1, 256);
        Self {
            parts: Buffer::zeros(blocks * 256 / WARP * SUMS),
            share: Kernel::cuda_c("measure", SOURCE),
            total: Kernel::cuda_c("total", SOURCE),
        }
        .with_twins()
    }

    /// On the host the first warp's part is the whole.
    fn with_twins(self) -> Self {
        let share = self.share.host_twin(|_, (columns, _, rows, _, parts)| {
            let sums = [side_sums(columns, column), side_sums(rows, row)];
            parts[..SUMS].copy_from_slice(bytemuck::cast_slice(&sums));
        });
        let total =
            self.total.host_twin(|_, (parts, _, totals)| totals.copy_from_slice(&parts[..SUMS]));
        Self { share, total, ..self }
    }

    /// The products must be up to date.
    pub(super) fn launch(
        &self,
        gpu: &mut Gpu<'_>,
        [columns, rows]: [&Fields; 2],
        totals: WriteView<'_, Totals>,
    ) -> Result<()> {
        let warps = self.parts.len() / SUMS;
        let mut each_side = LaunchConfig::covering(WARP * warps);
        each_side.grid[1] = 2;
        let each_sum = LaunchConfig::new([SUMS.try_into()?, 1, 1], [WARP.try_into()?, 1, 1]);
        // SAFETY: `parts` has room for each warp's sums, and the output for their totals.
        unsafe {
            gpu.launch(
                &self.share,
                each_side,
                (&columns.all, columns.len, &rows.all, rows.len, &self.parts),
            )?;
            gpu.launch(&self.total, each_sum, (&self.parts, u32::try_from(warps)?, totals))
        }
    }
}

/// Gives one column's or row's fields.
type At<'a> = &'a dyn Fn(Field) -> f64;

/// Its part of the gap, and its error.
fn column(at: At<'_>) -> [f64; 2] {
    let (x, reduced) = (at(Candidate), at(Cost) - at(Product));
    let has_room = if reduced > 0.0 { x > at(Lower) } else { x < at(Upper) };
    let residual = if has_room { reduced } else { 0.0 };
    [residual * x, relative(residual, at(Cost), at(Terms), at(Floor))]
}

fn row(at: At<'_>) -> [f64; 2] {
    let (y, activity) = (at(Candidate), at(Product));
    let nearest = activity.max(at(Lower)).min(at(Upper));
    let gap = if y == 0.0 { 0.0 } else { y * (activity - at(if y > 0.0 { Lower } else { Upper })) };
    [gap, relative(activity - nearest, nearest, at(Terms), at(Floor))]
}

fn side_sums(fields: &[f64], gap_and_error: fn(At<'_>) -> [f64; 2]) -> SideSums {
    let (len, mut sums) = (fields.len() / FIELDS, SideSums::default());
    for i in 0..len {
        let at = |field: Field| fields[field as usize * len + i];
        for (which, [moved, product]) in
            [[FirstMove, FirstProduct], [LastMove, LastProduct]].into_iter().enumerate()
        {
            sums.moves[which] += at(moved).powi(2);
            sums.crosses[which] += at(moved) * at(product);
        }
        let ([gap, error], term) = (gap_and_error(&at), at(Cost) * at(Candidate));
        sums.drift += (at(Candidate) - at(Anchor)).powi(2);
        sums.objective += term;
        sums.objective_terms += term.abs();
        sums.gap += gap;
        sums.gap_squares += gap * gap;
        sums.errors += error * error;
        sums.worst = sums.worst.max(error);
    }
    sums
}
