//! The traversal of a frozen domain in boxes.
//!
//! A block computes one box of its stage. Before that it computes, into shared memory, the box of each tile that
//! this reads. A box that would stick out of its domain is moved inwards, so every point that is computed exists.

use smallvec::SmallVec;

use super::THREADS;
use super::footprint::{Reach, footprint};
use super::grid::Grid;
use super::lowering::{Lowering, Machine, Numbers, block, indices};
use super::zones::zones;
use crate::ElementType::I64;
use crate::build::{Builder, Ids, Write};
use crate::ir::{Expand, Id, Op, Stage, Tiling};

/// An axis up to this length holds channels, which one thread takes together.
const CHANNELS: usize = 4;
/// The most instructions of a patch, before they are simplified.
const PATCH_INSTRUCTIONS: usize = 12_000;
/// The rows and columns of a box on the host, whose tiles then stay in the cache.
const HOST_BOX: [usize; 2] = [48, 2048];

/// It gets a write, with its point counted from the start of the box, and returns a condition and the write to make.
type Placing<'a> = dyn FnMut(&mut Builder, &[Id], Write) -> (Id, Write) + 'a;

/// The part of a stage that one block computes.
struct Part<'a> {
    stage: &'a Stage,
    extents: Numbers,
    size: Numbers,
    /// The points that one thread computes together.
    patch: Numbers,
    tiles: Vec<Tile<'a>>,
}

struct Tile<'a> {
    part: Part<'a>,
    footprint: SmallVec<[Reach; 6]>,
    /// The extents of its arrays, which may have some room at the end of each row.
    layout: Numbers,
    /// Each tensor that it writes, and the array that stands for it.
    arrays: Vec<(usize, usize)>,
}

impl Lowering {
    pub(super) fn tiled(
        &mut self,
        code: &mut Builder,
        stage: &Stage,
        tiling: Tiling,
    ) -> Option<Grid> {
        let tiling = if self.machine == Machine::Host {
            Tiling { rows: 1, columns: 1, ..tiling }
        } else {
            tiling
        };
        let extents = stage.extents();
        let patch = patch(stage, &extents, tiling);
        let size = self.box_size(stage, &patch, tiling);
        let part = self.part(stage, size, patch, tiling)?;

        let counts: Numbers =
            extents.iter().zip(&part.size).map(|(extent, &size)| extent.div_ceil(size)).collect();
        let (blocks, count_ids) = (counts.iter().product(), code.numbers(&counts));
        let block = code.number(blocks);
        let block = self::block(code, block);
        let boxes = code.coordinates(block, &count_ids);

        let (mut is_left, mut left) = (code.all([]), 100);
        for zone in zones(self.machine, stage, [&part.size, &part.patch], &counts) {
            let mut tests = Ids::new();
            for (&index, range) in boxes.iter().zip(&zone) {
                let [low, high] = [range.low, range.high].map(|it| code.constant(I64, it));
                tests.extend([code.at_least(index, low), code.at_least(high, index)]);
            }
            let is_inside = code.all(tests);
            let count: i128 = zone.iter().map(|it| it.high + 1 - it.low).product();
            let percent = u8::try_from(100 * count / blocks as i128).ok()?.min(left);
            let (is_here, is_outside) = (code.all([is_left, is_inside]), code.not(is_inside));
            code.when(is_here, percent, |code| {
                let boxes: Ids = boxes
                    .iter()
                    .zip(zone)
                    .map(|(&index, range)| code.within(index, range))
                    .collect();
                self.root(code, &part, &boxes);
            });
            (is_left, left) = (code.all([is_left, is_outside]), left - percent);
        }
        code.when(is_left, left, |code| self.root(code, &part, &boxes));
        Some(Grid::fixed(blocks))
    }

