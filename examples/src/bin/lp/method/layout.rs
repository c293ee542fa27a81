//! What the kernels and the host both read. `kernels.cu` has the same layouts.

use std::ops::{Index, IndexMut};

use bytemuck::{Pod, Zeroable};

/// The vectors that the columns and the rows both have, in their order in memory.
#[derive(Clone, Copy)]
pub(crate) enum Field {
    Iterate,
    Anchor,
    /// The point that is tested, restarted from and returned. The iterate may be out of bounds.
    Candidate,
    Reflected,
    /// A row's product with the reflection.
    Aside,
    /// With the other side's candidate.
    Product,
    /// The sum of the magnitudes of its terms.
    Terms,
    Cost,
    Lower,
    Upper,
    Floor,
}

pub(crate) const FIELDS: usize = Field::Floor as usize + 1;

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

/// What is measured at the candidate. The moves and drifts are squared norms.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Sums {
    pub(crate) primal_move: f64,
    pub(crate) dual_move: f64,
    /// The dual move times the matrix times the primal move.
    pub(crate) cross: f64,
    /// From the anchor.
    pub(crate) primal_drift: f64,
    pub(crate) dual_drift: f64,
    pub(crate) objective: f64,
    pub(crate) objective_terms: f64,
    /// Each multiplier times its row's distance from the side that it belongs to.
    pub(crate) row_gap: f64,
    /// Each value times the reduced cost that no bound accounts for.
    pub(crate) column_gap: f64,
    /// Of the terms of both.
    pub(crate) gap_squares: f64,
    /// The squares of the relative errors.
    pub(crate) row_errors: f64,
    pub(crate) column_errors: f64,
    /// These two are no sums, but the largest of those errors.
    pub(crate) worst_row: f64,
    pub(crate) worst_column: f64,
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
