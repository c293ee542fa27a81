//! The two ways in which a stage can compute what it used to read: where it reads it, or in a tile.

use super::draft::{Draft, Memory, Renumbering};
use crate::build::{Builder, Write, as_they_are, without_dead_code};
use crate::ir::{Effect, Id, Op, Stage, Traversal};
use crate::trace::MAX_OPERATIONS;

/// Why two kernels stay apart.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum Obstacle {
    #[error("the first reduces or counts, and the second needs more than one block")]
    Reduction,
    #[error("the first writes a view, or a part of a tensor")]
    View,
    #[error(
        "a result of the first is needed later, and the second does not read each element of it once"
    )]
    StillNeeded,
    #[error("one writes what the other reads or writes at another element")]
    Conflict,
    #[error("they are independent, and have different sizes")]
    OtherSize,
    #[error("they are independent, and run side by side")]
    Independent,
    #[error("other work must come after the first and before the second")]
    Between,
    #[error("one kernel would be too large")]
    TooLarge,
    #[error("one kernel is estimated to take {together:.1} µs, and the two {apart:.1} µs")]
    Slower { together: f64, apart: f64 },
}

/// A stage, and one after it.
pub(super) struct Pair<'a> {
    producer: &'a Stage,
    consumer: Stage,
    /// What the one writes and the other reads.
    passed: Vec<usize>,
    /// What the producer writes that must still be there afterwards.
    kept: Vec<usize>,
    /// How many points each has.
    points: [usize; 2],
}

impl<'a> Pair<'a> {
    pub(super) fn new<O: Memory>(
        draft: &Draft<O>,
        producer: &'a Stage,
        mut consumer: Stage,
        is_needed: impl Fn(usize) -> bool,
    ) -> Result<Self, Obstacle> {
        if matches!(producer.traversal, Traversal::Swept(_)) {
            return Err(Obstacle::Reduction);
        }
        let written = || producer.writes().map(|it| it.0);
        let passed: Vec<_> = written().filter(|&it| consumer.reads(it)).collect();
        let points = [producer, &consumer].map(|it| it.points(&draft.scalars));

        let mut code = Builder::default();
        let (point, extents) = (code.axes(&producer.domain), code.sizes(&producer.domain));
        let own = code.position(&point, &extents);
        let writes = code.include(&producer.code, &point, &mut as_they_are);
        let is_whole = |write: &Write| {
            code.form(write.at) == code.form(own)
                && draft.operand(write.tensor).is_some_and(|it| it.elements() == points[0])
        };
        if !writes.iter().filter(|it| passed.contains(&it.tensor)).all(is_whole) {
            return Err(Obstacle::View);
        }

        // Work on a row takes the shape of the picture that it is given.
        let is_row = consumer.domain.len() == 1
            && consumer.tiles.is_empty()
            && matches!(consumer.traversal, Traversal::Tiled(_));
        if is_row && points[0] == points[1] && producer.domain.len() > 1 {
            let mut code = Builder::default();
            let (point, extents) = (code.axes(&producer.domain), code.sizes(&producer.domain));
            let position = code.position(&point, &extents);
            code.include(&consumer.code, &[position], &mut as_they_are)
                .into_iter()
                .for_each(|it| code.write(it));
            (consumer.domain, consumer.code) = (producer.domain.clone(), code.finish());
        }
        Ok(Self {
            producer,
            consumer,
            passed,
            kept: written().filter(|&it| is_needed(it)).collect(),
            points,
        })
    }

    /// Whether a stage of the consumer reads the producer's results at more than one position.
    pub(super) fn is_read_repeatedly(&self) -> bool {
        self.consumer.family().into_iter().any(|stage| {
            let mut positions =
                stage.loads().filter(|it| self.passed.contains(&it.0)).map(|it| it.1);
            positions.next().is_some_and(|first| positions.any(|it| it != first))
        })
    }

    /// Computes the producer at each position at which it is read. If that is each of its points once, it also
    /// makes its own writes there.
    pub(super) fn inlined(&self) -> Result<Stage, Obstacle> {
        if self.passed.is_empty() && self.points[0] != self.points[1] {
            return Err(Obstacle::OtherSize);
        }
        checked(self.inlined_in(&self.consumer, true)?)
    }

