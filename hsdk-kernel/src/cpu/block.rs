//! Runs a schedule's code for one block. The points of an `Each` are the lanes of its columns.

use std::ops::Range;

use bytemuck::{bytes_of, cast_slice_mut};

use super::columns::{Columns, LANES};
use super::memory::{Access, Positions};
use super::ramp::Ramp;
use super::splat;
use super::step::Step;
use crate::element::ElementType::{I32, I64};
use crate::element::Scalar;
use crate::ir::{BOOLEAN, Effect, Id, Instruction, Op};
use crate::schedule::THREADS;

/// So many points at each end of a long row go alone, so that no border rule breaks the ramps of the rest.
const EDGE: usize = 16;

/// What is known of an instruction's value at present.
#[derive(Clone, Copy, Default)]
pub(super) struct Value {
    ramp: Option<Ramp>,
    /// Whether all lanes have the same.
    is_uniform: bool,
    /// For how many lanes its column has it.
    written: usize,
}

pub(super) struct Block<'a> {
    pub(super) code: &'a [Instruction],
    pub(super) ends: &'a [Id],
    pub(super) columns: &'a mut Columns,
    pub(super) values: &'a mut [Value],
    /// Each is initialised, and nothing else touches it while the block runs, unless both only read it.
    pub(super) tensors: &'a [*mut [u8]],
    pub(super) has_borders: bool,
    pub(super) packs: usize,
    pub(super) number: usize,
}

/// The lanes that some code runs for.
#[derive(Clone, Copy)]
struct Lanes {
    count: usize,
    /// The `If` whose column says which of them are active, unless all are.
    mask: Option<Id>,
}

