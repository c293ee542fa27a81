//! Proofs that a problem has no optimum.
//!
//! On such a problem the iterates run off along a ray. If the rows' multipliers do, they combine the rows into one that no values
//! within the bounds can meet. If the columns' values do, the objective falls without end. A ray from the iterates is only roughly
//! right, so it is refined, and counts only if it then holds up to rounding.

use crate::prepare::{Scaled, Side};
use crate::sparse::{Csr, ROUNDING, dot};

/// A ray must gain at least this part of the terms of its gain.
const MARGIN: f64 = 1e-9;
/// Values below these parts of a ray's largest are taken for noise, in turn.
const NOISE: [f64; 3] = [1e-2, 1e-5, 0.0];
/// A ray is worth refining if it rules out points so many times as large as the current one.
const REACH: f64 = 2.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Claim {
    /// The ray has a multiplier for each row.
    Infeasible,
    /// The ray has a value for each column. The problem is unbounded if it is feasible.
    NoLowestCost,
}

/// A search for a ray on one side, whose products lie on the other.
pub(super) struct Search<'a> {
    claim: Claim,
    own: &'a Side,
    other: &'a Side,
    /// The most steps of refinement, each of which costs about as much as an iteration.
    budget: u64,
}

impl<'a> Search<'a> {
    pub(super) fn new(claim: Claim, Scaled { rows, columns, .. }: &'a Scaled, budget: u64) -> Self {
        let (own, other) =
            if claim == Claim::Infeasible { (rows, columns) } else { (columns, rows) };
        Self { claim, own, other, budget }
    }

    /// Starts from the way that its side has come from its anchor. `other` has the other side's values.
    pub(super) fn run(&self, [anchor, own]: [&[f64]; 2], other: &[f64]) -> Option<Vec<f64>> {
        let drift = own.iter().zip(anchor).map(|(to, from)| to - from);
        let ray = self.within_signs(drift);
        let largest = ray.iter().fold(0.0, |most, it| it.abs().max(most));
        NOISE.into_iter().find_map(|noise| {
            let ray = ray.iter().map(|&it| if it.abs() > noise * largest { it } else { 0.0 });
            let ray: Vec<_> = ray.collect();
            self.is_promising(&ray, other).then(|| self.refine(ray))?
        })
    }

    /// Whether it gains far more than its wrong products could take back at points like this one.
    fn is_promising(&self, ray: &[f64], point: &[f64]) -> bool {
        let products = self.products(ray);
        let wrong = (0..).zip(&products).filter(|&(at, it)| self.is_wrong(at, it[0]));
        let at_point: f64 = wrong.clone().map(|(at, it)| (it[0] * point[at]).abs()).sum();
        // The problem has been scaled for a solution whose norm is about one.
        let nearby = wrong.map(|(_, it)| it[0] * it[0]).sum::<f64>().sqrt();
        self.gain(ray, &products) > REACH * (at_point + nearby)
    }

    /// Zero in place of each value that has a sign which the ray must not have.
    fn within_signs(&self, ray: impl Iterator<Item = f64>) -> Vec<f64> {
        let allowed = |(value, &[lower, upper]): (f64, &[f64; 2])| match self.claim {
            Claim::Infeasible => {
                if value > 0.0 { lower } else { upper }.is_finite().then_some(value)
            }
            Claim::NoLowestCost => {
                if value > 0.0 { upper } else { lower }.is_infinite().then_some(value)
            }
        };
        ray.zip(&self.own.bounds).map(|it| allowed(it).unwrap_or(0.0)).collect()
    }

    /// Each of them, and the sum of its terms' magnitudes.
    fn products(&self, ray: &[f64]) -> Vec<[f64; 2]> {
        let matrix = &self.other.matrix;
        matrix.map_rows(|at| {
            let [sum, size] = matrix.sum_and_size(at, ray);
            [if sum.abs() <= ROUNDING * size { 0.0 } else { sum }, size]
        })
    }

