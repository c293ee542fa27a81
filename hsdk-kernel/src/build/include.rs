//! Copies a stage's code, for one point of its domain.

use std::ops::Range;

use super::builder::Builder;
use super::positions::Ids;
use crate::ir::{Effect, Expand, Id, Instruction, Op, ends};

/// A loop becomes a list of its trips if that has no more instructions, and the code is not this long yet.
const UNROLLED: usize = 4096;

/// A write that has yet to be added.
#[derive(Clone, Copy)]
pub(crate) struct Write {
    pub(crate) effect: Effect,
    pub(crate) tensor: usize,
    pub(crate) at: Id,
    pub(crate) value: Id,
}

/// Given a tensor and a position, it may give the value that takes the place of the load.
type Loads<'a> = dyn FnMut(&mut Builder, usize, Id) -> Option<Id> + 'a;

/// Replaces no load.
pub(crate) fn as_they_are(_: &mut Builder, _: usize, _: Id) -> Option<Id> {
    None
}

struct Inclusion<'a, 'b> {
    code: &'a [Instruction],
    ends: Vec<Id>,
    coordinates: &'a [Id],
    loads: &'a mut Loads<'b>,
    unrolls: bool,
    renamed: Vec<Id>,
    writes: Vec<Write>,
}

impl Builder {
    /// Adds all of the code but its writes, and returns those.
    pub(crate) fn include(
        &mut self,
        code: &[Instruction],
        point: &[Id],
        loads: &mut Loads<'_>,
    ) -> Vec<Write> {
        Inclusion::run(self, code, point, loads, false)
    }

    /// The same, with short loops unrolled.
    pub(crate) fn include_unrolled(&mut self, code: &[Instruction], point: &[Id]) -> Vec<Write> {
        Inclusion::run(self, code, point, &mut as_they_are, true)
    }

    pub(crate) fn write(&mut self, Write { effect, tensor, at, value }: Write) {
        let at = self.narrowed(at);
        self.append(self.type_of(value), Op::Write { effect, tensor, at, value });
    }

    /// Adds each write under its condition.
    pub(crate) fn write_where(&mut self, writes: &[(Id, Write)]) {
        for group in writes.chunk_by(|one, next| one.0 == next.0) {
            self.when(group[0].0, 100, |code| group.iter().for_each(|it| code.write(it.1)));
        }
    }
}

impl<'a, 'b> Inclusion<'a, 'b> {
    fn run(
        target: &mut Builder,
        code: &'a [Instruction],
        coordinates: &'a [Id],
        loads: &'a mut Loads<'b>,
        unrolls: bool,
    ) -> Vec<Write> {
        let (ends, renamed) = (ends(code), vec![0; code.len()]);
        let mut this =
            Self { code, ends, coordinates, loads, unrolls, renamed, writes: Vec::new() };
        this.copy(target, 0..code.len());
        this.writes
    }

    fn copy(&mut self, target: &mut Builder, Range { start: mut id, end }: Range<Id>) {
        while id < end {
            let Instruction { ty, op } = self.code[id];
            match op.renamed(|id| self.renamed[id]) {
                Op::Loop(trips) => self.copy_loop(target, id, trips),
                Op::Write { effect, tensor, at, value } => {
                    self.writes.push(Write { effect, tensor, at, value });
                }
                Op::Axis(axis) => self.renamed[id] = target.cast(self.coordinates[axis], ty),
                op @ Op::Load { tensor, at } => {
                    let at = target.narrowed(at);
                    self.renamed[id] =
                        (self.loads)(target, tensor, at).unwrap_or_else(|| target.push(ty, op));
                }
                op => self.renamed[id] = target.push(ty, op),
            }
            id = self.ends[id] + 1;
        }
    }

    fn copy_loop(&mut self, target: &mut Builder, head: Id, trips: Id) {
        let (code, end) = (self.code, self.ends[head]);
        let count = code[head + 1..].iter().take_while(|it| matches!(it.op, Op::Carry(_))).count();
        let (carries, body) = (head + 1..head + 1 + count, head + 1 + count..end - count);
        let mut values: Ids =
            code[carries.clone()].iter().map(|it| self.renamed[it.op.operands()[0]]).collect();
        let unrolled = target.value(trips).filter(|_| {
            self.unrolls
                && target.code.len() < 2 * UNROLLED
                && self.unrolled_size(head..end + 1) <= UNROLLED
        });

        let mut trip = |target: &mut Builder, number: Id, values: &[Id]| {
            self.renamed[head] = target.cast(number, code[head].ty);
            self.renamed[carries.clone()].copy_from_slice(values);
            self.copy(target, body.clone());
            code[body.end..end].iter().map(|next| self.renamed[next.op.operands()[1]]).collect()
        };
        match unrolled {
            None => values = target.fold(trips, &values, trip),
            Some(trips) => {
                for number in 0..trips {
                    let number = target.constant(code[head].ty, number.into());
                    values = trip(target, number, &values);
                }
            }
        }
        self.renamed[carries].copy_from_slice(&values);
    }

    fn unrolled_size(&self, Range { start: mut id, end }: Range<Id>) -> usize {
        let mut size = 0_usize;
        while id < end {
            size = size.saturating_add(match self.code[id].op {
                Op::Loop(trips) => {
                    let Op::Constant(trips) = self.code[trips].op else { return usize::MAX };
                    let body = self.unrolled_size(id + 1..self.ends[id]);
                    body.saturating_mul(trips.try_into().unwrap_or(0))
                }
                op => op.bulk(),
            });
            id = self.ends[id] + 1;
        }
        size
    }
}