impl Block<'_> {
    /// Sets the constants and scalars, which come first, and returns their number.
    pub(super) fn set_leaves(&mut self, scalars: &[Scalar]) -> usize {
        for (id, instruction) in self.code.iter().enumerate() {
            match instruction.op {
                Op::Constant(bits) => self.set(id, bytes_of(&bits)),
                Op::Scalar(scalar) => self.set(id, scalars[scalar].bytes()),
                _ => return id,
            }
        }
        self.code.len()
    }

    pub(super) fn run(&mut self, first: Id) {
        self.run_range(first..self.code.len(), Lanes { count: 1, mask: None });
    }

    /// Gives all lanes the value that these bytes begin with.
    fn set(&mut self, id: Id, bytes: &[u8]) {
        let size = self.code[id].ty.size();
        self.columns.write(id, |_, column| column[..size].copy_from_slice(&bytes[..size]));
        self.note_written(id, 1, true);
    }

    fn set_ramp(&mut self, id: Id, ramp: Ramp) {
        self.values[id] = Value { ramp: Some(ramp), is_uniform: ramp.step == 0, written: 0 };
    }

    fn set_number(&mut self, id: Id, number: usize) {
        self.set_ramp(id, Ramp::constant(number.cast_signed() as i64));
    }

    fn note_written(&mut self, id: Id, written: usize, is_uniform: bool) {
        let first = match self.code[id].ty {
            _ if !is_uniform => None,
            BOOLEAN => Some(self.columns.get::<u8>(id)[0].into()),
            I32 => Some(self.columns.get::<i32>(id)[0].into()),
            I64 => Some(self.columns.get::<i64>(id)[0]),
            _ => None,
        };
        self.values[id] = Value { ramp: first.map(Ramp::constant), is_uniform, written };
    }

    /// Makes its column hold the value for so many lanes.
    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "a ramp stays within its type"
    )]
    fn spread(&mut self, id: Id, lanes: usize) {
        let (Value { ramp, written, .. }, ty) = (self.values[id], self.code[id].ty);
        if written >= lanes {
            return;
        }
        self.values[id].written = lanes;
        self.columns.write(id, |_, column| {
            let column = &mut column[..lanes * ty.size()];
            match (ramp, ty) {
                (Some(ramp), BOOLEAN) => column.fill(ramp.first as u8),
                (Some(Ramp { first, step }), I32) => {
                    let lanes = cast_slice_mut::<_, i32>(column).iter_mut().zip(0_i32..);
                    lanes.for_each(|(it, lane)| {
                        *it = (first as i32).wrapping_add((step as i32).wrapping_mul(lane));
                    });
                }
                (Some(ramp), _) => cast_slice_mut(column)
                    .iter_mut()
                    .zip(0..)
                    .for_each(|(it, lane)| *it = ramp.at(lane)),
                (None, _) => {
                    let mut first = [0; 16];
                    first[..ty.size()].copy_from_slice(&column[..ty.size()]);
                    splat(&first[..ty.size()], column);
                }
            }
        });
    }

    /// A count, which is the same in all lanes.
    fn count(&mut self, id: Id) -> usize {
        self.spread(id, 1);
        let count = if self.code[id].ty == I32 {
            self.columns.get::<i32>(id)[0].into()
        } else {
            self.columns.get::<i64>(id)[0]
        };
        count.try_into().unwrap_or(0)
    }

    fn copy(&mut self, from: Id, to: Id, lanes: usize) {
        self.spread(from, lanes);
        let bytes = lanes * self.code[from].ty.size();
        self.columns.write(to, |columns, column| {
            column[..bytes].copy_from_slice(&columns.get(from)[..bytes]);
        });
        self.note_written(to, lanes, false);
    }

    fn run_range(&mut self, Range { start: mut id, end }: Range<Id>, lanes: Lanes) {
        while id < end {
            let (instruction, body) = (self.code[id], id + 1..self.ends[id]);
            match instruction.op {
                Op::Each(count) => self.each(id, count, &body),
                Op::Loop(trips) => self.repeat(id, trips, body, lanes),
                Op::If { condition, .. } => self.branch(id, condition, body, lanes),
                Op::Next { value, .. } => self.copy(value, id, lanes.count),
                Op::Load { tensor, at } => self.load(id, tensor, at, lanes),
                Op::Write { effect, tensor, at, value } => {
                    self.write(effect, tensor, at, value, lanes);
                }
                Op::Block => self.set_number(id, self.number),
                Op::Threads => self.set_number(id, THREADS),
                Op::Packs => self.set_number(id, self.packs),
                Op::IsLast { blocks, .. } => {
                    let is_last = self.number + 1 == self.count(blocks);
                    self.set_number(id, is_last.into());
                }
                Op::Barrier => {}
                _ => self.compute(id, instruction, lanes.count),
            }
            id = self.ends[id] + 1;
        }
    }

    fn compute(&mut self, id: Id, instruction: Instruction, lanes: usize) {
        if let Some(ramp) = Ramp::of(instruction, lanes, |it| self.values[it].ramp) {
            return self.set_ramp(id, ramp);
        }
        let operands = instruction.op.operands();
        let is_uniform = operands.iter().all(|&it| self.values[it].is_uniform);
        let (code, lanes) = (self.code, if is_uniform { 1 } else { lanes });
        operands.into_iter().for_each(|it| self.spread(it, lanes));
        self.columns.write(id, |columns, column| {
            Step { code, columns, out: &mut column[..lanes * instruction.ty.size()] }
                .compute(instruction);
        });
        self.note_written(id, lanes, is_uniform);
    }

    fn each(&mut self, id: Id, count: Id, body: &Range<Id>) {
        let count = self.count(count);
        let edge = if self.has_borders && count >= 8 * EDGE { EDGE } else { 0 };
        for part in [0..edge, edge..count - edge, count - edge..count] {
            for first in part.clone().step_by(LANES) {
                self.set_ramp(id, Ramp { first: first.cast_signed() as i64, step: 1 });
                self.run_range(
                    body.clone(),
                    Lanes { count: LANES.min(part.end - first), mask: None },
                );
            }
        }
    }

    fn repeat(&mut self, id: Id, trips: Id, mut body: Range<Id>, lanes: Lanes) {
        while let Op::Carry(first) = self.code[body.start].op {
            self.copy(first, body.start, lanes.count);
            body.start += 1;
        }
        for trip in 0..self.count(trips) {
            self.set_number(id, trip);
            self.run_range(body.clone(), lanes);
            for next in body.clone().rev() {
                let Op::Next { carry, .. } = self.code[next].op else { break };
                self.copy(next, carry, lanes.count);
            }
        }
    }

    fn branch(&mut self, id: Id, condition: Id, body: Range<Id>, lanes: Lanes) {
        self.copy(condition, id, lanes.count);
        if let Some(outer) = lanes.mask {
            self.columns.write(id, |columns, own| {
                own.iter_mut().zip(columns.get::<u8>(outer)).for_each(|(own, outer)| *own &= outer);
            });
        }
        let mask = &self.columns.get::<u8>(id)[..lanes.count];
        if mask.contains(&1) {
            self.run_range(body, Lanes { mask: mask.contains(&0).then_some(id), ..lanes });
        }
    }

    fn positions(columns: &Columns, at: Id, ramp: Option<Ramp>, is_narrow: bool) -> Positions<'_> {
        match ramp {
            Some(ramp) => Positions::Even(ramp),
            None if is_narrow => Positions::Narrow(columns.get(at)),
            None => Positions::Wide(columns.get(at)),
        }
    }

    fn load(&mut self, id: Id, tensor: usize, at: Id, Lanes { count, mask }: Lanes) {
        let (Value { ramp, is_uniform, .. }, is_narrow) =
            (self.values[at], self.code[at].ty == I32);
        let ((count, mask), size) =
            (if is_uniform { (1, None) } else { (count, mask) }, self.code[id].ty.size());
        // SAFETY: nothing else writes it, and no other reference to a tensor exists now.
        let tensor = unsafe { &*self.tensors[tensor] };
        self.columns.write(id, |columns, column| {
            let access = Access::Load { tensor, values: &mut column[..count * size] };
            access.run(
                size,
                Self::positions(columns, at, ramp, is_narrow),
                mask.map(|it| columns.get(it)),
            );
        });
        self.note_written(id, count, is_uniform);
    }

    fn write(
        &mut self,
        effect: Effect,
        tensor: usize,
        at: Id,
        value: Id,
        Lanes { count, mask }: Lanes,
    ) {
        self.spread(value, count);
        let size = self.code[value].ty.size();
        // SAFETY: it is an output or shared memory, which nothing else touches, and no other reference to a tensor exists now.
        let (tensor, values) =
            (unsafe { &mut *self.tensors[tensor] }, &self.columns.get(value)[..count * size]);
        let access = if effect == Effect::Count {
            Access::Count { tensor, values }
        } else {
            Access::Store { tensor, values }
        };
        let positions =
            Self::positions(self.columns, at, self.values[at].ramp, self.code[at].ty == I32);
        access.run(size, positions, mask.map(|it| self.columns.get(it)));
    }
}
