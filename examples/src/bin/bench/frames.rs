//! A 1080p RGBA frame from pinned memory, through a kernel, and back.

use std::sync::Arc;

use hsdk_core::prelude::*;

use crate::race::{Purpose, Race, Variant, mean};

const PIXELS: u32 = 1920 * 1080;
const FRAMES: u32 = 150;
const COLOURS: u32 = 0x00FF_FFFF;

type Frame<M = Device> = Tensor<u32, Shape2<1080, 1920>, M>;

/// What the host writes and reads of each frame. A camera and a display would fill and drain the
/// slots, so a timed run touches only the first pixel, as the baseline does.
type Pixels = Arc<[u32]>;

fn pixel(base: u32, frame: u64) -> u32 {
    base ^ u32::try_from(frame).unwrap_or(0)
}

#[operator(trigger = on_spin, complete_after = self.frames)]
#[output(output: Frame<Pinned>)]
struct Camera {
    frames: u32,
    pixels: Pixels,
}

impl Compute for Camera {
    fn compute(&mut self, mut io: CameraPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let mut frame = io.output.loan()?;
        for (target, &base) in cx.write(&mut frame)?.iter_mut().zip(&*self.pixels) {
            *target = pixel(base, cx.index());
        }
        io.output.emit(frame)
    }
}

#[operator(capture_eligible)]
#[input(input: Frame)]
#[output(output: Frame)]
struct Invert;

impl Capture for Invert {
    fn record(&self, io: InvertPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, io.output, |pixel| pixel ^ COLOURS)
    }
}

#[operator]
#[input(input: Frame<Pinned>)]
struct Screen(Pixels);

impl Compute for Screen {
    fn compute(&mut self, mut io: ScreenPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let frame = io.input.receive()?;
        let mut pairs = cx.read(&frame)?.iter().zip(&*self.0);
        let is_right = pairs.all(|(&found, &base)| found == pixel(base, cx.index()) ^ COLOURS);
        if is_right { Ok(()) } else { Err("the output is wrong".into()) }
    }
}

pub(crate) fn run(race: &mut Race, options: &Options) -> anyhow::Result<()> {
    let ours = [("slots1", 1), ("slots2", 2)].map(|(name, slots)| {
        Variant::new(name, move |purpose| {
            let touched = if purpose == Purpose::Check { PIXELS } else { 1 };
            let pixels: Pixels = (0..touched).map(|_| fastrand::u32(..)).collect();
            let frames = purpose.count(FRAMES);
            let graph = graph! {
                let camera = Camera { frames, pixels: Arc::clone(&pixels) };
                let upload = Upload::new();
                let invert = Invert;
                let download = Download::new();
                let screen = Screen(pixels);
                camera -> upload -> invert -> download -> screen;
                region frame: cuda_graph(slots = slots) { upload, invert, download }
            };
            Ok(mean(graph.compile(options.clone())?.start()?.wait()?.elapsed, frames))
        })
    });
    let by_hand = race.by_hand("frames", &["hand_slots1", "hand_slots2"], PIXELS, FRAMES)?;
    race.run("frames", PIXELS, ours.into_iter().chain(by_hand)).map(drop)
}
