//! The copies of `Upload` and `Download`, which may have gaps between their rows.

use hsdk_kernel::{Element, Geometry};

use super::handle::Gpu;
use super::located::Located;
use crate::base::Result;
use crate::command::{Operation, Rows, Transfer};
use crate::tensor::{MemoryKind, View};

/// The longest pitch in bytes that a copy engine takes.
const MOST_PITCH: usize = i32::MAX as usize;

/// An extent, with the source's and the target's stride in bytes.
type Axis = (usize, [usize; 2]);

impl Gpu<'_> {
    /// A copy that a region makes once in each launch: an upload first, and a download last. No two of the target's elements
    /// may have one place.
    pub(crate) fn transfer<T: Element>(
        &mut self,
        transfer: Transfer,
        source: &View,
        target: &View,
    ) -> Result<()> {
        let iteration = if transfer == Transfer::Upload { 0 } else { self.iterations() - 1 };
        if self.iteration() != iteration {
            return Ok(());
        }
        let (views, extents) = ([source, target], source.extents);
        let strides = views.map(|it| it.operand.storage.strides);
        if strides == [None; 2] || extents.contains(&0) {
            return self.copy_as(Some(transfer), &source.operand, &target.operand);
        }
        assert_eq!(extents, target.extents, "the output takes the extents of the input");
        let strides = strides.map(|it| it.unwrap_or_else(|| extents.row_major_strides()));
        let axes = extents.iter().enumerate().rev().filter(|it| *it.1 != 1);
        let axes = axes.map(|(axis, &extent)| {
            (extent, strides.map(|it| it[axis].saturating_mul(size_of::<T>())))
        });
        let is_remote = views.map(|it| it.operand.storage.memory != MemoryKind::Device);
        // Within the device, the driver may refuse a pitch that it has not chosen.
        if let Some(rows) = as_rows(size_of::<T>(), axes).filter(|_| is_remote.contains(&true)) {
            let [source, target] = views.map(|it| it.operand.clone());
            return self.enqueue(Operation::CopyRows { source, target, rows });
        }

        // Any other layout crosses the bus whole, with its gaps, and a kernel rearranges it on the device.
        let staged = [0, 1].map(|side| {
            is_remote[side].then(|| self.take_scratch(T::TYPE, views[side].operand.len()))
        });
        let [from, to] = [0, 1].map(|side| Located {
            operand: staged[side].as_ref().map_or(&views[side].operand, |it| &it.0),
            geometry: Geometry::strided(&extents, &strides[side]),
            has_shape: true,
            is_whole: true,
        });
        if is_remote[0] {
            self.copy_as(None, &source.operand, from.operand)?;
        }
        if is_remote[1] && !to.is_plain() {
            let zero: T = bytemuck::Zeroable::zeroed();
            let geometry = Geometry::dense(&[to.operand.len()]);
            self.fill_located(Located { geometry, ..to }, zero)?;
        }
        self.copy_by_kernel::<T>(from, to)?;
        if is_remote[1] {
            self.copy_as(None, to.operand, &target.operand)?;
        }
        Ok(())
    }
}

/// The axes come innermost first. `None` unless they are rows at one pitch.
fn as_rows(size: usize, axes: impl Iterator<Item = Axis>) -> Option<Rows> {
    let (mut axes, mut bytes) = (axes.peekable(), size);
    while let Some((extent, _)) = axes.next_if(|it| it.1 == [bytes; 2]) {
        bytes *= extent;
    }
    let (mut count, pitches) = axes.next().unwrap_or((1, [bytes; 2]));
    while let Some((extent, _)) = axes.next_if(|it| it.1 == pitches.map(|it| it * count)) {
        count *= extent;
    }
    let are_pitches = pitches.iter().all(|it| (bytes..=MOST_PITCH).contains(it));
    (are_pitches && axes.next().is_none()).then_some(Rows { pitches, bytes, count })
}
