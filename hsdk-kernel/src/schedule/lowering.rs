//! What the ways to traverse a domain have in common.

use smallvec::SmallVec;

use crate::build::{Builder, Ids};
use crate::element::ElementType::{self, I32};
use crate::ir::{Expand, Id, Op, Range, Tensor};

pub(super) type Numbers = SmallVec<[usize; 6]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Machine {
    Gpu,
    Host,
}

pub(super) struct Lowering {
    pub(super) machine: Machine,
    /// The operands, and then the shared memory.
    pub(super) tensors: Vec<Tensor>,
}

impl Lowering {
    /// A new array in shared memory.
    pub(super) fn shared(&mut self, element: ElementType, len: usize) -> usize {
        let len = Some(len.next_multiple_of(16 / element.size()));
        self.tensors.push(Tensor { element, len, is_aligned: true, is_remote: false });
        self.tensors.len() - 1
    }

    /// Does `body` at each point of a box, in any order.
    pub(super) fn points(
        &self,
        code: &mut Builder,
        extents: &[Id],
        body: &mut dyn FnMut(&mut Builder, &[Id]),
    ) {
        if self.machine == Machine::Gpu || extents.is_empty() {
            let count = code.product(extents);
            return code.each(count, |code, number| {
                let point = code.coordinates(number, extents);
                body(code, &point);
            });
        }
        // The host's vectors run along the last axis that is long, or else the longest.
        let along = (0..extents.len()).max_by_key(|&axis| code.ranges[extents[axis]].high.min(32));
        rows(code, extents, along.unwrap_or(0), &Ids::new(), body);
    }
}

/// Loops over each further axis but `along`.
fn rows(
    code: &mut Builder,
    extents: &[Id],
    along: usize,
    point: &Ids,
    body: &mut dyn FnMut(&mut Builder, &[Id]),
) {
    let with = |coordinate| point.iter().copied().chain([coordinate]).collect::<Ids>();
    match extents.get(point.len()) {
        None => code.each(extents[along], |code, coordinate| {
            let mut point = point.clone();
            point[along] = coordinate;
            body(code, &point);
        }),
        Some(&extent) if point.len() == along => rows(code, extents, along, &with(extent), body),
        Some(&extent) => {
            code.fold(extent, &[], |code, coordinate, _| {
                rows(code, extents, along, &with(coordinate), body);
                Ids::new()
            });
        }
    }
}

/// The number of the block, among so many.
pub(super) fn block(code: &mut Builder, count: Id) -> Id {
    let (block, most) = (code.push(I32, Op::Block), code.ranges[count].high.min(i32::MAX.into()));
    code.within(block, Range::below(most))
}

/// Each index below these extents, in row-major order.
pub(super) fn indices(extents: &[usize]) -> impl Iterator<Item = Numbers> {
    (0..extents.iter().product()).map(move |mut rest: usize| {
        let mut index = Numbers::from(extents);
        for coordinate in index.iter_mut().rev() {
            (*coordinate, rest) = (rest % *coordinate, rest / *coordinate);
        }
        index
    })
}
