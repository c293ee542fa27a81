//! Decides which calls of a sequence become one kernel.
//!
//! Elementwise calls of one length always do, and their kernel still serves any length. All other work is frozen,
//! and joins an earlier kernel if that is estimated to be faster. Last, work for a single block is appended to the
//! kernel before it.

use super::draft::{Draft, Memory};
use super::substitute::{Obstacle, Pair, without_stores};
use super::tilings::{Tilings, Tuned};
use crate::element::ElementType::U32;
use crate::ir::{Call, Effect, Stage};
use crate::schedule::{Machine, Schedule};

/// A kernel with more arguments than this spends its time on them.
const ARGUMENTS: usize = 128;
/// How many kernels a call looks back for one that it reads from.
const LOOK_BACK: usize = 4;
/// An estimate must be this share of that for two kernels, or less.
const MARGIN: f64 = 0.92;
/// What computes a value at several reads costs more again with each stage that joins it, so a tile is preferred by this factor.
const RECOMPUTING: f64 = 1.3;
/// Each block must wait for its writes before it can be counted as finished, which only a grid that runs at once hides.
const BLOCKS_BEFORE_TAIL: usize = 1024;

/// One kernel.
#[derive(Clone, Debug)]
pub struct Fused<O> {
    /// It does the work of all its parts.
    pub call: Call<O>,
    /// The places of the calls that it stands for, in order.
    pub parts: Vec<usize>,
    /// Why it is not one with the kernel before it.
    pub obstacle: Option<Obstacle>,
}

/// Fuses the sequences of one region.
#[derive(Default)]
pub struct Fuser {
    tilings: Tilings,
    /// Whether calls that have no operand in common stay two kernels, since those can run side by side.
    pub keeps_branches_apart: bool,
}

impl Fuser {
    /// One whose estimates are random numbers, and so fuses what it can in any way. That serves to test it.
    pub fn at_random(seed: u64) -> Self {
        Self { tilings: Tilings::at_random(seed), keeps_branches_apart: false }
    }

    /// The same call for just these extents and integers, unless it is elementwise.
    pub fn freeze<O: Memory>(&mut self, call: &Call<O>) -> Call<O> {
        if call.program.is_elementwise() { call.clone() } else { self.frozen(call).0 }
    }

    fn frozen<O: Memory>(&mut self, call: &Call<O>) -> (Call<O>, Tuned) {
        let mut draft = Draft::new(true);
        let stages = draft.add(call);
        self.tuned(&draft, stages).expect("it fits as it was")
    }

    fn tuned<O: Memory>(
        &mut self,
        draft: &Draft<O>,
        stages: Vec<Stage>,
    ) -> Option<(Call<O>, Tuned)> {
        let call = draft.call(stages, None);
        let tuned = self.tilings.tune(&call.program)?;
        Some((Call { program: tuned.program.clone(), ..call }, tuned))
    }

    /// Kernels that do the work of the calls, in the order in which they must run.
    ///
    /// `is_needed` tells the operands whose contents matter after the last call. The others are written only where a later
    /// kernel reads them. `counter` gives a new `u32` of zero, which no other work may touch.
    pub fn fuse<O: Memory>(
        &mut self,
        calls: &[Call<O>],
        is_needed: impl Fn(&O) -> bool,
        counter: impl FnMut() -> O,
    ) -> Vec<Fused<O>> {
        let mut kernels: Vec<Fused<O>> = Vec::new();
        for (place, call) in calls.iter().enumerate() {
            let mut last = Fused { call: self.freeze(call), parts: vec![place], obstacle: None };
            // The kernels that it has been moved ahead of.
            let mut passed: Vec<Fused<O>> = Vec::new();
            loop {
                let later = || passed.iter().map(|it| &it.call).chain(&calls[place + 1..]);
                let Some(more) = self.join_one(&mut kernels, &mut last, &later, &is_needed) else {
                    break;
                };
                passed.splice(..0, more);
            }
            kernels.push(last);
            kernels.extend(passed);
        }
        for place in 0..kernels.len() {
            let is_needed =
                |it: &O| is_read(kernels[place + 1..].iter().map(|it| &it.call), it, &is_needed);
            if let Some(call) = self.without_unread(&kernels[place].call, is_needed) {
                kernels[place].call = call;
            }
        }
        self.with_tails(kernels, counter)
    }

