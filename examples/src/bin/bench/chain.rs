//! `y = max(x * 1.5 + 0.25 + r, 0)`, as four operators.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Instant;

use hsdk_core::prelude::*;
use hsdk_examples::micros;

use crate::race::{Purpose, Race, Remark, Variant, mean};
use crate::torch;

const SIZES: [u32; 5] = [1 << 10, 1 << 14, 1 << 18, 1 << 22, 1 << 24];
const REPEAT: u32 = 20;

/// The last is measured only at the largest size, which no cache holds.
const BY_HAND: [&str; 7] = [
    "hand_launches",
    "hand_graph",
    "hand_graph_pdl",
    "hand_wide",
    "hand_wide_pdl",
    "hand_fused",
    "copy_limit",
];

type Row = Tensor<f32, Dyn1>;

#[operator(capture_eligible, trigger = on_spin, complete_after = self.launches)]
#[output(output: Row, shape = [self.x.len()])]
struct Scale {
    x: Buffer<f32>,
    launches: u32,
}

impl Capture for Scale {
    fn record(&self, io: ScalePorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(&self.x, io.output, |x| x * 1.5)
    }
}

#[operator(capture_eligible)]
#[input(input: Row)]
#[output(output: Row)]
struct Shift;

impl Capture for Shift {
    fn record(&self, io: ShiftPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, io.output, |x| x + 0.25)
    }
}

#[operator(capture_eligible)]
#[input(input: Row)]
#[output(output: Row)]
struct AddResidual {
    r: Buffer<f32>,
}

impl Capture for AddResidual {
    fn record(&self, io: AddResidualPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map((io.input, &self.r), io.output, |(x, r)| x + r)
    }
}

#[operator(capture_eligible)]
#[input(input: Row)]
struct Rectify {
    y: Buffer<f32>,
    expected: Option<Arc<[f32]>>,
}

impl Capture for Rectify {
    fn start(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        self.expected.iter().try_for_each(|_| cx.gpu().fill(&self.y, f32::NAN))
    }

    fn record(&self, io: RectifyPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, &self.y, |x| x.max(0.0))
    }

    fn stop(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        match &self.expected {
            Some(expected) if cx.download(&self.y)? != **expected => {
                Err("the output is wrong".into())
            }
            _ => Ok(()),
        }
    }
}

struct Data {
    x: Buffer<f32>,
    r: Buffer<f32>,
    y: Buffer<f32>,
    expected: Arc<[f32]>,
}

impl Data {
    fn random(size: u32) -> Self {
        let [x, r] =
            [(); 2].map(|()| (0..size).map(|_| 2.0 * fastrand::f32() - 1.0).collect::<Vec<_>>());
        let expected = x.iter().zip(&r).map(|(x, r)| (x * 1.5 + 0.25 + r).max(0.0)).collect();
        Self {
            y: Buffer::zeros(x.len()),
            x: Buffer::from_slice(&x),
            r: Buffer::from_slice(&r),
            expected,
        }
    }

    fn graph(&self, purpose: Purpose, launches: u32, fuse: bool, repeat: u32) -> Graph {
        let expected = (purpose == Purpose::Check).then(|| Arc::clone(&self.expected));
        graph! {
            let scale = Scale { x: self.x.clone(), launches };
            let shift = Shift;
            let add = AddResidual { r: self.r.clone() };
            let rectify = Rectify { y: self.y.clone(), expected };
            scale -> shift -> add -> rectify;
            region chain: cuda_graph(fuse = fuse, repeat = repeat) { scale, shift, add, rectify }
        }
    }
}

pub(crate) fn run(race: &mut Race, options: &Options, with_torch: bool) -> anyhow::Result<()> {
    for size in SIZES {
        // A session's start, its first audits and its end take up to a millisecond. So that they do not count, the variants
        // of one kernel get as much time as the others.
        let iterations = |name: &str| {
            let share = if ["fused", "repeat", "hand_fused"].contains(&name) { 6 } else { 1 };
            ((1 << 31) / size).clamp(200, 6000) / REPEAT * REPEAT * share
        };
        let (data, captures, starts) =
            (&Data::random(size), &RefCell::new(Vec::new()), &RefCell::new(Vec::new()));
        let ours = [
            ("ordinary", Dispatch::Ordinary, false, 1),
            ("unfused", Dispatch::Captured, false, 1),
            ("fused", Dispatch::Captured, true, 1),
            ("repeat", Dispatch::Captured, true, REPEAT),
        ];
        let ours = ours.map(|(name, dispatch, fuse, repeat)| {
            Variant::new(name, move |purpose| {
                let (launches, began) = (purpose.count(iterations(name) / repeat), Instant::now());
                let graph = data.graph(purpose, launches, fuse, repeat);
                let session = graph.compile(options.clone().dispatch(dispatch))?.start()?;
                let (started, report) = (began.elapsed(), session.wait()?);
                if (name, purpose) == ("fused", Purpose::Time) {
                    captures.borrow_mut().push(vec![micros(report.regions[0].capture_time)]);
                    starts.borrow_mut().push(vec![micros(started)]);
                }
                Ok(mean(report.elapsed, launches * repeat))
            })
        });
        let names = &BY_HAND[..BY_HAND.len() - usize::from(size != SIZES[4])];
        let by_hand =
            names.iter().map(|&name| race.by_hand("chain", &[name], size, iterations(name)));
        let by_hand = by_hand.collect::<anyhow::Result<Vec<_>>>()?.into_iter().flatten();
        let medians = race.run("chain", size, ours.into_iter().chain(by_hand))?;

        if let Some((ordinary, fused)) = medians.get("ordinary").zip(medians.get("fused")) {
            race.report(
                "chain",
                "capture",
                size,
                captures.take(),
                Remark::Saves(ordinary - fused),
            )?;
            race.report("chain", "start_up", size, starts.take(), Remark::None)?;
        }
    }
    if with_torch {
        torch::report(race, "chain", &SIZES)?;
    }
    Ok(())
}
