//! A linear program, as its file states it.

use smol_str::SmolStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sense {
    Minimise,
    Maximise,
}

#[derive(Default)]
pub(crate) struct Problem {
    /// Without one it is minimised.
    pub(crate) sense: Option<Sense>,
    pub(crate) objective: Vec<f64>,
    pub(crate) constant: f64,
    /// Each row, column and value, in any order. No two have the same place, and none is zero.
    pub(crate) entries: Vec<(u32, u32, f64)>,
    /// Each lower and upper bound, which is infinite where there is none.
    pub(crate) row_bounds: Vec<[f64; 2]>,
    pub(crate) column_bounds: Vec<[f64; 2]>,
    pub(crate) row_names: Vec<SmolStr>,
    pub(crate) column_names: Vec<SmolStr>,
}

impl Problem {
    /// Describes the first row or column that has no value within its own bounds.
    pub(crate) fn crossed_bounds(&self) -> Option<String> {
        let rows = self.row_names.iter().zip(&self.row_bounds).map(|row| ("row", row));
        let columns = self.column_names.iter().zip(&self.column_bounds).map(|it| ("column", it));
        let (kind, (name, [lower, upper])) =
            rows.chain(columns).find(|(_, (_, it))| it[0] > it[1])?;
        Some(format!("{kind} {name:?} must be from {lower} to {upper}"))
    }
}
