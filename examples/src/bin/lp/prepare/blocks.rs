//! Chooses the units that the matrix leaves open.
//!
//! In a block of rows and columns that no entry joins to the rest, the bounds can grow as the costs shrink, with the same matrix.
//! Here each block gets bounds and costs of one size, so that one primal weight serves them all.

use super::{Scaled, Side};
use crate::sparse::ROUNDING;

/// A bound or cost is taken for rounding noise if it is below the first in the user's units, and below the second as a part of
/// its block's largest. It stays in the problem, but says nothing of sizes.
const NOISE: [f64; 2] = [1e-10, 1e-14];

/// A bound or a cost that is neither zero nor infinite.
struct Stated {
    size: f64,
    is_tiny: bool,
}

/// A block's bounds or its costs.
#[derive(Default)]
struct Sizes {
    all: Vec<Stated>,
    /// What the starting point must move for. A loose row or a penalty says nothing of the solution's size.
    pressing: Vec<Stated>,
}

impl Sizes {
    /// `unit` takes them to the user's units.
    fn add(&mut self, values: impl IntoIterator<Item = f64>, pressing: f64, unit: f64) {
        let stated = |it: f64| {
            it.is_normal().then(|| Stated { size: it.abs(), is_tiny: it.abs() * unit < NOISE[0] })
        };
        self.all.extend(values.into_iter().filter_map(stated));
        self.pressing.extend(stated(pressing));
    }

    /// The largest over the geometric mean. It is NaN if there are none.
    fn spread(&self) -> f64 {
        let logs = self.all.iter().map(|it| it.size.ln());
        let (count, sum, largest) = logs.fold((0.0, 0.0, f64::MIN), |(count, sum, largest), it| {
            (count + 1.0, sum + it, it.max(largest))
        });
        (largest - sum / count).exp()
    }

    /// The smallest of them, and a guess at the solution's norm.
    fn summary(self) -> Option<[f64; 2]> {
        let largest = self.all.iter().map(|it| it.size).reduce(f64::max)?;
        let [all, pressing] = [&self.all, &self.pressing].map(|it| {
            it.iter().filter(|it| !it.is_tiny || it.size >= NOISE[1] * largest).map(|it| it.size)
        });
        let smallest = all.reduce(f64::min)?;
        Some([smallest, pressing.reduce(f64::hypot).unwrap_or(smallest)])
    }
}

pub(super) fn balance(Scaled { rows, columns, objective, spread, .. }: &mut Scaled) {
    let (blocks, count) = blocks(columns, rows.bounds.len());
    let (of_column, of_row) = blocks.split_at(columns.costs.len());
    let nearest = |value: f64, [lower, upper]: [f64; 2]| value.max(lower).min(upper);
    let start: Vec<_> = columns.bounds.iter().map(|&it| nearest(0.0, it)).collect();

    let mut sizes: Vec<[Sizes; 2]> = (0..count).map(|_| Default::default()).collect();
    let activities = rows.matrix.map_rows(|i| rows.matrix.sum_and_size(i, &start));
    for (i, (&block, [activity, terms])) in of_row.iter().zip(activities).enumerate() {
        let bounds = rows.bounds[i];
        let excess = (activity - nearest(activity, bounds)).abs();
        sizes[block][0].add(
            bounds,
            if excess > ROUNDING * terms { excess } else { 0.0 },
            rows.scales[i],
        );
    }
    for (j, &block) in of_column.iter().enumerate() {
        let (cost, bounds) = (columns.costs[j], columns.bounds[j]);
        let has_room = if cost > 0.0 { start[j] > bounds[0] } else { start[j] < bounds[1] };
        sizes[block][0].add(bounds, 0.0, columns.scales[j].recip());
        sizes[block][1].add([cost], if has_room { cost } else { 0.0 }, columns.scales[j]);
    }
    *spread = sizes.iter().flatten().map(Sizes::spread).fold(1.0, f64::max);
    let sizes: Vec<_> = sizes.into_iter().map(|it| it.map(Sizes::summary)).collect();

    // A block without bounds or without costs has the optimum zero.
    let both = sizes.iter().filter_map(|&[bounds, costs]| bounds.zip(costs));
    let scale =
        both.clone().map(|(bounds, costs)| bounds[1] * costs[1]).reduce(f64::max).unwrap_or(1.0);
    let floor = both.map(|(bounds, costs)| bounds[0] * costs[0] / scale).reduce(f64::min);
    (objective.scale, objective.floor) = (objective.scale * scale, floor.unwrap_or(1.0));

    // What multiplies a block's bounds, and its floors for the rows and for the columns.
    let units = |block: usize| {
        let [bounds, costs] = sizes[block];
        let factor = match (bounds, costs) {
            (Some(bounds), Some(costs)) => (costs[1] / scale).sqrt() / bounds[1].sqrt(),
            (Some(bounds), None) => bounds[1].recip(),
            (None, Some(costs)) => costs[1] / scale,
            (None, None) => 1.0,
        };
        (
            factor,
            bounds.map_or(1.0, |it| it[0] * factor),
            costs.map_or(1.0, |it| it[0] / scale / factor),
        )
    };
    for (i, (factor, floor, _)) in of_row.iter().map(|&it| units(it)).enumerate() {
        rows.bounds[i] = rows.bounds[i].map(|it| it * factor);
        rows.scales[i] /= factor;
        rows.floors.push(floor);
    }
    for (j, (factor, _, floor)) in of_column.iter().map(|&it| units(it)).enumerate() {
        columns.bounds[j] = columns.bounds[j].map(|it| it * factor);
        columns.costs[j] /= scale * factor;
        columns.scales[j] *= factor;
        columns.floors.push(floor);
    }
}

/// The block of each column and then of each row, and how many there are.
#[expect(clippy::cast_possible_truncation, reason = "there are fewer than 2^31 rows and columns")]
fn blocks(columns: &Side, rows: usize) -> (Vec<usize>, usize) {
    // Each points to an earlier one of its block, or to itself. They are visited at random, so they are small.
    let first_row = columns.bounds.len() as u32;
    let mut links: Vec<_> = (0..first_row + rows as u32).collect();
    for column in 0..first_row {
        let mut own = column;
        for &row in &columns.matrix.indices[columns.matrix.span(column as usize)] {
            let mut other = first_row + row;
            while other != own && links[other as usize] != other {
                links[other as usize] = links[links[other as usize] as usize];
                other = links[other as usize];
            }
            links[own.max(other) as usize] = own.min(other);
            own = own.min(other);
        }
    }
    let mut links: Vec<_> = links.into_iter().map(|it| it as usize).collect();
    let mut count = 0;
    for at in 0..links.len() {
        let is_first = links[at] == at;
        links[at] = if is_first { count } else { links[links[at]] };
        count += usize::from(is_first);
    }
    (links, count)
}