    fn inlined_in(&self, stage: &Stage, is_root: bool) -> Result<Stage, Obstacle> {
        let reads = stage.loads().filter(|it| self.passed.contains(&it.0)).count();
        if reads * self.producer.code.len() > 4 * MAX_OPERATIONS {
            return Err(Obstacle::TooLarge);
        }
        let mut code = Builder::default();
        let (point, extents) = (code.axes(&stage.domain), code.sizes(&self.producer.domain));
        let (mut computed, mut is_in_loop) = (Vec::<(Id, Vec<Write>)>::new(), false);
        let mut compute = |code: &mut Builder, at: Id| {
            let is_usable = |it: &(Id, Vec<Write>)| {
                it.0 == at && it.1.iter().all(|write| code.is_visible(write.value))
            };
            let place = computed.iter().position(is_usable).unwrap_or_else(|| {
                let point = code.coordinates(at, &extents);
                is_in_loop |= code.is_in_scope();
                computed.push((at, code.include(&self.producer.code, &point, &mut as_they_are)));
                computed.len() - 1
            });
            computed[place].1.clone()
        };
        if is_root && self.passed.is_empty() {
            let own_extents = code.sizes(&stage.domain);
            let own = code.position(&point, &own_extents);
            compute(&mut code, own);
        }
        let own_writes = code.include(&stage.code, &point, &mut |code, tensor, at| {
            let writes = self.passed.contains(&tensor).then(|| compute(code, at))?;
            writes.iter().find(|it| it.tensor == tensor).map(|it| it.value)
        });

        let mut writes = Vec::new();
        if is_root && !self.kept.is_empty() {
            match &computed[..] {
                [(at, all)] if !is_in_loop && self.is_each_once(&code, *at, &point, stage) => {
                    writes.extend(all.iter().filter(|it| self.kept.contains(&it.tensor)));
                }
                _ => return Err(Obstacle::StillNeeded),
            }
        }
        // A store replaces an earlier one to the same element.
        let replaces = |new: &Write, old: &Write| {
            (new.effect, new.tensor) == (Effect::Store, old.tensor)
                && code.form(new.at) == code.form(old.at)
        };
        writes.retain(|old| !own_writes.iter().any(|new| replaces(new, old)));
        writes.into_iter().chain(own_writes).for_each(|write| code.write(write));

        let own_tiles = stage.tiles.iter().map(|tile| self.inlined_in(tile, false));
        let new_tiles =
            self.producer.tiles.iter().filter(|_| !computed.is_empty()).cloned().map(Ok);
        let tiles = own_tiles.chain(new_tiles).collect::<Result<_, _>>()?;
        Ok(tidied(Stage {
            code: code.finish(),
            tiles,
            domain: stage.domain.clone(),
            traversal: stage.traversal,
        }))
    }

    /// Whether a position goes through all of the producer's points as the stage goes through its own.
    fn is_each_once(&self, code: &Builder, at: Id, point: &[Id], stage: &Stage) -> bool {
        let mut terms = code.form(at).terms;
        terms.sort_by_key(|term| term.1.unsigned_abs());
        let next = |count: i128, &(id, factor): &(Id, i64)| {
            (point.contains(&id) && i128::from(factor).abs() == count)
                .then(|| count * (code.ranges[id].high + 1))
        };
        let covered = terms.iter().try_fold(1, next);
        let is_everywhere =
            stage.traversal == Traversal::Elementwise || covered == Some(self.points[0] as i128);
        self.points[0] == self.points[1] && covered.is_some() && is_everywhere
    }

    /// Gives each stage that reads the producer's results a tile of them.
    pub(super) fn tiled<O: Memory>(&self, draft: &mut Draft<O>) -> Result<Stage, Obstacle> {
        if self.passed.is_empty() {
            return Err(Obstacle::OtherSize);
        } else if !self.kept.is_empty() {
            return Err(Obstacle::StillNeeded);
        }
        let mut stage = self.consumer.clone();
        self.tile_in(draft, &mut stage);
        checked(stage)
    }

    fn tile_in<O: Memory>(&self, draft: &mut Draft<O>, stage: &mut Stage) {
        /// Replaces the tensors that are written, or else those that are loaded.
        struct Replacing<'a>(&'a [(usize, usize)], bool);

        impl Renumbering for Replacing<'_> {
            fn tensor(&mut self, tensor: usize, is_written: bool) -> usize {
                self.0
                    .iter()
                    .find(|it| (it.0, is_written) == (tensor, self.1))
                    .map_or(tensor, |it| it.1)
            }
        }

        stage.tiles.iter_mut().for_each(|tile| self.tile_in(draft, tile));
        let read = self.passed.iter().filter(|&&tensor| stage.loads().any(|it| it.0 == tensor));
        let read: Vec<_> =
            read.map(|&tensor| (tensor, draft.add_tile(draft.tensors[tensor]))).collect();
        if !read.is_empty() {
            let mut tile = without_stores(self.producer.clone(), |tensor| {
                read.iter().all(|it| it.0 != tensor)
            });
            Replacing(&read, true).apply(&mut tile);
            let mut tiles = std::mem::take(&mut stage.tiles);
            Replacing(&read, false).apply(stage);
            tiles.push(tile);
            stage.tiles = tiles;
        }
    }
}

pub(super) fn without_stores(mut stage: Stage, is_dropped: impl Fn(usize) -> bool) -> Stage {
    for instruction in &mut stage.code {
        if matches!(instruction.op, Op::Write { effect: Effect::Store, tensor, .. } if is_dropped(tensor))
        {
            instruction.op = Op::Constant(0);
        }
    }
    stage.code = without_dead_code(&stage.code);
    tidied(stage)
}

/// Without the tiles that it no longer reads.
fn tidied(mut stage: Stage) -> Stage {
    let tiles = std::mem::take(&mut stage.tiles);
    stage.tiles =
        tiles.into_iter().filter(|tile| stage.loads().any(|load| tile.writes_to(load.0))).collect();
    stage
}

/// Refuses a stage in which one point could see or undo the write of another, or that is too large.
fn checked(stage: Stage) -> Result<Stage, Obstacle> {
    for (place, (tensor, at, effect)) in stage.writes().enumerate() {
        let is_read_elsewhere = stage.tiles.iter().any(|tile| tile.reads(tensor))
            || stage
                .loads()
                .any(|load| load.0 == tensor && (load.1, effect) != (at, Effect::Store));
        if is_read_elsewhere || stage.writes().take(place).any(|it| it.0 == tensor) {
            return Err(Obstacle::Conflict);
        }
    }
    let size: usize = stage.family().iter().map(|it| it.code.len()).sum();
    if size > MAX_OPERATIONS { Err(Obstacle::TooLarge) } else { Ok(stage) }
}
