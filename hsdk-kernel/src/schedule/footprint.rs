//! Which part of a tile's domain a stage reads, for a box of its own.

use smallvec::SmallVec;

use crate::build::Builder;
use crate::ir::{Binary, Id, Op, Range, Rule, Stage};

/// A value lies within `scale` times the coordinate on `axis`, plus `offsets`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reach {
    pub(super) axis: usize,
    /// Zero if the value follows no axis.
    pub(super) scale: i128,
    pub(super) offsets: Range,
}

impl Reach {
    fn anywhere(offsets: Range) -> Self {
        Self { axis: 0, scale: 0, offsets }
    }

    fn follows_the_same(self, other: Self) -> bool {
        self.scale == other.scale && (self.scale == 0 || self.axis == other.axis)
    }
}

/// By axis of `tile`, where `stage` reads it.
pub(super) fn footprint(stage: &Stage, tile: &Stage) -> SmallVec<[Reach; 6]> {
    let (mut code, mut points) = (Builder::default(), Vec::new());
    let (axes, extents) = (code.axes(&stage.domain), code.sizes(&tile.domain));
    code.include(&stage.code, &axes, &mut |code, tensor, at| {
        points.extend(tile.writes_to(tensor).then(|| code.coordinates(at, &extents)));
        None
    });
    let reaches = reaches(&code, stage);
    let along = |(axis, extent): (usize, usize)| {
        let hull = points.iter().map(|point| Some(reaches[point[axis]])).reduce(|all, next| {
            let (all, next) = all.zip(next).filter(|(all, next)| all.follows_the_same(*next))?;
            Some(Reach { offsets: all.offsets.union(next.offsets), ..all })
        });
        hull.flatten().unwrap_or_else(|| Reach::anywhere(Range::below(extent as i128)))
    };
    tile.extents().into_iter().enumerate().map(along).collect()
}

/// Whether it applies a border rule to an index that follows one of its axes, so that the rule matters only near an edge.
pub(super) fn has_borders(stage: &Stage) -> bool {
    let mut code = Builder::default();
    let axes = code.axes(&stage.domain);
    code.include(&stage.code, &axes, &mut |_, _, _| None);
    let reaches = reaches(&code, stage);
    code.code.iter().any(|it| matches!(it.op, Op::Bound { index, .. } if reaches[index].scale != 0))
}

fn reaches(code: &Builder, stage: &Stage) -> Vec<Reach> {
    let (extents, mut reaches) = (stage.extents(), Vec::<Reach>::new());
    for (id, instruction) in code.code.iter().enumerate() {
        let is_exact = Range::unwrapped(*instruction, &code.code, &code.ranges)
            .is_some_and(|it| it.fits(instruction.ty));
        let reach = match instruction.op {
            Op::Axis(axis) => Some(Reach { axis, scale: 1, offsets: Range::point(0) }),
            _ if !is_exact => None,
            Op::Cast(a) => Some(reaches[a]),
            Op::Binary(Binary::Add, a, b) => sum(code, &reaches, a, b),
            Op::Binary(Binary::Mul, a, b) => code.value(b).map(|factor| {
                let (Reach { axis, scale, offsets }, factor) = (reaches[a], i128::from(factor));
                let offsets =
                    Range::point(offsets.low * factor).union(Range::point(offsets.high * factor));
                Reach { axis, scale: scale * factor, offsets }
            }),
            // Of the extents that an argument may have, the least moves an index furthest.
            Op::Bound { rule, index, extent } => {
                bounded(reaches[index], Some(rule), Range::below(code.ranges[extent].low), &extents)
            }
            Op::Binary(op @ (Binary::Min | Binary::Max), a, b) => {
                let [a, b] = if reaches[a].scale == 0 { [b, a] } else { [a, b] };
                let (Range { low, high }, all) = (code.ranges[b], code.ranges[id]);
                let limits = if op == Binary::Min {
                    Range { high: low, ..all }
                } else {
                    Range { low: high, ..all }
                };
                bounded(reaches[a], None, limits, &extents)
            }
            _ => None,
        };
        reaches.push(
            reach.filter(|it| it.scale != 0).unwrap_or_else(|| Reach::anywhere(code.ranges[id])),
        );
    }
    reaches
}

fn sum(code: &Builder, reaches: &[Reach], a: Id, b: Id) -> Option<Reach> {
    // Of two that follow different axes, the one that varies less counts as an offset.
    let width = |id: Id| (reaches[id].scale != 0, code.ranges[id].high - code.ranges[id].low);
    let [a, b] = if width(a) >= width(b) { [a, b] } else { [b, a] };
    let (one, other) = (
        reaches[a],
        if reaches[a].axis == reaches[b].axis {
            reaches[b]
        } else {
            Reach::anywhere(code.ranges[b])
        },
    );
    let (low, high) = (one.offsets.low + other.offsets.low, one.offsets.high + other.offsets.high);
    (one.scale != 0).then_some(Reach {
        axis: one.axis,
        scale: one.scale + other.scale,
        offsets: Range { low, high },
    })
}

/// The reach of a value that is moved into `limits` if it lies beyond them.
fn bounded(reach: Reach, rule: Option<Rule>, limits: Range, extents: &[usize]) -> Option<Reach> {
    let (Range { low, high }, last) = (reach.offsets, *extents.get(reach.axis)? as i128 - 1);
    let centre = Range::point(0).union(Range::point(reach.scale * last));
    let (lowest, highest) = match rule {
        None | Some(Rule::Clamp) => (limits.high - centre.high, limits.low - centre.low),
        Some(Rule::Mirror) => (2 * (limits.high - centre.high) - high, -2 * centre.low - low),
        Some(Rule::Wrap) => return None,
    };
    Some(Reach { offsets: Range { low: low.min(lowest), high: high.max(highest) }, ..reach })
}
