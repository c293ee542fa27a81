//! Pipelines on which fusing could do harm, each fused and not.

#![expect(clippy::cast_precision_loss, reason = "the numbers are small")]

use anyhow::ensure;
use hsdk_core::prelude::*;
use hsdk_core::{Scratch, View};

use crate::countdown::Countdown;
use crate::download::download;
use crate::race::{Purpose, Race, Variant, mean};

const FRAMES: u32 = 300;
const HD: [usize; 2] = [1080, 1920];
/// What is only checked need not be large.
const LARGEST_CHECKED: usize = 72;

type Point = [Val<i32>; 2];
type Frame<'a> = View<'a, Buffer<f32>, [usize; 2]>;
/// Takes an input to an output.
type Steps = fn(&mut Gpu<'_>, Frame<'_>, Frame<'_>) -> Result<()>;

/// Each with the extents of its input, and what those are divided by for its output.
const PIPELINES: [(&str, [usize; 2], [usize; 2], Steps); 16] = [
    ("blur_9", HD, [1, 1], blur::<4>),
    ("blur_63", HD, [1, 1], blur::<31>),
    ("stencils", HD, [1, 1], five_stencils),
    ("stencil_odd", [769, 1021], [1, 1], five_stencils),
    ("stencil_low", [120, 160], [1, 1], five_stencils),
    ("stencil_5x7", [5, 7], [1, 1], five_stencils),
    ("transpose", [2048, 2048], [1, 1], transpose),
    ("remap", HD, [1, 1], remap),
    ("filter_64", [1, 1 << 21], [1, 4], filter),
    ("pyramid", HD, [8, 8], pyramid),
    ("unsharp", HD, [1, 1], unsharp),
    ("enlarge", HD, [1, 1], enlarge),
    ("softmax", [2048, 1000], [1, 1], softmax),
    ("equalise", HD, [1, 1], equalise),
    ("product", [256, 256], [1, 1], product),
    ("integral", HD, [1, 1], integral),
];

trait Plane: Elements<Item = f32, Place = Device, Rank = [usize; 2]> {}
impl<P: Elements<Item = f32, Place = Device, Rank = [usize; 2]>> Plane for P {}

/// An intermediate result.
fn step<'a>(
    gpu: &mut Gpu<'a>,
    extents: [usize; 2],
    function: impl FnOnce(Point) -> Val<f32>,
) -> Result<Scratch<'a, f32, 2>> {
    let output = gpu.scratch(extents)?;
    gpu.generate(&output, function).map(|()| output)
}

/// A triangular window in one direction.
fn window(input: &impl Plane, radius: i32, [dy, dx]: [i32; 2], [y, x]: Point) -> Val<f32> {
    let total = fold(-radius..=radius, 0.0_f32, |sum, tap| {
        let value = input.border(Border::Mirror).at([y + tap * dy, x + tap * dx]);
        value.mul_add((radius + 1 - tap.abs()).cast::<f32>(), sum)
    });
    total * ((radius + 1) as f32).powi(-2)
}

fn blurred<'a>(
    gpu: &mut Gpu<'a>,
    input: &impl Plane,
    extents: [usize; 2],
    radius: i32,
) -> Result<Scratch<'a, f32, 2>> {
    let rows = step(gpu, extents, |point| window(input, radius, [0, 1], point))?;
    step(gpu, extents, |point| window(&rows, radius, [1, 0], point))
}

fn blur<const RADIUS: i32>(gpu: &mut Gpu<'_>, input: Frame<'_>, output: Frame<'_>) -> Result<()> {
    let rows = step(gpu, input.extents()?, |point| window(&input, RADIUS, [0, 1], point))?;
    gpu.generate(output, |point| window(&rows, RADIUS, [1, 0], point))
}

