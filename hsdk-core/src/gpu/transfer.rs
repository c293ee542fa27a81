//! The copies of `Upload` and `Download`, which may have gaps between their rows.

use super::handle::Gpu;
use crate::base::Result;
use crate::command::{Operation, Rows, Transfer};
use crate::tensor::View;

/// The longest pitch in bytes that a copy engine takes.
const MOST_PITCH: usize = i32::MAX as usize;

/// An extent, with the source's and the target's stride in bytes.
type Axis = (usize, [usize; 2]);

impl Gpu<'_> {
    /// A copy that a region makes once in each launch: an upload first, and a download last. No two of the target's elements
    /// may have one place.
    pub(crate) fn transfer(
        &mut self,
        transfer: Transfer,
        source: &View,
        target: &View,
    ) -> Result<()> {
        let iteration = if transfer == Transfer::Upload { 0 } else { self.iterations() - 1 };
        if self.iteration() != iteration {
            return Ok(());
        }
        let strides = [source, target].map(|it| it.operand.storage.strides);
        if strides == [None; 2] {
            return self.copy_as(Some(transfer), &source.operand, &target.operand);
        }
        assert_eq!(source.extents, target.extents, "the output takes the extents of the input");
        let [from, to] = strides.map(|it| it.unwrap_or_else(|| source.extents.row_major_strides()));
        let size = source.operand.storage.element.size();
        let axes = source.extents.iter().enumerate().rev().filter(|it| *it.1 != 1);
        let axes = axes
            .map(|(axis, &extent)| (extent, [from, to].map(|it| it[axis].saturating_mul(size))));
        as_rows(size, axes).try_for_each(|rows| {
            let (source, target) = (source.operand.clone(), target.operand.clone());
            self.enqueue(Operation::CopyRows { source, target, rows })
        })
    }
}

/// The axes come innermost first. A pitched frame is one set of rows, and any other layout as many as it takes.
fn as_rows(size: usize, axes: impl Iterator<Item = Axis>) -> impl Iterator<Item = Rows> {
    let mut axes = axes.peekable();
    let mut rows = Rows { offsets: [0; 2], pitches: [0; 2], bytes: size, count: 1 };
    while let Some((extent, _)) = axes.next_if(|it| it.1 == [rows.bytes; 2]) {
        rows.bytes *= extent;
    }
    let is_pitch = |pitch: &usize| (rows.bytes..=MOST_PITCH).contains(pitch);
    let first = axes.next_if(|it| it.1.iter().all(is_pitch));
    (rows.count, rows.pitches) = first.unwrap_or((1, [rows.bytes; 2]));
    while let Some((extent, _)) =
        axes.next_if(|it| first.is_some() && it.1 == rows.pitches.map(|it| it * rows.count))
    {
        rows.count *= extent;
    }
    let outer: Vec<_> = axes.collect();
    let sets =
        if rows.bytes == 0 || rows.count == 0 { 0 } else { outer.iter().map(|it| it.0).product() };
    (0..sets).map(move |mut rest: usize| {
        let mut offsets = [0; 2];
        for (extent, strides) in &outer {
            offsets = [0, 1].map(|side| offsets[side] + rest % extent * strides[side]);
            rest /= extent;
        }
        Rows { offsets, ..rows }
    })
}
