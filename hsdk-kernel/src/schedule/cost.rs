//! Estimates how long a frozen schedule takes on a large GPU.
//!
//! The figures were fitted to the times of some thousand kernels on an H200, and an estimate is typically off by a
//! quarter. It only ranks ways to do the same work, so other devices get the same kernels.

use super::grid::WARP;
use super::{Schedule, THREADS};
use crate::element::ElementType::F64;
use crate::ir::{Binary, Effect, Id, Instruction, Op, Rule, Unary};

const MULTIPROCESSORS: f64 = 132.0;
const CYCLES_PER_MICROSECOND: f64 = 1750.0;
/// How many warps a multiprocessor does an instruction for in each cycle. The compiler removes some.
const ISSUES: f64 = 5.3;
/// The cycles that it takes to start a block.
const BLOCK_START: f64 = 80.0;
/// A kernel's share of a graph's time if it does nothing, and what fetching each of its instructions adds.
const LAUNCH: f64 = 1.1;
const FETCH: f64 = 0.0005;
/// The microseconds for a byte that the second cache holds, one that it does not, and one that crosses the bus.
const CACHED_BYTE: f64 = 0.08e-6;
const UNCACHED_BYTE: f64 = 0.3e-6;
const REMOTE_BYTE: f64 = 30e-6;
const CACHED_BYTES: f64 = 24e6;
/// The cycles that a thread waits for global memory, shared memory and the bus.
const GLOBAL_WAIT: f64 = 400.0;
const SHARED_WAIT: f64 = 60.0;
const REMOTE_WAIT: f64 = 3000.0;
/// How many trips of a loop wait together.
const TRIPS_AT_ONCE: f64 = 4.0;
/// How many trips a loop is taken to make if its bounds are arguments.
const UNKNOWN_TRIPS: f64 = 16.0;
/// How far apart neighbouring threads are taken to be in what depends on data.
const SCATTERED: f64 = 4.0;

/// What one block does on average.
#[derive(Default)]
struct Work {
    /// Instructions and passes through the first cache, each for one warp.
    issues: f64,
    passes: f64,
    /// The cycles that one thread would take alone.
    latency: f64,
    /// The instructions that it has, whether it runs them or not.
    size: f64,
    /// By tensor.
    bytes: Vec<f64>,
}

/// How often a scope runs in a block: for warps, and one after another in a thread.
#[derive(Clone, Copy)]
struct Scope {
    warps: f64,
    turns: f64,
    /// How often a thread has yet to wait for its loads.
    waits: f64,
}

#[expect(clippy::cast_precision_loss, reason = "it is an estimate")]
impl Schedule {
    /// In microseconds.
    pub(crate) fn time(&self) -> f64 {
        let (work, blocks) = (self.work(), self.grid.blocks(&[], THREADS) as f64);
        let most_each = (blocks / MULTIPROCESSORS).ceil();
        let per_block = (BLOCK_START + work.issues / ISSUES).hypot(work.passes);
        let computing = most_each * per_block / CYCLES_PER_MICROSECOND;

        let (mut near, mut remote) = (0.0, 0.0);
        for (tensor, bytes) in self.tensors[..self.operands].iter().zip(&work.bytes) {
            if tensor.is_remote {
                remote += bytes * blocks;
            } else {
                near +=
                    (bytes * blocks).min((tensor.len.unwrap_or(0) * tensor.element.size()) as f64);
            }
        }
        let cached = near.min(CACHED_BYTES);
        let moving = cached * CACHED_BYTE + (near - cached) * UNCACHED_BYTE + remote * REMOTE_BYTE;

        let shared =
            self.tensors[self.operands..].iter().map(|it| it.len.unwrap_or(0) * it.element.size());
        let at_once = (2048 / self.grid.threads(&[], THREADS))
            .min((200 << 10) / shared.sum::<usize>().max(1));
        let waiting = (most_each / at_once as f64).max(1.0) * work.latency / CYCLES_PER_MICROSECOND;
        // The three overlap, but never fully.
        LAUNCH + FETCH * work.size + computing.hypot(moving).hypot(waiting)
    }

