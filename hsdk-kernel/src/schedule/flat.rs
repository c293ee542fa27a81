//! The traversal of a domain whose extents are arguments.

use super::grid::Grid;
use super::lowering::{Lowering, Machine};
use crate::build::{Builder, Ids, as_they_are};
use crate::element::ElementType::I32;
use crate::ir::{BOOLEAN, Expand, Id, Op, Size, Stage, Traversal};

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
        let first_pack = code.mul(block, threads);
        let end_pack = code.add(first_pack, threads);
        let first_single = if pack == 1 {
            first_pack
        } else {
            self.whole_packs(code, stage, len, pack, [first_pack, end_pack])
        };
        let end = code.scaled(pack as i128, end_pack, 0);
        let end = code.min(end, len);
        let singles = code.sub(end, first_single);
        let singles = counted(code, singles);
        code.each(singles, |code, single| {
            let position = code.add(first_single, single);
            let point = code.coordinates(position, &extents);
            compute(code, &point);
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

    /// Computes those of the block's packs that are whole and aligned. Returns its first element after them.
    fn whole_packs(
        &mut self,
        code: &mut Builder,
        stage: &Stage,
        len: Id,
        pack: usize,
        [first, end]: [Id; 2],
    ) -> Id {
        self.tensors.iter_mut().for_each(|it| it.is_aligned = true);
        let (is_aligned, size, none) =
            (code.push(BOOLEAN, Op::Aligned), code.number(pack), code.number(0));
        let whole = code.div(len, size);
        let whole = code.select(is_aligned, whole, none);
        let end = code.min(end, whole);
        let count = code.sub(end, first);
        let count = counted(code, count);
        code.each(count, |code, number| {
            let number = code.add(first, number);
            let points = (0..pack).map(|lane| {
                [code.scaled(pack as i128, number, lane as i128)].into_iter().collect()
            });
            let points: Vec<Ids> = points.collect();
            compute_together(code, stage, &points);
        });
        let rest = code.max(first, whole);
        code.mul(rest, size)
    }
}

/// A number of a block's elements, or zero if that came out negative.
fn counted(code: &mut Builder, difference: Id) -> Id {
    let none = code.number(0);
    let count = code.max(difference, none);
    code.cast(count, I32)
}

/// All loads come before all writes, so that they overlap.
fn compute_together(code: &mut Builder, stage: &Stage, points: &[Ids]) {
    let writes: Vec<_> = points
        .iter()
        .flat_map(|point| code.include(&stage.code, point, &mut as_they_are))
        .collect();
    writes.into_iter().for_each(|write| code.write(write));
}