    /// Joins an earlier kernel and `last`, if one can and should. It takes that kernel out, and also the ones after it
    /// if they have to follow `last`, which it then returns.
    fn join_one<'a, O: Memory + 'a, Later: Iterator<Item = &'a Call<O>>>(
        &mut self,
        kernels: &mut Vec<Fused<O>>,
        last: &mut Fused<O>,
        later: &impl Fn() -> Later,
        is_needed: &impl Fn(&O) -> bool,
    ) -> Option<Vec<Fused<O>>> {
        let commutes = |one: &Call<O>, other: &Call<O>| {
            !feeds(one, other)
                && !feeds(other, one)
                && !one.outputs.iter().any(|it| other.outputs.contains(it))
        };
        // What keeps it from a kernel that it reads says more than what keeps it from a neighbour.
        let mut obstacles = [None; 2];
        for place in (0..kernels.len()).rev().take(LOOK_BACK) {
            let (earlier, between) = (&kernels[place].call, &kernels[place + 1..]);
            let is_source = feeds(earlier, &last.call);
            if !is_source && !between.is_empty() {
                continue;
            }
            if self.keeps_branches_apart
                && !earlier.operands().any(|it| last.call.operands().any(|own| own == it))
            {
                obstacles[1] = Some(Obstacle::Independent);
                continue;
            }
            let can_pass = |call| between.iter().all(|it| commutes(call, &it.call));
            let passed = if can_pass(earlier) { &[] } else { between };
            let is_needed = |operand: &O| {
                let after = |it: &O| is_read(later(), it, is_needed);
                is_read(passed.iter().map(|it| &it.call), operand, &after)
            };
            let joined = if passed.is_empty() || can_pass(&last.call) {
                self.joined(earlier, &last.call, &is_needed)
            } else {
                Err(Obstacle::Between)
            };
            match joined {
                Ok(call) => {
                    let passed = kernels.split_off(kernels.len() - passed.len());
                    last.call = call;
                    last.parts.extend(kernels.remove(place).parts);
                    last.parts.sort_unstable();
                    return Some(passed);
                }
                Err(obstacle) => _ = obstacles[usize::from(!is_source)].get_or_insert(obstacle),
            }
        }
        last.obstacle = obstacles[0].or(obstacles[1]);
        None
    }

    fn joined<O: Memory>(
        &mut self,
        first: &Call<O>,
        second: &Call<O>,
        is_needed: &dyn Fn(&O) -> bool,
    ) -> Result<Call<O>, Obstacle> {
        let is_elementwise = first.program.is_elementwise() && second.program.is_elementwise();
        if is_elementwise && first.points() != second.points() {
            return Err(Obstacle::OtherSize);
        }
        let mut draft = Draft::new(!is_elementwise);
        let (producer, consumer) = (draft.add(first).remove(0), draft.add(second).remove(0));
        let pair =
            Pair::new(&draft, &producer, consumer, |it| draft.operand(it).is_some_and(is_needed))?;
        let is_small = |call: &Call<O>| call.operands().count() + call.scalars.len() <= ARGUMENTS;
        let inlined = pair.inlined();
        if is_elementwise {
            return Some(draft.call(vec![inlined?], None))
                .filter(is_small)
                .ok_or(Obstacle::TooLarge);
        }

        let (obstacle, tiled) = (inlined.as_ref().err().copied(), pair.tiled(&mut draft));
        let factors = [if pair.is_read_repeatedly() { RECOMPUTING } else { 1.0 }, 1.0];
        let ways = [inlined, tiled].into_iter().zip(factors);
        let ways = ways
            .filter_map(|(stage, factor)| Some((self.tuned(&draft, vec![stage.ok()?])?, factor)));
        let ways: Vec<_> = ways.filter(|((call, _), _)| is_small(call)).collect();
        let together = ways.iter().map(|((_, tuned), _)| tuned.time).reduce(f64::min);
        let together = together.ok_or(obstacle.unwrap_or(Obstacle::TooLarge))?;
        let apart = self.frozen(first).1.time + self.frozen(second).1.time;
        let faster = ways.into_iter().filter(|((_, tuned), _)| tuned.time <= MARGIN * apart);
        let ranked = faster.map(|((call, tuned), factor)| (call, tuned.time * factor));
        let best = ranked.min_by(|one, other| one.1.total_cmp(&other.1));
        best.map(|it| it.0).ok_or(Obstacle::Slower { together, apart })
    }

    /// `None` if all of its stores are needed, or none of its writes.
    fn without_unread<O: Memory>(
        &mut self,
        call: &Call<O>,
        is_needed: impl Fn(&O) -> bool,
    ) -> Option<Call<O>> {
        if call.outputs.iter().all(&is_needed) {
            return None;
        }
        let mut draft = Draft::new(!call.program.is_elementwise());
        let stage = draft.add(call).remove(0);
        let is_unread = |tensor| !draft.operand(tensor).is_some_and(&is_needed);
        if stage.writes().all(|(tensor, _, effect)| effect == Effect::Store && is_unread(tensor)) {
            return None;
        }
        let stages = vec![without_stores(stage, is_unread)];
        if call.program.is_elementwise() {
            Some(draft.call(stages, None))
        } else {
            Some(self.tuned(&draft, stages)?.0)
        }
    }

    /// Elementwise kernels alone stay as they are, and so still serve any length.
    fn with_tails<O: Memory>(
        &mut self,
        kernels: Vec<Fused<O>>,
        mut counter: impl FnMut() -> O,
    ) -> Vec<Fused<O>> {
        let mut all: Vec<Fused<O>> = Vec::new();
        for kernel in kernels {
            let head = all.last_mut().filter(|it| {
                !(it.call.program.is_elementwise() && kernel.call.program.is_elementwise())
                    && (!self.keeps_branches_apart || feeds(&it.call, &kernel.call))
            });
            match head.and_then(|head| {
                Some((self.with_tail(&head.call, &kernel.call, &mut counter)?, head))
            }) {
                Some((call, head)) => {
                    head.call = call;
                    head.parts.extend(kernel.parts);
                    head.parts.sort_unstable();
                }
                None => all.push(kernel),
            }
        }
        all
    }

    fn with_tail<O: Memory>(
        &mut self,
        head: &Call<O>,
        tail: &Call<O>,
        counter: impl FnOnce() -> O,
    ) -> Option<Call<O>> {
        let (tail, _) = Some(self.frozen(tail)).filter(|it| it.1.blocks == 1)?;
        let mut draft = Draft::new(true);
        let (mut stages, counter) = if let [_] = head.program.stages[..] {
            let (head, Tuned { blocks, .. }) =
                Some(self.frozen(head)).filter(|it| it.1.blocks <= BLOCKS_BEFORE_TAIL)?;
            (draft.add(&head), (blocks > 1).then(counter))
        } else {
            (draft.add(head), head.counter().cloned())
        };
        stages.extend(draft.add(&tail));
        let counter = counter.map(|it| draft.add_operand(&it, U32));
        let call = draft.call(stages, counter);
        let size: usize = call.program.stages.iter().map(|it| it.code.len()).sum();
        let is_small = call.operands().count() + call.scalars.len() <= ARGUMENTS
            && size <= crate::trace::MAX_OPERATIONS;
        (is_small && Schedule::lower(&call.program, &call.program.stages, Machine::Gpu).is_some())
            .then_some(call)
    }
}

fn feeds<O: Memory>(one: &Call<O>, other: &Call<O>) -> bool {
    one.outputs.iter().any(|it| other.inputs.contains(it))
}

/// Whether the first of some calls to name an operand reads it, or if none does, whether it is needed after them.
fn is_read<'a, O: Memory + 'a>(
    mut calls: impl Iterator<Item = &'a Call<O>>,
    operand: &O,
    is_needed: &impl Fn(&O) -> bool,
) -> bool {
    let first = calls.find(|call| call.operands().any(|it| it == operand));
    first.map_or_else(|| is_needed(operand), |call| call.inputs.contains(operand))
}