    fn bound_ahead(&self, at: usize, product: f64) -> f64 {
        self.other.bounds[at][usize::from(product > 0.0)]
    }

    /// Whether a column could grow without end to meet the combined row, or a row stops the ray.
    fn is_wrong(&self, at: usize, product: f64) -> bool {
        product != 0.0
            && self.bound_ahead(at, product).is_finite() != (self.claim == Claim::Infeasible)
    }

    /// By how much the combined row cannot be met, or how fast the cost falls, less the margin.
    fn gain(&self, ray: &[f64], products: &[[f64; 2]]) -> f64 {
        let safely = |term: f64| term - MARGIN * term.abs();
        if self.claim == Claim::NoLowestCost {
            return ray
                .iter()
                .zip(&self.own.costs)
                .map(|(value, cost)| safely(-value * cost))
                .sum();
        }
        let rows = ray.iter().zip(&self.own.bounds).filter(|it| *it.0 != 0.0);
        let needed = rows.map(|(&value, sides)| value * sides[usize::from(value < 0.0)]);
        let columns = (0..).zip(products).map(|(at, it)| -it[0] * self.bound_ahead(at, it[0]));
        needed.chain(columns.filter(|it| it.is_finite())).map(safely).sum()
    }

    /// Brings ever more of the products to zero, until none is wrong.
    fn refine(&self, mut ray: Vec<f64>) -> Option<Vec<f64>> {
        let (mut is_held, mut budget) = (vec![false; self.other.bounds.len()], self.budget);
        loop {
            let products = self.products(&ray);
            if self.gain(&ray, &products) <= 0.0 {
                return None;
            }
            let wrong = (0..products.len()).filter(|&at| self.is_wrong(at, products[at][0]));
            let count = wrong.map(|at| is_held[at] = true).count();
            if count == 0 {
                return Some(ray);
            }
            budget = budget.checked_sub(2)?;
            let weights = products.iter().zip(&is_held);
            let weights: Vec<_> = weights
                .map(|(it, &is_held)| if is_held && it[1] > 0.0 { it[1].recip() } else { 0.0 })
                .collect();
            let factors = nearest_factors(
                [&self.other.matrix, &self.own.matrix],
                &ray,
                &weights,
                &mut budget,
            );
            // A value that all but vanishes was noise.
            let kept = factors.into_iter().map(|it| if it > 1e-6 { it } else { 0.0 });
            ray.iter_mut().zip(kept).for_each(|(value, factor)| *value *= factor);
        }
    }
}

/// The factors nearest to one for the ray's values that make its weighted products zero, by conjugate gradients.
fn nearest_factors(
    [matrix, transposed]: [&Csr; 2],
    ray: &[f64],
    weights: &[f64],
    budget: &mut u64,
) -> Vec<f64> {
    let scaled = |a: &[f64], b: &[f64]| -> Vec<_> { a.iter().zip(b).map(|(a, b)| a * b).collect() };
    let forward = |factors: &[f64]| scaled(&matrix.times(&scaled(factors, ray)), weights);
    let mut factors = vec![1.0; ray.len()];
    let (mut residual, mut direction, mut previous) =
        (forward(&factors), vec![0.0; ray.len()], 1.0);
    let goal = (dot(&residual, &residual) * 1e-12).max(1e-28);
    while *budget > 0 && dot(&residual, &residual) > goal {
        *budget -= 1;
        let gradient = scaled(&transposed.times(&scaled(&residual, weights)), ray);
        let size = dot(&gradient, &gradient);
        direction
            .iter_mut()
            .zip(gradient)
            .for_each(|(it, gradient)| *it = gradient + size / previous * *it);
        let change = forward(&direction);
        let length = size / dot(&change, &change);
        if !length.is_finite() {
            break;
        }
        factors.iter_mut().zip(&direction).for_each(|(it, direction)| *it -= length * direction);
        residual.iter_mut().zip(change).for_each(|(it, change)| *it -= length * change);
        previous = size;
    }
    factors
}
