//! The traversal of a domain whose extents are arguments.

use super::grid::Grid;
use super::lowering::{Lowering, Machine};
use crate::build::{Builder, Ids, as_they_are};
use crate::element::ElementType::{I32, I64};
use crate::ir::{Expand, Id, Op, Size, Stage, Traversal};

/// A longer stage is not bound by memory, and is unrolled less.
const UNROLLED_INSTRUCTIONS: usize = 2048;

impl Lowering {
    pub(super) fn flat(&mut self, code: &mut Builder, stage: &Stage) -> Grid {
        let (sizes, channels) = match &stage.domain[..] {
            [sizes @ .., Size::Fixed(channels)] => (sizes, Some(*channels)),
            sizes => (sizes, None),
        };
        let extents = code.sizes(sizes);
        let mut compute = |code: &mut Builder, point: &[Id]| {
            let points = (0..channels.unwrap_or(1))
                .map(|it| point.iter().copied().chain([code.number(it)]).collect());
            let points: Vec<Ids> = points.collect();
            compute_together(code, stage, &points);
        };
        if self.machine == Machine::Host {
            self.points(code, &extents, &mut compute);
            return Grid::fixed(1);
        }

        let (len, pack) = (code.product(&extents), self.pack(stage));
        let [block, threads] = [Op::Block, Op::Threads].map(|op| code.push(I32, op));
        // The first threads take a whole pack each, and the others one element of the rest. A small kernel spends much of its
        // time on fetching instructions, so few come before either load, and the shorter way comes first.
        let whole = if pack == 1 { code.number(0) } else { self.whole_packs(code) };
        code.each(threads, |code, thread| {
            let thread = code.join(block, threads, thread);
            let has_pack = code.less(thread, whole);
            let has_none = code.not(has_pack);
            code.when(has_none, 100, |code| {
                let skipped = code.scaled(pack as i128 - 1, whole, 0);
                let position = code.add(thread, skipped);
                let has_single = code.less(position, len);
                code.when(has_single, 100, |code| {
                    let point = code.coordinates(position, &extents);
                    compute(code, &point);
                });
            });
            code.when(has_pack, 100, |code| {
                let points = (0..pack).map(|lane| {
                    [code.scaled(pack as i128, thread, lane as i128)].into_iter().collect()
                });
                let points: Vec<Ids> = points.collect();
                compute_together(code, stage, &points);
            });
        });
        Grid::by_thread(sizes, pack)
    }

    /// How many elements a thread takes, so that its widest accesses have 16 bytes.
    fn pack(&self, stage: &Stage) -> usize {
        let widest = self.tensors.iter().map(|it| it.element.size()).max().unwrap_or(1);
        let affordable = (UNROLLED_INSTRUCTIONS / stage.code.len().max(1)).max(1);
        if stage.traversal == Traversal::Elementwise {
            (16 / widest).min(1 << affordable.ilog2())
        } else {
            1
        }
    }

    /// There are none unless all operands are aligned.
    fn whole_packs(&mut self, code: &mut Builder) -> Id {
        self.tensors.iter_mut().for_each(|it| it.is_aligned = true);
        code.push(I64, Op::Packs)
    }
}

/// All loads come before all writes, so that they overlap.
fn compute_together(code: &mut Builder, stage: &Stage, points: &[Ids]) {
    let writes: Vec<_> = points
        .iter()
        .flat_map(|point| code.include(&stage.code, point, &mut as_they_are))
        .collect();
    writes.into_iter().for_each(|write| code.write(write));
}
