//! Room for each instruction's values at some neighbouring points. Instructions whose lives do not meet share it.

use bytemuck::{Pod, cast_slice};

use crate::ir::{Id, Instruction, Op, scopes};

/// How many points are computed at a time.
pub(super) const LANES: usize = 1024;

/// `u128` is as large and as aligned as any element.
pub(super) type Column = Box<[u128]>;

pub(super) struct Columns {
    columns: Vec<Column>,
    /// By instruction.
    places: Vec<usize>,
}

impl Columns {
    pub(super) fn new(code: &[Instruction], ends: &[Id]) -> Self {
        let mut dying = vec![Vec::new(); code.len()];
        let (mut columns, mut places, mut free) =
            (Vec::<Column>::new(), Vec::new(), Vec::<usize>::new());
        for (id, last) in last_uses(code, ends).into_iter().enumerate() {
            let len = LANES * code[id].ty.size() / size_of::<u128>();
            // A constant or a scalar is written once for all.
            let reused = free
                .iter()
                .rposition(|&it| columns[it].len() == len)
                .filter(|_| !code[id].op.is_leaf());
            places.push(reused.map_or(columns.len(), |it| free.remove(it)));
            columns.resize_with(columns.len().max(places[id] + 1), || vec![0; len].into());
            dying[last].extend((!code[id].op.is_leaf()).then_some(places[id]));
            free.append(&mut dying[id]);
        }
        Self { columns, places }
    }

    #[inline]
    pub(super) fn get<T: Pod>(&self, id: Id) -> &[T] {
        cast_slice(&self.columns[self.places[id]])
    }

    /// Has `write` change one, while it can see the others.
    #[inline]
    pub(super) fn write(&mut self, id: Id, write: impl FnOnce(&Self, &mut [u8])) {
        let mut column = std::mem::take(&mut self.columns[self.places[id]]);
        write(self, bytemuck::cast_slice_mut(&mut column));
        self.columns[self.places[id]] = column;
    }
}

/// By instruction, the last at which its value must still be there.
fn last_uses(code: &[Instruction], ends: &[Id]) -> Vec<Id> {
    let (scopes, mut last) = (scopes(code), ends.to_vec());
    for (id, instruction) in code.iter().enumerate() {
        if matches!(instruction.op, Op::Carry(_) | Op::Next { .. }) {
            last[id] = scopes[id].map_or(id, |scope| ends[scope]);
        }
        for operand in instruction.op.operands() {
            // A scope that began after the value may come back for it.
            let around =
                std::iter::successors(Some(id), |&it| scopes[it]).take_while(|&it| it > operand);
            last[operand] = last[operand].max(around.last().map_or(id, |it| ends[it]));
        }
    }
    last
}
