//! Finds the loads and stores of neighbouring elements that one wider access can do.

use rustc_hash::FxHashMap;

use crate::ir::{Binary, Effect, Id, Instruction, Op, Range, Tensor, scopes};

const WIDEST_BYTES: usize = 16;

/// The constant of a position, and the load or store.
type Access = (i64, Id);

/// An access's part in an aligned one of `width` elements.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pack {
    /// The first load or the last store of them, which does it for all.
    pub(crate) leader: Id,
    pub(crate) width: usize,
    pub(crate) lane: usize,
}

/// A position as a value, if it depends on any, plus a constant.
pub(crate) fn split_position(code: &[Instruction], ranges: &[Range], at: Id) -> (Option<Id>, i64) {
    match code[at].op {
        Op::Constant(offset) => (None, offset),
        Op::Binary(Binary::Add, base, offset) => match code[offset].op {
            Op::Constant(offset)
                if Range::unwrapped(code[at], code, ranges)
                    .is_some_and(|it| it.fits(code[at].ty)) =>
            {
                (Some(base), offset)
            }
            _ => (Some(at), 0),
        },
        _ => (Some(at), 0),
    }
}

/// No write stands between two loads of one scope, nor a load between two stores.
pub(super) fn find(
    code: &[Instruction],
    ranges: &[Range],
    tensors: &[Tensor],
) -> Vec<Option<Pack>> {
    let (scopes, zeros) = (scopes(code), trailing_zeros(code));
    let mut groups = FxHashMap::<_, Vec<Access>>::default();
    for (id, instruction) in code.iter().enumerate() {
        let (tensor, at, is_load) = match instruction.op {
            Op::Load { tensor, at } => (tensor, at, true),
            Op::Write { effect: Effect::Store, tensor, at, .. } => (tensor, at, false),
            _ => continue,
        };
        let (base, offset) = split_position(code, ranges, at);
        groups.entry((scopes[id], tensor, is_load, base)).or_default().push((offset, id));
    }

    let mut packs = vec![None; code.len()];
    for ((_, tensor, is_load, base), mut accesses) in
        groups.into_iter().filter(|it| tensors[it.0.1].is_aligned)
    {
        let Tensor { element, len, .. } = tensors[tensor];
        let width =
            (WIDEST_BYTES / element.size()).min(1 << base.map_or(4, |base| zeros[base].min(4)));
        // A load may take elements that nothing needs, if those are sure to exist.
        let may_skip = |width: usize| is_load && len.is_some_and(|len| len.is_multiple_of(width));
        accesses.sort_unstable();
        gather(&accesses, width, &may_skip, &mut |members, width| {
            let ids = members.iter().map(|it| it.1);
            let leader = if is_load { ids.min() } else { ids.max() };
            for &(offset, id) in members {
                let lane =
                    usize::try_from(offset.rem_euclid(width.cast_signed() as i64)).unwrap_or(0);
                packs[id] = leader.map(|leader| Pack { leader, width, lane });
            }
        });
    }
    packs
}

/// Parts sorted accesses into the narrowest packs of at most `width` elements that hold two or more.
fn gather(
    accesses: &[Access],
    width: usize,
    may_skip: &dyn Fn(usize) -> bool,
    found: &mut dyn FnMut(&[Access], usize),
) {
    let pack = |access: &Access, width: usize| access.0.div_euclid(width.cast_signed() as i64);
    for members in accesses.chunk_by(|one, next| pack(one, width) == pack(next, width)) {
        let [first, .., last] = members else { continue };
        let is_full = members.len() == width && members.is_sorted_by(|one, next| one.0 < next.0);
        if width > 1
            && pack(first, width / 2) != pack(last, width / 2)
            && (is_full || may_skip(width))
        {
            found(members, width);
        } else if width > 2 {
            gather(members, width / 2, may_skip, found);
        }
    }
}

/// By instruction, how many of its lowest bits are sure to be zero.
fn trailing_zeros(code: &[Instruction]) -> Vec<u32> {
    let mut zeros: Vec<u32> = Vec::with_capacity(code.len());
    for instruction in code {
        zeros.push(match instruction.op {
            _ if !instruction.ty.is_integer() => 0,
            Op::Constant(value) => value.trailing_zeros(),
            Op::Cast(a) | Op::Within { value: a, .. } => zeros[a],
            Op::Binary(Binary::Mul, a, b) => (zeros[a] + zeros[b]).min(64),
            Op::Binary(Binary::Add | Binary::Sub | Binary::Min | Binary::Max, a, b) => {
                zeros[a].min(zeros[b])
            }
            _ => 0,
        });
    }
    zeros
}
