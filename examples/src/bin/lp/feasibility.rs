//! A test of each row and column on its own, of which `measure` in `kernels.cu` is the other twin.
//!
//! The residuals are relative to the norms of all sides and of all costs. So one large side hides
//! rows that contradict each other, and one large cost hides a direction without a bound.

use bytemuck::{Pod, Zeroable};

use crate::kernels::Field::{Cost, Lower, Product, Scale, Upper};
use crate::kernels::Fields;
use crate::scaling::Units;

/// How large an error may be, in the user's units and relative to its own side or cost.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Leeway {
    allowed: f64,
    bound_factor: f64,
    cost_factor: f64,
}

impl Leeway {
    pub(crate) fn new(tolerance: f64, Units { bound_factor, cost_factor, .. }: Units) -> Self {
        // The tolerance itself would make many solves several times as long.
        Self { allowed: tolerance.sqrt(), bound_factor, cost_factor }
    }

    fn admits(self, error: f64, size: f64, unit: f64) -> bool {
        error.abs() * unit <= self.allowed * (1.0 + size.abs() * unit)
    }

    /// Whether a row's activity is within its sides.
    pub(crate) fn admits_row(self, row: &Fields<&[f64]>, i: usize) -> bool {
        let nearest = row[Product][i].max(row[Lower][i]).min(row[Upper][i]);
        self.admits(row[Product][i] - nearest, nearest, row[Scale][i] / self.bound_factor)
    }

    /// Whether a reduced cost has a sign that its column's bounds allow.
    pub(crate) fn admits_column(self, column: &Fields<&[f64]>, j: usize) -> bool {
        let reduced = column[Cost][j] - column[Product][j];
        column[if reduced > 0.0 { Lower } else { Upper }][j].is_finite()
            || self.admits(reduced, column[Cost][j], column[Scale][j] / self.cost_factor)
    }
}
