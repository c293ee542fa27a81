//! The parts of a domain that get a copy of the code, because it is simpler there.
//!
//! Away from the edges it needs no border rules, and has aligned accesses. Beyond a coordinate that it compares with a
//! constant, as in the padding around a picture, most of it may be dead.

use smallvec::SmallVec;

use super::footprint::has_borders;
use super::lowering::Machine;
use crate::build::{Builder, Ids, as_they_are};
use crate::ir::{Op, Range, Stage};

/// By axis, the numbers of its boxes.
pub(super) type Zone = SmallVec<[Range; 6]>;

/// For so many boxes of this size and patch. The zones do not overlap.
pub(super) fn zones(
    machine: Machine,
    stage: &Stage,
    [size, patch]: [&[usize]; 2],
    counts: &[usize],
) -> Vec<Zone> {
    let extents = stage.extents();
    let has_borders = machine == Machine::Gpu && stage.family().into_iter().any(has_borders);
    let inner = |axis: usize| {
        let (extent, size) = (extents[axis], size[axis]);
        let (first, end) = match counts[axis] {
            4.. if has_borders => (1, (extent - size.div_ceil(2)) / size),
            4.. if !extent.is_multiple_of(patch[axis]) => (0, extent / size),
            count => (0, count),
        };
        Range { low: first, high: end as i128 - 1 }
    };
    let mut inner: Zone = (0..counts.len()).map(inner).collect();
    let mut zones = Vec::new();
    if let Some((axis, [before, after])) = margins(stage) {
        // The last box is moved inwards, and so starts a little earlier.
        let size = size[axis] as i128;
        let (first, end) = (before / size, (after + size - 1) / size);
        let end = if after <= extents[axis] as i128 - size { end } else { counts[axis] as i128 };
        for (low, high) in [(0, first - 1), (end, counts[axis] as i128 - 1)] {
            zones.push(counts.iter().map(|&count| Range::below(count as i128)).collect::<Zone>());
            zones.last_mut().expect("it was just added")[axis] = Range { low, high };
        }
        inner[axis] =
            Range { low: inner[axis].low.max(first), high: inner[axis].high.min(end - 1) };
    }
    zones.push(inner);
    zones.retain(|zone| zone.iter().all(|it| it.low <= it.high));
    zones
}

/// An axis, and two coordinates on it. Before the one and from the other on, under half of the code is alive.
fn margins(stage: &Stage) -> Option<(usize, [i128; 2])> {
    let mut code = Builder::default();
    let (axes, extents) = (code.axes(&stage.domain), stage.extents());
    code.include(&stage.code, &axes, &mut as_they_are);
    (0..axes.len()).filter(|_| stage.tiles.is_empty()).find_map(|axis| {
        let (extent, compared) = (extents[axis] as i128, code.code.iter().map(|it| it.op));
        let limits = compared.filter_map(|op| {
            let Op::Compare(_, a, b) = op else { return None };
            let (limit, form) = code
                .value(a)
                .map(|it| (it, code.form(b)))
                .or(code.value(b).map(|it| (it, code.form(a))))?;
            (form.terms[..] == [(axes[axis], 1)])
                .then(|| i128::from(limit) - i128::from(form.constant))
        });
        let limits: Vec<_> = limits.filter(|it| (1..extent - 1).contains(it)).collect();
        let is_light =
            |low, high| 2 * size_within(stage, axis, Range { low, high }) < stage.code.len();
        let before = limits.iter().copied().min().filter(|&it| is_light(0, it - 1));
        let after = limits.iter().map(|it| it + 1).max().filter(|&it| is_light(it, extent - 1));
        before.or(after).map(|_| (axis, [before.unwrap_or(0), after.unwrap_or(extent)]))
    })
}

/// How many instructions a stage needs where one coordinate lies in a range.
fn size_within(stage: &Stage, axis: usize, range: Range) -> usize {
    let mut code = Builder::default();
    let mut point: Ids = code.axes(&stage.domain);
    point[axis] = code.within(point[axis], range);
    code.include(&stage.code, &point, &mut as_they_are).into_iter().for_each(|it| code.write(it));
    code.finish().len()
}
