//! A program as plain data. Each step computes on `i32`s, and stores its results in a tensor of some type.

use std::fmt;

use fastrand::Rng;
use hsdk_core::Border;

pub(super) type Extents = [usize; 3];

/// Empty, single, prime, and around the sizes of a patch, a warp and a box.
const SIDES: [usize; 16] = [0, 1, 2, 3, 5, 7, 13, 16, 31, 33, 64, 67, 97, 128, 257, 320];
const LARGEST: usize = 100_000;

#[derive(Clone, Copy, Debug)]
pub(super) enum Type {
    U8,
    I32,
    F32,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Declared {
    pub(super) ty: Type,
    pub(super) extents: Extents,
}

impl Declared {
    pub(super) fn len(&self) -> usize {
        self.extents.iter().product()
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Reducer {
    Sum,
    Min,
    Max,
    ArgMin,
    ArgMax,
}

/// A slice, then steps, then an axis reversed, and then the axes in another order.
#[derive(Clone, Copy, Debug)]
pub(super) struct View {
    pub(super) start: Extents,
    pub(super) end: Extents,
    pub(super) steps: Extents,
    pub(super) reversed: usize,
    pub(super) order: [usize; 3],
}

impl View {
    pub(super) fn extents(&self) -> Extents {
        self.order.map(|axis| (self.end[axis] - self.start[axis]).div_ceil(self.steps[axis]))
    }
}

#[derive(Clone, Debug)]
pub(super) enum Work {
    /// A weighted sum around the point, with its first two coordinates times `scale[0] / scale[1]`, and perhaps swapped.
    /// Outside the `rows` it is 9.
    Stencil {
        taps: Vec<([i32; 3], i32)>,
        scale: [i32; 2],
        is_turned: bool,
        rows: [i32; 2],
    },
    /// A loop along one axis.
    Window {
        axis: usize,
        radius: i32,
    },
    /// At the point, moved by another tensor's element times a factor.
    Gather {
        by: usize,
        factor: i32,
    },
    /// With another tensor of its shape, which may be the target.
    Pair {
        other: usize,
    },
    FromView(View),
    /// From its first elements to a view of the target, which exists already.
    ToView(View),
    /// Along one axis, or with `None` along the first two.
    Reduce(Reducer, Option<usize>),
    Histogram,
    PrefixSum {
        axis: usize,
    },
    Compact,
}

#[derive(Clone, Debug)]
pub(super) struct Step {
    pub(super) source: usize,
    pub(super) border: Border<u8>,
    pub(super) work: Work,
    pub(super) target: usize,
}

/// The first tensor starts as the input.
#[derive(Clone)]
pub(super) struct Program {
    pub(super) input: Vec<i32>,
    pub(super) tensors: Vec<Declared>,
    pub(super) steps: Vec<Step>,
    pub(super) shown: Vec<usize>,
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.steps.iter().try_for_each(|it| {
            write!(f, "\n{:?} {it:?} {:?}", self.tensors[it.source], self.tensors[it.target])
        })
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn extents(rng: &mut Rng) -> Extents {
    let least = if rng.bool() { 0 } else { 10 };
    let [height, width] = [(); 2].map(|()| pick(rng, &SIDES[least..]));
    let channels = pick(rng, &[1, 1, 1, 2, 3, 4, 5]);
    [height, width, if height * width * channels > LARGEST { 1 } else { channels }]
}

fn view(rng: &mut Rng, extents: Extents) -> View {
    let start = extents.map(|it| if rng.bool() { 0 } else { rng.usize(..=it / 2) });
    let end = extents.map(|it| if rng.bool() { it } else { it - rng.usize(..=it / 4) });
    let mut order = [0, 1, 2];
    rng.shuffle(&mut order);
    View {
        start,
        end,
        steps: [(); 3].map(|()| pick(rng, &[1, 1, 1, 2, 3])),
        reversed: rng.usize(..3),
        order,
    }
}

fn stencil(rng: &mut Rng, [height, width, channels]: Extents) -> (Work, Extents) {
    let reach = pick(rng, &[1, 1, 2, 5]);
    let tap = |rng: &mut Rng| {
        (
            [rng.i32(-reach..=reach), rng.i32(-reach..=reach), pick(rng, &[0, 0, 0, 0, 1, -1])],
            rng.i32(-3..9),
        )
    };
    let taps = (0..rng.usize(1..10)).map(|_| tap(rng)).collect();
    let larger = if 4 * height * width * channels > LARGEST { [1, 1] } else { [1, 2] };
    let (scale, is_turned) =
        (pick(rng, &[[1, 1], [1, 1], [1, 1], [1, 1], [2, 1], [3, 2], larger]), rng.u8(..6) == 0);
    let [height, width] = if is_turned { [width, height] } else { [height, width] }
        .map(|it| it * scale[1] / scale[0]);
    let last = i32::try_from(height).unwrap();
    let rows = if rng.u8(..5) == 0 { [last / 3, last - last / 4] } else { [0, last] };
    let scale = scale.map(|it| it.try_into().unwrap());
    (Work::Stencil { taps, scale, is_turned, rows }, [height, width, channels])
}

impl Program {
    pub(super) fn random(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let first = Declared { ty: Type::I32, extents: extents(rng) };
        let input = (0..first.len()).map(|_| rng.i32(..) >> pick(rng, &[0, 20, 24, 28])).collect();
        let mut this = Self { input, tensors: vec![first], steps: Vec::new(), shown: Vec::new() };
        (0..rng.usize(2..8)).for_each(|_| this.add_step(rng));
        // What nothing reads is shown, and a little else.
        let is_read = |tensor| this.steps.iter().any(|it| it.source == tensor);
        this.shown =
            (0..this.tensors.len()).filter(|&it| !is_read(it) || rng.u8(..8) == 0).collect();
        this
    }

    fn add_step(&mut self, rng: &mut Rng) {
        let new = self.tensors.len();
        let source = if rng.u8(..4) == 0 { rng.usize(..new) } else { new - 1 };
        let from @ Declared { extents, .. } = self.tensors[source];
        let alike: Vec<_> = (0..new).filter(|&it| self.tensors[it].extents == extents).collect();
        let (mut ty, mut target) = (pick(rng, &[Type::U8, Type::I32, Type::I32, Type::F32]), new);
        let (work, extents) = match rng.u8(..20) {
            ..7 => stencil(rng, extents),
            7..9 => {
                (Work::Window { axis: rng.usize(..2), radius: pick(rng, &[1, 2, 4, 17]) }, extents)
            }
            9..11 => (
                Work::Gather { by: pick(rng, &alike), factor: pick(rng, &[1, -1, 0x0101_0101]) },
                extents,
            ),
            11..13 => {
                let other = pick(rng, &alike);
                target = pick(rng, &[new, other]);
                (Work::Pair { other }, extents)
            }
            13 if new > 1 => {
                target = (source + rng.usize(1..new)) % new;
                (Work::ToView(view(rng, self.tensors[target].extents)), extents)
            }
            13..15 => {
                let view = view(rng, extents);
                (Work::FromView(view), view.extents())
            }
            kind => {
                ty = Type::I32;
                match kind {
                    15 => (Work::Histogram, [1, pick(rng, &[1, 7, 256, 5000]), 1]),
                    16 => (Work::PrefixSum { axis: rng.usize(..2) }, extents),
                    17 => (Work::Compact, [1, from.len() / rng.usize(1..5) + 1, 1]),
                    _ => {
                        let all = [
                            Reducer::Sum,
                            Reducer::Min,
                            Reducer::Max,
                            Reducer::ArgMin,
                            Reducer::ArgMax,
                        ];
                        let reducer = if from.len() == 0 { Reducer::Sum } else { pick(rng, &all) };
                        let (axis, mut extents) =
                            (pick(rng, &[None, Some(0), Some(1), Some(2)]), extents);
                        axis.map_or(0..2, |it| it..it + 1).for_each(|it| extents[it] = 1);
                        (Work::Reduce(reducer, axis), extents)
                    }
                }
            }
        };
        let borders = [
            Border::Constant(rng.u8(..)),
            Border::Clamp,
            Border::Clamp,
            Border::Mirror,
            Border::Wrap,
        ];
        let border = if from.len() == 0 { borders[0] } else { pick(rng, &borders) };
        self.tensors.extend((target == new).then_some(Declared { ty, extents }));
        self.steps.push(Step { source, border, work, target });
    }
}