fn five_stencils(gpu: &mut Gpu<'_>, input: Frame<'_>, output: Frame<'_>) -> Result<()> {
    fn cross(input: &impl Plane, [y, x]: Point) -> Val<f32> {
        let at = |dy: i32, dx: i32| input.border(Border::Clamp).at([y + dy, x + dx]);
        (at(-1, 0) + at(0, -1) + at(0, 0) + at(0, 1) + at(1, 0)) * 0.2
    }
    let mut latest = step(gpu, input.extents()?, |point| cross(&input, point))?;
    for _ in 0..3 {
        latest = step(gpu, input.extents()?, |point| cross(&latest, point))?;
    }
    gpu.generate(output, |point| cross(&latest, point))
}

fn transpose(gpu: &mut Gpu<'_>, input: Frame<'_>, output: Frame<'_>) -> Result<()> {
    let roots = step(gpu, input.extents()?, |point| input.at(point).sqrt())?;
    let turned = step(gpu, output.extents()?, |[y, x]| roots.at([x, y]))?;
    gpu.map(&turned, output, |value| value + 1.0)
}

/// A gamma curve, and then a bilinear lookup where the picture itself points.
fn remap(gpu: &mut Gpu<'_>, input: Frame<'_>, output: Frame<'_>) -> Result<()> {
    let light = step(gpu, input.extents()?, |point| input.at(point).powf(2.2))?;
    gpu.generate(output, |[y, x]| {
        let shift = 6.0 * input.at([y, x]);
        let (whole, share) = (shift.cast::<i32>(), shift - shift.floor());
        let at =
            |dy: i32, dx: i32| light.border(Border::Clamp).at([y + whole + dy, x + whole + dx]);
        let mix = |first: Val<f32>, second: Val<f32>| first + (second - first) * share;
        mix(mix(at(0, 0), at(0, 1)), mix(at(1, 0), at(1, 1)))
    })
}

/// A mixer, 64 taps, and every fourth sample's magnitude.
fn filter(gpu: &mut Gpu<'_>, input: Frame<'_>, output: Frame<'_>) -> Result<()> {
    let mixed = step(gpu, input.extents()?, |[y, x]| {
        input.at([y, x]) * ((x % 1000).cast::<f32>() * 0.01).cos()
    })?;
    let filtered = step(gpu, input.extents()?, |[y, x]| {
        fold(0..64, 0.0_f32, |sum, tap| {
            mixed.border(Border::Constant(0.0)).at([y, x - tap]).mul_add(input.at((0, tap)), sum)
        })
    })?;
    gpu.generate(output, |[y, x]| filtered.at([y, 4 * x]).abs())
}

fn pyramid(gpu: &mut Gpu<'_>, input: Frame<'_>, output: Frame<'_>) -> Result<()> {
    let mut smooth = blurred(gpu, &input, input.extents()?, 2)?;
    for _ in 0..2 {
        let level =
            step(gpu, smooth.extents().map(|it| it / 2), |[y, x]| smooth.at([2 * y, 2 * x]))?;
        smooth = blurred(gpu, &level, level.extents(), 2)?;
    }
    gpu.generate(output, |[y, x]| smooth.at([2 * y, 2 * x]))
}

fn unsharp(gpu: &mut Gpu<'_>, input: Frame<'_>, output: Frame<'_>) -> Result<()> {
    let light = step(gpu, input.extents()?, |point| input.at(point) * input.at(point))?;
    let smooth = blurred(gpu, &&light, input.extents()?, 3)?;
    gpu.map((&light, &smooth), output, |(light, smooth)| (2.0 * light - smooth).max(0.0).sqrt())
}

/// Costly work on few pixels, each of which is then read 64 times.
fn enlarge(gpu: &mut Gpu<'_>, input: Frame<'_>, output: Frame<'_>) -> Result<()> {
    let small = step(gpu, input.extents()?.map(|it| it / 8), |point| {
        fold(0..8, input.at(point), |value, _| (value.exp() + value.sin()).ln())
    })?;
    gpu.generate(output, |[y, x]| small.at([y / 8, x / 8]))
}

