//! What is measured after a window, in safe kernels.

use bytemuck::{Pod, Zeroable};
use hsdk_core::prelude::*;

use super::layout::Field::{
    Anchor, Candidate, Cost, FirstMove, FirstProduct, Floor, LastMove, LastProduct, Lower, Product,
    Terms, Upper,
};
use super::layout::{Field, Fields};
use super::quality::relative;

/// Of the columns or of the rows, at the candidate. The moves and the drift are squared norms.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SideSums {
    /// In the window's first iteration, and in its last.
    pub(super) moves: [f64; 2],
    /// From the anchor.
    pub(super) drift: f64,
    /// Of each value times the reduced cost that no bound accounts for, or of each multiplier times its row's distance from its side.
    pub(super) gap: f64,
    pub(super) gap_squares: f64,
    /// The squares of the relative errors.
    pub(super) errors: f64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Sums {
    pub(super) columns: SideSums,
    pub(super) objective: f64,
    pub(super) objective_terms: f64,
    /// This is no sum, but the largest relative error.
    pub(super) worst_column: f64,
    pub(super) rows: SideSums,
    /// The dual move times the matrix times the primal move.
    pub(super) crosses: [f64; 2],
    pub(super) worst_row: f64,
}

/// How many numbers each side has.
const EACH: usize = size_of::<Sums>() / size_of::<f64>() / 2;

pub(super) type Totals<M = Device> = Tensor<f64, Shape2<2, EACH>, M>;

/// What one column or row contributes.
struct Part {
    gap: Val<f64>,
    error: Val<f64>,
    /// To the two sums that only its side has.
    own: [Val<f64>; 2],
}

fn column(at: &dyn Fn(Field) -> Val<f64>) -> Part {
    let (x, cost) = (at(Candidate), at(Cost));
    let reduced = cost - at(Product);
    let has_room = (reduced.gt(0.0) & x.gt(at(Lower))) | (reduced.lt(0.0) & x.lt(at(Upper)));
    let residual = has_room.select(reduced, 0.0);
    Part {
        gap: residual * x,
        error: relative(residual, cost, at(Terms), at(Floor)),
        own: [cost * x, (cost * x).abs()],
    }
}

fn row(at: &dyn Fn(Field) -> Val<f64>) -> Part {
    let (y, activity) = (at(Candidate), at(Product));
    let (nearest, side) =
        (activity.max(at(Lower)).min(at(Upper)), y.gt(0.0).select(at(Lower), at(Upper)));
    Part {
        gap: y.eq(0.0).select(0.0, y * (activity - side)),
        error: relative(activity - nearest, nearest, at(Terms), at(Floor)),
        own: [at(FirstMove) * at(FirstProduct), at(LastMove) * at(LastProduct)],
    }
}

/// The columns' and the rows' products must be up to date.
pub(super) fn measure(
    gpu: &mut Gpu<'_>,
    sides: [&Fields; 2],
    totals: WriteView<'_, Totals>,
) -> Result<()> {
    gpu.fill(totals, 0.0)?;
    let totals = totals.reshape([2 * EACH]);
    for ((fields, part), first) in
        sides.into_iter().zip([column, row]).zip([0, EACH]).filter(|it| it.0.0.len > 0)
    {
        let (len, worst) = (fields.len as usize, first + EACH - 1);
        let (terms, errors) = (gpu.scratch([EACH - 1, len])?, gpu.scratch([len])?);
        gpu.generate(&terms, |[sum, i]| {
            let at = |field| fields.at(field, i);
            let (Part { gap, error, own: [a, b] }, square) = (part(&at), |it| it * it);
            let drift = at(Candidate) - at(Anchor);
            let each = [
                square(at(FirstMove)),
                square(at(LastMove)),
                square(drift),
                gap,
                square(gap),
                square(error),
                a,
            ];
            (0..).zip(each).fold(b, |other, (place, term)| sum.eq(place).select(term, other))
        })?;
        gpu.reduce(Sum, &terms, [1], totals.slice(first..worst))?;
        gpu.generate(&errors, |[i]| part(&|field| fields.at(field, i)).error)?;
        gpu.reduce(Max, &errors, [0], totals.slice(worst..worst + 1))?;
    }
    Ok(())
}
