//! When a solve that has met its tolerance ends.
//!
//! A small error can hide a large one in the objective: a shortage of a millionth may carry a penalty of a million. So the
//! solve goes on where that is likely, or where it costs little to make sure.

use crate::prepare::Scaled;

/// It never goes on below this error.
const FINE: f64 = 1e-9;
/// It costs little up to so many nonzeros times iterations, of which at most a thousand count.
const LITTLE_WORK: u64 = 1 << 27;
/// A spread of the costs or the bounds above this may be a penalty's or an offset's.
const UNEVEN: f64 = 30.0;
/// For those problems, so many times the iterations that it took to meet the tolerance.
const CAREFUL: u64 = 3;
/// The same while the iterates move on at a steady pace, as they do towards a far optimum, or along a ray.
const STALLED: u64 = 10;

pub(super) struct Ending {
    tolerance: f64,
    nonzeros: u64,
    is_uneven: bool,
    /// The iteration at which the tolerance was first met.
    first_close: Option<u64>,
}

#[derive(PartialEq, Eq)]
pub(super) enum Verdict {
    NotYet,
    /// It would do at a limit.
    Close,
    Done,
}

impl Ending {
    pub(super) fn new(problem: &Scaled, tolerance: f64) -> Self {
        let nonzeros = problem.rows.matrix.values.len() as u64;
        Self { tolerance, nonzeros, is_uneven: problem.spread > UNEVEN, first_close: None }
    }

    pub(super) fn after_window(
        &mut self,
        iterations: u64,
        errors: &[f64],
        has_stalled: bool,
    ) -> Verdict {
        let are_below = |most: f64| errors.iter().all(|&it| it < most);
        if !are_below(self.tolerance) {
            return Verdict::NotYet;
        }
        let times = iterations / *self.first_close.get_or_insert(iterations);
        match () {
            () if are_below(FINE) => Verdict::Done,
            () if has_stalled && times < STALLED => Verdict::NotYet,
            () if self.is_careful(iterations) && times < CAREFUL => Verdict::Close,
            () => Verdict::Done,
        }
    }

    /// If so, it also ends with a search for a ray. That brings out a contradiction that is spread thinly over many rows.
    pub(super) fn is_careful(&self, iterations: u64) -> bool {
        self.is_uneven
            || self.nonzeros * self.first_close.unwrap_or(iterations).min(1000) <= LITTLE_WORK
    }
}
