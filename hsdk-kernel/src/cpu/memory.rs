//! Moves elements between a tensor and a column. Every position is checked.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::ramp::Ramp;

/// Where each lane's element is.
#[derive(Clone, Copy)]
pub(super) enum Positions<'a> {
    Even(Ramp),
    Narrow(&'a [i32]),
    Wide(&'a [i64]),
}

/// What an instruction does with each lane's element.
pub(super) enum Access<'a> {
    Load { tensor: &'a [u8], values: &'a mut [u8] },
    Store { tensor: &'a mut [u8], values: &'a [u8] },
    Count { tensor: &'a mut [u8], values: &'a [u8] },
}

impl Access<'_> {
    /// `values` has an element of `size` bytes for each lane. Under a `mask`, only the lanes with a one take part.
    pub(super) fn run(self, size: usize, positions: Positions<'_>, mask: Option<&[u8]>) {
        match size {
            1 => self.sized::<[u8; 1]>(positions, mask),
            2 => self.sized::<[u8; 2]>(positions, mask),
            4 => self.sized::<[u8; 4]>(positions, mask),
            8 => self.sized::<[u8; 8]>(positions, mask),
            _ => self.sized::<[u8; 16]>(positions, mask),
        }
    }

    fn sized<T: Pod>(self, positions: Positions<'_>, mask: Option<&[u8]>) {
        let row = match (positions, mask) {
            (Positions::Even(Ramp { first, step: 1 }), None) => Some(index(first)),
            _ => None,
        };
        match self {
            Self::Load { tensor, values } => {
                let (tensor, values) = (cast_slice::<_, T>(tensor), cast_slice_mut::<_, T>(values));
                match (row, positions) {
                    (Some(first), _) => values.copy_from_slice(&tensor[first..][..values.len()]),
                    (None, Positions::Even(Ramp { first, step: step @ 2.. })) if mask.is_none() => {
                        let (step, last) = (index(step), values.len() - 1);
                        let span = &tensor[index(first)..][..=last * step];
                        values
                            .iter_mut()
                            .zip(span.chunks_exact(step))
                            .for_each(|(value, run)| *value = run[0]);
                        values[last] = span[last * step];
                    }
                    _ => {
                        positions.each(values.iter_mut(), mask, |value, at| *value = tensor[at]);
                    }
                }
            }
            Self::Store { tensor, values } => {
                let (tensor, values) = (cast_slice_mut::<_, T>(tensor), cast_slice::<_, T>(values));
                match row {
                    Some(first) => tensor[first..][..values.len()].copy_from_slice(values),
                    None => positions.each(values.iter(), mask, |value, at| tensor[at] = *value),
                }
            }
            Self::Count { tensor, values } => {
                let tensor = cast_slice_mut::<_, u32>(tensor);
                let add = |&value, at: usize| tensor[at] = tensor[at].wrapping_add(value);
                positions.each(cast_slice::<_, u32>(values).iter(), mask, add);
            }
        }
    }
}

/// A negative position becomes one that no tensor has.
#[inline]
fn index(position: i64) -> usize {
    usize::try_from(position).unwrap_or(usize::MAX)
}

impl Positions<'_> {
    #[inline]
    fn each<V>(
        self,
        values: impl Iterator<Item = V>,
        mask: Option<&[u8]>,
        visit: impl FnMut(V, usize),
    ) {
        match self {
            Self::Even(ramp) => {
                visit_active(values.zip((0..).map(|lane| ramp.at(lane))), mask, visit);
            }
            Self::Narrow(all) => {
                visit_active(values.zip(all.iter().map(|&it| it.into())), mask, visit);
            }
            Self::Wide(all) => visit_active(values.zip(all.iter().copied()), mask, visit),
        }
    }
}

#[inline]
fn visit_active<V>(
    lanes: impl Iterator<Item = (V, i64)>,
    mask: Option<&[u8]>,
    mut visit: impl FnMut(V, usize),
) {
    match mask {
        None => lanes.for_each(|(value, at)| visit(value, index(at))),
        Some(mask) => lanes
            .zip(mask)
            .filter(|it| *it.1 != 0)
            .for_each(|((value, at), _)| visit(value, index(at))),
    }
}