    fn work(&self) -> Work {
        let threads = self.grid.threads(&[], THREADS) as f64;
        let all_warps = threads / WARP as f64;
        let mut work = Work { bytes: vec![0.0; self.tensors.len()], ..Work::default() };
        let mut open = vec![Scope { warps: all_warps, turns: 1.0, waits: 1.0 }];
        let slopes = self.slopes();
        for (id, &instruction) in self.code.iter().enumerate() {
            let scope = open.last_mut().expect("scopes are balanced");
            let Scope { warps, turns, .. } = *scope;
            let inner = |warps, turns| Scope { warps, turns, waits: turns };
            let is_follower = self.packs[id].is_some_and(|pack| pack.leader != id);
            let weight = if is_follower {
                f64::from(instruction.ty.size() < 4)
            } else {
                self.weight(instruction)
            };
            work.issues += warps * weight;
            work.latency += turns * weight;
            work.size += f64::from(weight > 0.0);
            match instruction.op {
                Op::Each(count) => {
                    let count = self.ranges[count].high as f64;
                    open.push(inner(
                        warps / all_warps * (count / WARP as f64).ceil(),
                        turns * (count / threads).ceil(),
                    ));
                }
                Op::Loop(trips) => {
                    let most = self.ranges[trips].high;
                    let trips = if most < i32::MAX.into() { most as f64 } else { UNKNOWN_TRIPS };
                    let waits = turns * (trips / TRIPS_AT_ONCE).ceil();
                    open.push(Scope { warps: warps * trips, turns: turns * trips, waits });
                }
                Op::If { percent, .. } => {
                    let share = f64::from(percent) / 100.0;
                    // A slow path holds the kernel up by more than its share.
                    open.push(inner(warps * share, turns * share.sqrt()));
                }
                Op::End => drop(open.pop()),
                Op::Load { tensor, at } | Op::Write { tensor, at, .. } if !is_follower => {
                    let (size, is_shared) = (instruction.ty.size() as f64, tensor >= self.operands);
                    let width = size * self.packs[id].map_or(1.0, |pack| pack.width as f64);
                    // The bytes from one thread's access to the next one's.
                    let pitch = (slopes[at] * size).max(if slopes[at] > 0.0 { width } else { 0.0 });
                    let (is_load, sectors) =
                        (matches!(instruction.op, Op::Load { .. }), pitch.clamp(1.0, 32.0));
                    work.bytes[tensor] += warps * sectors * 32.0;
                    work.passes += warps
                        * match (is_shared, is_load) {
                            (true, _) => 1.2 * bank_conflicts(pitch / 4.0, width / 4.0),
                            (false, true) => 0.7 * (pitch / 4.0).clamp(1.0, 32.0),
                            (false, false) => 0.9 * sectors,
                        };
                    if is_load {
                        let far =
                            if self.tensors[tensor].is_remote { REMOTE_WAIT } else { GLOBAL_WAIT };
                        work.latency += std::mem::take(&mut scope.waits)
                            * if is_shared { SHARED_WAIT } else { far };
                    }
                }
                _ => {}
            }
        }
        work
    }

    /// By instruction, about how much it differs between neighbouring threads.
    fn slopes(&self) -> Vec<f64> {
        let mut slopes: Vec<f64> = Vec::with_capacity(self.code.len());
        let constant = |id: Id| self.ranges[id].value().map(|it| it.abs() as f64);
        for instruction in &self.code {
            let steepest =
                instruction.op.operands().iter().map(|&it| slopes[it]).fold(0.0, f64::max);
            slopes.push(match instruction.op {
                Op::Each(_) => 1.0,
                Op::Load { .. } if steepest > 0.0 => SCATTERED,
                Op::Binary(Binary::Mul, a, b) => match constant(b) {
                    // A position that depends on data stays in nearby rows.
                    Some(factor) if slopes[a] >= SCATTERED && factor > 16.0 => 2.0 * slopes[a],
                    Some(factor) => slopes[a] * factor,
                    None => (2.0 * steepest).min(SCATTERED),
                },
                Op::Binary(Binary::Div, a, b) => {
                    Some(slopes[a] / constant(b).unwrap_or(1.0).max(1.0))
                        .filter(|&it| it > 0.1)
                        .unwrap_or(0.0)
                }
                _ => steepest,
            });
        }
        slopes
    }

    /// In the time of simple instructions.
    fn weight(&self, Instruction { ty, op }: Instruction) -> f64 {
        let is_constant = |id: Id| matches!(self.code[id].op, Op::Constant(_));
        let weight = match op {
            Op::Constant(_)
            | Op::Scalar(_)
            | Op::Within { .. }
            | Op::End
            | Op::Carry(_)
            | Op::Next { .. }
            | Op::Complex { .. }
            | Op::Re(_)
            | Op::Im(_)
            | Op::Unary(Unary::Neg | Unary::Abs, _) => 0.0,
            Op::Binary(Binary::Add, _, b) if is_constant(b) => 0.1,
            Op::Cast(a) if ty.is_integer() && self.code[a].ty.is_integer() => 0.3,
            Op::Cast(_) if ty.is_integer() => 2.0,
            Op::Binary(Binary::Div | Binary::Rem, _, b) if is_constant(b) => 2.5,
            Op::Binary(Binary::Div, ..) | Op::Unary(Unary::Sqrt, _) if !ty.is_integer() => 10.0,
            Op::Binary(Binary::Pow, ..) => 110.0,
            Op::Binary(Binary::Div | Binary::Rem | Binary::Atan2 | Binary::Hypot, ..) => 30.0,
            Op::Unary(
                Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::RoundTiesEven | Unary::Round,
                _,
            )
            | Op::Bound { rule: Rule::Clamp, .. }
            | Op::Load { .. } => 2.0,
            Op::Unary(op, _) if op != Unary::Not => 28.0,
            Op::Bound { .. } | Op::Write { effect: Effect::Count, .. } => 12.0,
            Op::Write { .. } | Op::Each(_) | Op::If { .. } | Op::Barrier => 3.0,
            _ => 1.0,
        };
        if ty == F64 { 2.0 * weight } else { weight }
    }
}

/// How many passes a warp needs in shared memory, if each thread takes so many words, and the next one's lie so far on.
fn bank_conflicts(pitch: f64, width: f64) -> f64 {
    let divisors = [32.0, 16.0, 8.0, 4.0, 2.0].into_iter();
    divisors.filter(|it| pitch > 0.0 && pitch % it == 0.0).fold(width.max(1.0), f64::max)
}
