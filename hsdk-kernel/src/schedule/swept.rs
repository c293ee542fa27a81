//! The traversal of a reduction or a count.
//!
//! Each thread goes through its packs in order. Then the threads' results are combined in a fixed tree. Both machines
//! use this schedule, so they round alike.

use super::THREADS;
use super::grid::Grid;
use super::lowering::{Lowering, Machine, block};
use crate::build::{Builder, Ids, Write, as_they_are};
use crate::element::ElementType::{self, F32, U32};
use crate::ir::{Binary, Comparison, Effect, Expand, Id, Op, Range, Reducer, Stage, Sweep};

/// How many results one thread combines between two barriers.
const FAN_IN: usize = 16;
/// Up to so many, a block counts in shared memory first.
const SHARED_BINS: usize = 4096;

/// How many packs a thread loads before it writes anything, and the most instructions that this may take.
const AHEAD: usize = 4;
const AHEAD_INSTRUCTIONS: usize = 2048;

/// A sweep within one block.
struct Swept<'a> {
    stage: &'a Stage,
    sweep: Sweep,
    kept: Ids,
    reduced: Ids,
    /// The block's first result.
    first: Id,
    /// Which part of its results the block has, and how many there are.
    part: [Id; 2],
}

impl Lowering {
    pub(super) fn swept(&mut self, code: &mut Builder, stage: &Stage, sweep: Sweep) -> Grid {
        let ((kept, reduced), width) = (stage.domain.split_at(sweep.kept), THREADS / sweep.lanes);
        let grid = Grid::by_block(kept, width, sweep.parts);
        let (kept, reduced, parts) =
            (code.sizes(kept), code.sizes(reduced), code.sizes(&[sweep.parts])[0]);
        let (results, size) = (code.product(&kept), code.number(width));
        let groups = rounded_up(code, results, size);
        let blocks = code.mul(groups, parts);
        let block = block(code, blocks);
        let place = code.coordinates(block, &[groups, parts]);
        let this = Swept {
            stage,
            sweep,
            kept,
            reduced,
            first: code.mul(place[0], size),
            part: [place[1], parts],
        };

        let bins = self.shared_bins(code, stage);
        let types = stage
            .code
            .iter()
            .filter(|it| matches!(it.op, Op::Write { effect: Effect::Reduce, .. }));
        let types: Vec<_> = types.map(|it| it.ty).collect();
        let (mut lanes, mut below, mut fan_in) = (sweep.lanes, Vec::new(), 1);
        loop {
            // With one lane left, the values are the block's results.
            let arrays: Vec<_> = types
                .iter()
                .filter(|_| lanes > 1)
                .map(|&ty| self.shared(ty, lanes * width))
                .collect();
            let count = code.number(lanes * width);
            code.each(count, |code, thread| {
                let (result, place, values) = if lanes == sweep.lanes {
                    let [result, lane] = this.role(code, thread);
                    (
                        result,
                        code.join(lane, size, result),
                        this.accumulate(code, [result, lane], &types, &bins),
                    )
                } else {
                    (
                        thread,
                        thread,
                        this.combine_from(code, self, &below, thread, [fan_in, lanes * width]),
                    )
                };
                for (&tensor, &value) in arrays.iter().zip(&values) {
                    code.write(Write { effect: Effect::Store, tensor, at: place, value });
                }
                if lanes == 1 {
                    this.store(code, self, result, &values);
                }
            });
            if arrays.is_empty() {
                break;
            }
            code.barrier();
            fan_in = lanes.min(FAN_IN);
            (lanes, below) = (lanes / fan_in, arrays);
        }
        self.add_bins(code, &bins);
        grid
    }

    /// Each tensor that it counts in, with the zeros in shared memory that stand for it.
    fn shared_bins(&mut self, code: &mut Builder, stage: &Stage) -> Vec<[usize; 2]> {
        let mut bins = Vec::new();
        for (tensor, ..) in stage.writes().filter(|it| it.2 == Effect::Count) {
            if let (Machine::Gpu, Some(len @ ..=SHARED_BINS)) =
                (self.machine, self.tensors[tensor].len)
            {
                let (array, len, value) =
                    (self.shared(U32, len), code.number(len), code.constant(U32, 0));
                code.each(len, |code, at| {
                    code.write(Write { effect: Effect::Store, tensor: array, at, value });
                });
                code.barrier();
                bins.push([tensor, array]);
            }
        }
        bins
    }