    /// Gives out a block's patches from the last axis to the first.
    fn box_size(&self, stage: &Stage, patch: &[usize], tiling: Tiling) -> Numbers {
        let extents = stage.extents();
        let (across, all) = match self.machine {
            Machine::Gpu => (tiling.across, THREADS),
            Machine::Host if stage.tiles.is_empty() => return extents,
            Machine::Host => (HOST_BOX[1], HOST_BOX[0] * HOST_BOX[1]),
        };
        let needed: Numbers =
            extents.iter().zip(patch).map(|(extent, &patch)| extent.div_ceil(patch)).collect();
        let (mut patches, mut left) = (needed.clone(), all);
        for (rank, axis) in (0..needed.len()).rev().filter(|&axis| needed[axis] > 1).enumerate() {
            let unused_by_others = all / needed[..axis].iter().product::<usize>();
            let wanted = if rank == 0 { across.max(unused_by_others) } else { left };
            patches[axis] = needed[axis].min(wanted).max(1);
            left /= patches[axis];
        }
        (0..extents.len()).map(|axis| (patches[axis] * patch[axis]).min(extents[axis])).collect()
    }

    fn part<'a>(
        &mut self,
        stage: &'a Stage,
        size: Numbers,
        patch: Numbers,
        tiling: Tiling,
    ) -> Option<Part<'a>> {
        let points: usize = patch.iter().product();
        if self.machine == Machine::Gpu
            && (tiling.rows, tiling.columns) != (1, 1)
            && points * stage.bulk() > PATCH_INSTRUCTIONS
        {
            return None;
        }
        let tiles = stage
            .tiles
            .iter()
            .map(|tile| self.tile(stage, &size, tile, tiling))
            .collect::<Option<_>>()?;
        Some(Part { stage, extents: stage.extents(), size, patch, tiles })
    }

    fn tile<'a>(
        &mut self,
        reader: &Stage,
        read_for: &[usize],
        stage: &'a Stage,
        tiling: Tiling,
    ) -> Option<Tile<'a>> {
        let (footprint, extents) = (footprint(reader, stage), stage.extents());
        let needed = footprint.iter().zip(&extents).map(|(reach, &extent)| {
            let steps = read_for.get(reach.axis).map_or(0, |&size| size as i128 - 1);
            let span = reach.scale.abs() * steps + reach.offsets.high - reach.offsets.low + 1;
            usize::try_from(span).map_or(extent, |span| span.min(extent))
        });
        let needed: Numbers = needed.collect();
        let patch = patch(stage, &needed, tiling);
        let size: Numbers = (0..needed.len())
            .map(|it| needed[it].next_multiple_of(patch[it]).min(extents[it]))
            .collect();

        // Threads that read down a column would otherwise all meet in one bank.
        let mut layout = size.clone();
        if let [_, .., row] = &mut layout[..]
            && row.is_multiple_of(32)
        {
            *row += tiling.columns;
        }
        let len = layout.iter().product();
        let written = stage.code.iter().filter_map(|it| {
            if let Op::Write { tensor, .. } = it.op { Some((tensor, it.ty)) } else { None }
        });
        let arrays = written.map(|(tensor, ty)| (tensor, self.shared(ty, len))).collect();
        Some(Tile { part: self.part(stage, size, patch, tiling)?, footprint, layout, arrays })
    }

    /// Computes the box with these coordinates. It leaves out the points that it has only because it was moved.
    fn root(&self, code: &mut Builder, part: &Part<'_>, boxes: &[Id]) {
        let (mut origin, mut start) = (Ids::new(), Ids::new());
        for (axis, &index) in boxes.iter().enumerate() {
            origin.push(code.scaled(part.size[axis] as i128, index, 0));
            let last = code.number(part.extents[axis] - part.size[axis]);
            let is_moved = code.ranges[origin[axis]].high > code.ranges[last].low;
            start.push(if is_moved { code.min(origin[axis], last) } else { origin[axis] });
        }
        self.compute(code, part, &start, &mut |code, local, write| {
            let mut is_own = Ids::new();
            for axis in (0..local.len()).filter(|&axis| start[axis] != origin[axis]) {
                // One test does for a whole patch, unless that can lie on both sides.
                let step = if part.extents[axis].is_multiple_of(part.patch[axis]) {
                    part.patch[axis]
                } else {
                    1
                };
                let (moved, step) = (code.sub(origin[axis], start[axis]), code.number(step));
                let [local, moved] = [local[axis], moved].map(|it| code.div(it, step));
                is_own.push(code.at_least(local, moved));
            }
            (code.all(is_own), write)
        });
    }

    /// Computes a part's tiles and then the part.
    fn compute(&self, code: &mut Builder, part: &Part<'_>, start: &[Id], place: &mut Placing<'_>) {
        let starts: Vec<_> =
            part.tiles.iter().map(|tile| self.fill(code, tile, start, &part.size)).collect();
        if !starts.is_empty() {
            code.barrier();
        }
        let mut from_tiles = |code: &mut Builder, tensor: usize, at: Id| {
            let mut tiles = part.tiles.iter().zip(&starts);
            let (tile, start, array) =
                tiles.find_map(|(tile, start)| Some((tile, start, tile.array(tensor)?)))?;
            let extents = code.numbers(&tile.part.extents);
            let point = code.coordinates(at, &extents);
            let local: Ids =
                point.iter().zip(start).map(|(&it, &start)| code.sub(it, start)).collect();
            let at = tile.position(code, &local);
            Some(code.push(self.tensors[array].element, Op::Load { tensor: array, at }))
        };

        let counts: Numbers =
            part.size.iter().zip(&part.patch).map(|(size, &patch)| size.div_ceil(patch)).collect();
        let counts = code.numbers(&counts);
        self.points(code, &counts, &mut |code, patch| {
            let mut writes = Vec::new();
            for offsets in indices(&part.patch) {
                let (mut local, mut point, mut is_own) = (Ids::new(), Ids::new(), Ids::new());
                for (axis, &index) in patch.iter().enumerate() {
                    // The last patch is moved inwards too.
                    let origin = code.scaled(part.patch[axis] as i128, index, 0);
                    let is_moved = !part.size[axis].is_multiple_of(part.patch[axis]);
                    let last = code.number(part.size[axis] - part.patch[axis]);
                    let first = if is_moved { code.min(origin, last) } else { origin };
                    local.push(code.scaled(1, first, offsets[axis] as i128));
                    point.push(code.add(start[axis], local[axis]));
                    is_own.extend(is_moved.then(|| code.at_least(local[axis], origin)));
                }
                for write in code.include(&part.stage.code, &point, &mut from_tiles) {
                    let (condition, write) = place(code, &local, write);
                    writes.push((code.all(is_own.iter().copied().chain([condition])), write));
                }
            }
            code.write_where(&writes);
        });
    }

    /// Computes a tile for the reader's box, and returns where it starts.
    fn fill(
        &self,
        code: &mut Builder,
        tile: &Tile<'_>,
        reader_start: &[Id],
        reader_size: &[usize],
    ) -> Ids {
        let mut start = Ids::new();
        for (axis, reach) in tile.footprint.iter().enumerate() {
            let (none, last) =
                (code.number(0), code.number(tile.part.extents[axis] - tile.part.size[axis]));
            let steps = reader_size.get(reach.axis).map_or(0, |&size| size as i128 - 1);
            let offset = reach.offsets.low + (reach.scale * steps).min(0);
            let first = code.scaled(
                reach.scale,
                reader_start.get(reach.axis).copied().unwrap_or(none),
                offset,
            );
            let first = code.max(first, none);
            start.push(code.min(first, last));
        }
        self.compute(code, &tile.part, &start, &mut |code, local, write| {
            let tensor = tile.array(write.tensor).expect("each has one");
            (code.all([]), Write { tensor, at: tile.position(code, local), ..write })
        });
        start
    }
}

impl Tile<'_> {
    fn array(&self, tensor: usize) -> Option<usize> {
        self.arrays.iter().find(|it| it.0 == tensor).map(|it| it.1)
    }

    fn position(&self, code: &mut Builder, local: &[Id]) -> Id {
        let layout = code.numbers(&self.layout);
        code.position(local, &layout)
    }
}

/// All channels, and of the other axes so many columns of the last and rows of the one before.
fn patch(stage: &Stage, size: &[usize], Tiling { rows, columns, .. }: Tiling) -> Numbers {
    let (mut patch, mut wanted, mut channels) =
        (Numbers::from(size), [columns, rows].into_iter(), 1);
    for (patch, extent) in patch.iter_mut().zip(stage.extents()).rev() {
        if extent > CHANNELS {
            *patch = wanted.next().unwrap_or(1).min(*patch);
        } else if channels * *patch <= CHANNELS && *patch * stage.bulk() <= PATCH_INSTRUCTIONS {
            channels *= *patch;
        } else {
            *patch = 1;
        }
    }
    patch
}
