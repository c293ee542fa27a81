//! The list of instructions that is being written, and its scopes.

use rustc_hash::FxHashMap;

use super::affine::Affine;
use super::dead::without_dead_code;
use super::positions::Ids;
use crate::element::ElementType;
use crate::ir::{BOOLEAN, Expand, Id, Instruction, Op, Range};

/// A load is taken to give the same value throughout its scope, so a write must come after all loads that could see it.
#[derive(Default)]
pub(crate) struct Builder {
    pub(crate) code: Vec<Instruction>,
    pub(crate) ranges: Vec<Range>,
    /// For the sums and multiples that `spell` has written.
    pub(super) forms: FxHashMap<Id, Affine>,
    /// By instruction, the scope in which it can be used.
    homes: Vec<Option<Id>>,
    open: Vec<Id>,
    known: FxHashMap<Instruction, Id>,
}

impl Expand for Builder {
    fn push(&mut self, ty: ElementType, op: Op) -> Id {
        self.simplified(ty, op).unwrap_or_else(|| self.intern(ty, op))
    }

    fn type_of(&self, id: Id) -> ElementType {
        self.code[id].ty
    }
}

impl Builder {
    pub(crate) fn finish(self) -> Vec<Instruction> {
        without_dead_code(&self.code)
    }

    pub(crate) fn is_visible(&self, id: Id) -> bool {
        self.homes[id].is_none_or(|scope| self.open.contains(&scope))
    }

    pub(crate) fn is_in_scope(&self) -> bool {
        !self.open.is_empty()
    }

    /// The integer that it is known to be.
    pub(crate) fn value(&self, id: Id) -> Option<i64> {
        self.ranges[id].value().and_then(|it| it.try_into().ok())
    }

    #[expect(clippy::cast_possible_truncation, reason = "a `u64` is held as its bits")]
    pub(crate) fn constant(&mut self, ty: ElementType, value: i128) -> Id {
        self.intern(ty, Op::Constant(value as i64))
    }

    /// Adds a pure instruction as it is, unless it is there already or has only one possible value.
    pub(super) fn intern(&mut self, ty: ElementType, op: Op) -> Id {
        let instruction = Instruction { ty, op };
        if let Some(&id) = self.known.get(&instruction).filter(|&&id| self.is_visible(id)) {
            return id;
        }
        let range = Range::of(instruction, &self.code, &self.ranges);
        if let Some(value) = range.value().filter(|_| !op.is_leaf()) {
            return self.constant(ty, value);
        }
        let id = self.append(ty, op);
        self.known.insert(instruction, id);
        id
    }

    /// Adds an instruction that is never the same as another.
    pub(crate) fn append(&mut self, ty: ElementType, op: Op) -> Id {
        let (id, instruction) = (self.code.len(), Instruction { ty, op });
        if op.opens_scope() {
            self.open.push(id);
        } else if op == Op::End {
            self.open.pop();
        }
        let home = self.open.iter().rev().nth(usize::from(matches!(op, Op::Carry(_))));
        self.homes.push(home.copied().filter(|_| !op.is_leaf()));
        self.ranges.push(Range::of(instruction, &self.code, &self.ranges));
        self.code.push(instruction);
        id
    }

    pub(crate) fn barrier(&mut self) {
        self.append(BOOLEAN, Op::Barrier);
    }

    /// Does `body` only where the condition holds, which is expected so often.
    pub(crate) fn when(&mut self, condition: Id, percent: u8, body: impl FnOnce(&mut Self)) {
        match self.value(condition) {
            Some(0) => {}
            Some(_) => body(self),
            None => {
                self.append(BOOLEAN, Op::If { condition, percent });
                body(self);
                self.append(BOOLEAN, Op::End);
            }
        }
    }

    /// Has the threads of a block do `body` for each number below `count`.
    pub(crate) fn each(&mut self, count: Id, body: impl FnOnce(&mut Self, Id)) {
        let count = self.narrowed(count);
        let point = self.append(self.type_of(count), Op::Each(count));
        let point = if self.ranges[count].high <= 1 { self.number(0) } else { point };
        body(self, point);
        self.append(BOOLEAN, Op::End);
    }

    /// A loop whose `body` gets the number of the trip and the carried values, and returns their next ones.
    pub(crate) fn fold(
        &mut self,
        trips: Id,
        first: &[Id],
        body: impl FnOnce(&mut Self, Id, &[Id]) -> Ids,
    ) -> Ids {
        if self.value(trips) == Some(1) {
            let trip = self.number(0);
            return body(self, trip, first);
        }
        let trips = self.narrowed(trips);
        let trip = self.append(self.type_of(trips), Op::Loop(trips));
        let carries: Ids =
            first.iter().map(|&it| self.append(self.type_of(it), Op::Carry(it))).collect();
        for (value, &carry) in body(self, trip, &carries).into_iter().zip(&carries) {
            self.append(self.type_of(carry), Op::Next { carry, value });
        }
        self.append(BOOLEAN, Op::End);
        carries
    }
}