    fn add_bins(&self, code: &mut Builder, bins: &[[usize; 2]]) {
        for &[tensor, array] in bins {
            let (len, none) =
                (code.number(self.tensors[tensor].len.unwrap_or(0)), code.constant(U32, 0));
            code.barrier();
            code.each(len, |code, at| {
                let value = code.push(U32, Op::Load { tensor: array, at });
                let is_any = code.compare(Comparison::Ne, value, none);
                code.write_where(&[(is_any, Write { effect: Effect::Count, tensor, at, value })]);
            });
        }
    }
}

fn rounded_up(code: &mut Builder, dividend: Id, divisor: Id) -> Id {
    let sum = code.add(dividend, divisor);
    let sum = code.scaled(1, sum, -1);
    code.div(sum, divisor)
}

impl Swept<'_> {
    /// Which of the block's results a thread works on, and which of that one's lanes it is.
    fn role(&self, code: &mut Builder, thread: Id) -> [Id; 2] {
        let [width, lanes] =
            [THREADS / self.sweep.lanes, self.sweep.lanes].map(|it| code.number(it));
        if self.sweep.is_across_results {
            [code.rem(thread, width), code.div(thread, width)]
        } else {
            [code.div(thread, lanes), code.rem(thread, lanes)]
        }
    }

    /// Whether the block's result exists, and the coordinates of one that does.
    fn result(&self, code: &mut Builder, result: Id) -> (Id, Ids) {
        let (number, count) = (code.add(self.first, result), code.product(&self.kept));
        let last = code.scaled(1, count, -1);
        let nearest = code.min(number, last);
        (code.less(number, count), code.coordinates(nearest, &self.kept))
    }

    /// The numbers of a pack's points, each with whether it counts. They all exist, so that no load waits for a test.
    fn pack(&self, code: &mut Builder, first: Id, len: Id) -> Vec<[Id; 2]> {
        let (pack, fixed) = (self.sweep.pack as i128, code.value(len).map(i128::from));
        let point = |lane: i128| match fixed {
            Some(fixed) if fixed >= pack => {
                let last = code.scaled(1, len, -pack);
                let moved = code.min(first, last);
                let number = code.scaled(1, moved, lane);
                let is_whole = fixed % pack == 0 || moved == first;
                [
                    number,
                    if is_whole { code.less(first, len) } else { code.at_least(number, first) },
                ]
            }
            _ => {
                let (number, last) = (code.scaled(1, first, lane), code.scaled(1, len, -1));
                [code.min(number, last), code.less(number, len)]
            }
        };
        (0..pack).map(point).collect()
    }

    /// How many of a thread's packs it takes in one trip, so that none is taken in vain. The order stays the same.
    fn ahead(&self, packs: Option<i64>) -> usize {
        let most = AHEAD.min(AHEAD_INSTRUCTIONS / (self.sweep.pack * self.stage.bulk()));
        let packs = packs.and_then(|it| usize::try_from(it).ok()).unwrap_or(1);
        (1..=most).rev().find(|&it| packs.is_multiple_of(it) || packs >= 8 * it).unwrap_or(1)
    }

    /// Goes through one thread's points, makes their other writes, and returns its values.
    fn accumulate(
        &self,
        code: &mut Builder,
        [result, lane]: [Id; 2],
        types: &[ElementType],
        bins: &[[usize; 2]],
    ) -> Ids {
        let ((exists, kept), [part, parts]) = (self.result(code, result), self.part);
        let (len, step) = (
            code.product(&self.reduced),
            code.scaled((self.sweep.lanes * self.sweep.pack) as i128, parts, 0),
        );
        let (packs, lanes) = (rounded_up(code, len, step), code.number(self.sweep.lanes));
        let ahead = self.ahead(code.value(packs));
        let trips = code.number(ahead);
        let trips = rounded_up(code, packs, trips);
        let own = code.join(part, lanes, lane);
        let own = code.scaled(self.sweep.pack as i128, own, 0);
        let first: Ids =
            types.iter().enumerate().map(|(place, &ty)| self.identity(code, place, ty)).collect();

        code.fold(trips, &first, |code, trip, so_far| {
            let (mut so_far, mut writes, mut points) = (Ids::from(so_far), Vec::new(), Vec::new());
            for pack in 0..ahead {
                let pack = code.scaled(ahead as i128, trip, pack as i128);
                let first = code.join(pack, step, own);
                points.extend(self.pack(code, first, len));
            }
            for run in points.chunk_by(|one, next| one[1] == next[1]) {
                let (counts, mut combined) = (run[0][1], so_far.clone());
                for &[number, _] in run {
                    let point: Ids = kept
                        .iter()
                        .copied()
                        .chain(code.coordinates(number, &self.reduced))
                        .collect();
                    let mut values = Ids::new();
                    for write in code.include(&self.stage.code, &point, &mut as_they_are) {
                        let tensor = bins
                            .iter()
                            .find(|it| it[0] == write.tensor)
                            .map_or(write.tensor, |it| it[1]);
                        match write.effect {
                            Effect::Reduce => values.push(write.value),
                            _ => {
                                writes
                                    .push((code.all([exists, counts]), Write { tensor, ..write }));
                            }
                        }
                    }
                    combined = self.combine(code, &combined, &values);
                }
                so_far = combined
                    .iter()
                    .zip(&so_far)
                    .map(|(&new, &old)| code.select(counts, new, old))
                    .collect();
            }
            code.write_where(&writes);
            so_far
        })
    }

    /// Combines, in pairs, `count` values in shared memory that lie `step` apart from `place` on.
    fn combine_from(
        &self,
        code: &mut Builder,
        lowering: &Lowering,
        arrays: &[usize],
        place: Id,
        [count, step]: [usize; 2],
    ) -> Ids {
        let load = |lane: usize| {
            let at = code.scaled(1, place, (lane * step) as i128);
            arrays
                .iter()
                .map(|&tensor| code.push(lowering.tensors[tensor].element, Op::Load { tensor, at }))
                .collect()
        };
        let mut values: Vec<Ids> = (0..count).map(load).collect();
        while values.len() > 1 {
            values = values.chunks(2).map(|pair| self.combine(code, &pair[0], &pair[1])).collect();
        }
        values.swap_remove(0)
    }

    fn store(&self, code: &mut Builder, lowering: &Lowering, result: Id, values: &[Id]) {
        let (exists, mut point) = self.result(code, result);
        point.resize(self.stage.domain.len(), code.number(0));
        let writes = code.include(&self.stage.code, &point, &mut as_they_are);
        let writes = writes.into_iter().filter(|it| it.effect == Effect::Reduce).zip(values).map(
            |(write, &value)| {
                let (at, value) = (
                    code.add(write.at, self.part[0]),
                    code.cast(value, lowering.tensors[write.tensor].element),
                );
                (exists, Write { effect: Effect::Store, at, value, ..write })
            },
        );
        let writes: Vec<_> = writes.collect();
        code.write_where(&writes);
    }

    /// What the first value, or the position after it, starts as.
    fn identity(&self, code: &mut Builder, place: usize, ty: ElementType) -> Id {
        let Range { low, high } = Range::of_type(ty);
        match (self.sweep.reducer, ty.part()) {
            (_, Some(part)) => {
                let zero = code.constant(part, 0);
                code.complex(ty, [zero, zero])
            }
            (Some(Reducer::Sum), _) => code.constant(ty, 0),
            (Some(Reducer::Max | Reducer::ArgMax), _) if ty.is_integer() && place == 0 => {
                code.constant(ty, low)
            }
            _ if ty.is_integer() => code.constant(ty, high),
            _ => {
                let nan = code.constant(F32, f32::NAN.to_bits().into());
                code.cast(nan, ty)
            }
        }
    }

    fn combine(&self, code: &mut Builder, old: &[Id], new: &[Id]) -> Ids {
        let Some(reducer) = self.sweep.reducer else { return Ids::new() };
        let op = if matches!(reducer, Reducer::Min | Reducer::ArgMin) {
            Binary::Min
        } else {
            Binary::Max
        };
        match reducer {
            Reducer::Sum => [code.binary(Binary::Add, old[0], new[0])].into_iter().collect(),
            Reducer::Min | Reducer::Max => [code.extreme(op, old[0], new[0])].into_iter().collect(),
            Reducer::ArgMin | Reducer::ArgMax => {
                let [is_better, is_worse] =
                    [[old[0], new[0]], [new[0], old[0]]].map(|[a, b]| beats(code, op, b, a));
                let (is_earlier, is_no_worse) =
                    (code.compare(Comparison::Lt, new[1], old[1]), code.not(is_worse));
                let wins_tie = code.all([is_earlier, is_no_worse]);
                let wins = code.binary(Binary::Or, is_better, wins_tie);
                (0..2).map(|place| code.select(wins, new[place], old[place])).collect()
            }
        }
    }
}

/// Whether one value is more extreme than the other. Any number beats a NaN.
fn beats(code: &mut Builder, op: Binary, one: Id, other: Id) -> Id {
    let is_beyond = code.is_beyond(op, other, one);
    if code.type_of(one).is_integer() {
        return is_beyond;
    }
    let tests =
        [code.compare(Comparison::Eq, one, one), code.compare(Comparison::Ne, other, other)];
    let beats_nan = code.all(tests);
    code.binary(Binary::Or, is_beyond, beats_nan)
}