fn softmax(gpu: &mut Gpu<'_>, input: Frame<'_>, output: Frame<'_>) -> Result<()> {
    let extents @ [rows, _] = input.extents()?;
    let (peaks, sums) = (gpu.scratch::<f32, 1>([rows])?, gpu.scratch::<f32, 1>([rows])?);
    gpu.reduce(Max, input, [1], &peaks)?;
    let powers = step(gpu, extents, |[y, x]| (input.at([y, x]) - peaks.at([y])).exp())?;
    gpu.reduce(Sum, &powers, [1], &sums)?;
    gpu.generate(output, |[y, x]| powers.at([y, x]) / sums.at([y]))
}

fn equalise(gpu: &mut Gpu<'_>, input: Frame<'_>, output: Frame<'_>) -> Result<()> {
    let levels = gpu.scratch::<u8, 2>(input.extents()?)?;
    let (counts, ranks) = (gpu.scratch::<u32, 1>([256])?, gpu.scratch::<f32, 1>([256])?);
    gpu.map(input, &levels, |value| (value.sqrt() * 255.0).cast())?;
    gpu.histogram(&levels, &counts, |level| level)?;
    gpu.prefix_sum(&counts, &ranks)?;
    gpu.map(&levels, output, |level| ranks.at([level.cast::<i32>()]) / ranks.at([255]))
}

fn product(gpu: &mut Gpu<'_>, input: Frame<'_>, output: Frame<'_>) -> Result<()> {
    let extents @ [side, _] = input.extents()?;
    let active = step(gpu, extents, |point| input.at(point).tanh())?;
    let products = step(gpu, extents, |[y, x]| {
        fold(0..side, 0.0_f32, |sum, k| active.at([y, k]).mul_add(input.at([k, x]), sum))
    })?;
    gpu.map(&products, output, |value| value.max(0.0))
}

/// A summed-area table.
fn integral(gpu: &mut Gpu<'_>, input: Frame<'_>, output: Frame<'_>) -> Result<()> {
    let rows = gpu.scratch::<f32, 2>(input.extents()?)?;
    gpu.prefix_sum(input, &rows)?;
    gpu.prefix_sum(rows.permute([1, 0]), output.permute([1, 0]))
}

#[operator(capture_eligible, trigger = on_spin)]
struct Pipeline {
    steps: Steps,
    /// The input and the output, each with its extents.
    ends: [(Buffer<f32>, [usize; 2]); 2],
}

impl Capture for Pipeline {
    fn record(&self, _: PipelinePorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let [input, output] =
            self.ends.each_ref().map(|(buffer, extents)| buffer.reshape(*extents));
        (self.steps)(gpu, input, output)
    }
}

pub(crate) fn run(race: &mut Race, options: &Options) -> anyhow::Result<()> {
    for (name, extents, [down, across], steps) in PIPELINES {
        let [height, width] =
            extents.map(|it| if race.only_checks() { it.min(LARGEST_CHECKED) } else { it });
        let noise: Vec<_> = (0..height * width).map(|_| fastrand::f32()).collect();
        let (input, smaller) = (Buffer::from_slice(&noise), [height / down, width / across]);
        let outputs = [(); 2].map(|()| Buffer::<f32>::zeros(smaller[0] * smaller[1]));
        let variants = [("unfused", false), ("fused", true)].map(|(variant, fuse)| {
            let ends =
                [(input.clone(), [height, width]), (outputs[usize::from(fuse)].clone(), smaller)];
            let outputs = &outputs;
            Variant::new(variant, move |purpose| {
                let frames = purpose.count(FRAMES);
                let graph = graph! {
                    let pipeline = Pipeline { steps, ends: ends.clone() };
                    let countdown = Countdown(frames);
                    region all: cuda_graph(fuse = fuse) { pipeline }
                };
                let report = graph.compile(options.clone())?.run()?;
                if fuse && purpose == Purpose::Check {
                    let (apart, together) =
                        (download(&outputs[0], options)?, download(&outputs[1], options)?);
                    ensure!(
                        apart == together && apart.iter().any(|&it| it != 0.0),
                        "fusing changed the output"
                    );
                }
                Ok(mean(report.elapsed, frames))
            })
        });
        race.run(name, noise.len().try_into()?, variants)?;
    }
    Ok(())
}
