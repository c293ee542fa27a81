//! Three frame pipelines of four operators each, on the GPU and on the host.

mod edges;
mod exposure;
mod pipeline;
mod preprocess;

use std::time::Instant;

use anyhow::{Result, ensure};
pub(crate) use edges::Edges;
pub(crate) use exposure::Exposure;
use hsdk_core::prelude::{Backend, Buffer, Options};
use hsdk_examples::micros;
use pipeline::{Pipeline, Run, Size};
pub(crate) use preprocess::Preprocess;

use crate::download::download;
use crate::race::{Purpose, Race, Remark, Variant, mean};
use crate::torch;

const SIZES: [Size; 2] = [Size { height: 1080, width: 1920 }, Size { height: 2160, width: 3840 }];
/// What is only checked need not be large.
const SMALL: Size = Size { height: 54, width: 96 };

const GPU_FRAMES: u32 = 1000;
const HOST_FRAMES: u32 = 4;

pub(crate) fn run<P: Pipeline>(race: &mut Race, options: &Options, with_torch: bool) -> Result<()> {
    let sizes = if race.only_checks() { &[SMALL][..] } else { &SIZES };
    for size in sizes {
        let (pipeline, pixels) = (&P::random(*size), size.pixels().try_into()?);
        if *size == SIZES[0] {
            let began = Instant::now();
            let graph =
                pipeline.graph(Run { frames: 1, fuse: true }, Buffer::zeros(pipeline.output_len()));
            graph.compile(options.clone())?.run()?;
            race.report(
                P::NAME,
                "first_frame",
                pixels,
                vec![vec![micros(began.elapsed())]],
                Remark::None,
            )?;
        }
        let ours = [("unfused", false), ("fused", true)]
            .map(|(name, fuse)| variant(name, pipeline, Run { frames: GPU_FRAMES, fuse }, options));
        let by_hand = race.by_hand(P::NAME, P::BY_HAND, pixels, GPU_FRAMES)?;
        race.run(P::NAME, pixels, ours.into_iter().chain(by_hand))?;
    }
    if with_torch {
        torch::report(race, P::NAME, &SIZES.map(|it| it.pixels().try_into().unwrap_or(u32::MAX)))?;
    }
    Ok(())
}

/// The host back end, beside plain loops.
pub(crate) fn run_on_host(race: &mut Race, options: &Options) -> Result<()> {
    on_host::<Edges>(race, options)?;
    on_host::<Preprocess>(race, options)?;
    on_host::<Exposure>(race, options)
}

fn on_host<P: Pipeline>(race: &mut Race, options: &Options) -> Result<()> {
    let size = if race.only_checks() { SMALL } else { SIZES[0] };
    let (pipeline, options) = (&P::random(size), &options.clone().backend(Backend::Host));
    let ours = variant(P::NAME, pipeline, Run { frames: HOST_FRAMES, fuse: true }, options);
    let mut next_frame = pipeline.plain_loops();
    let mut output = vec![bytemuck::Zeroable::zeroed(); pipeline.output_len()];
    let plain = Variant::new(P::PLAIN_NAME, move |_| {
        let began = Instant::now();
        (0..HOST_FRAMES).for_each(|_| next_frame(std::hint::black_box(&mut output)));
        Ok(mean(began.elapsed(), HOST_FRAMES))
    });
    race.run("host", size.pixels().try_into()?, [ours, plain]).map(drop)
}

fn variant<'a, P: Pipeline>(
    name: &'static str,
    pipeline: &'a P,
    run: Run,
    options: &'a Options,
) -> Variant<'a> {
    let output = Buffer::zeros(pipeline.output_len());
    Variant::new(name, move |purpose| {
        let frames = purpose.count(run.frames);
        let report = pipeline
            .graph(Run { frames, ..run }, output.clone())
            .compile(options.clone())?
            .run()?;
        if purpose == Purpose::Check {
            let (actual, mut next_frame) = (download(&output, options)?, pipeline.plain_loops());
            let mut expected = vec![bytemuck::Zeroable::zeroed(); actual.len()];
            (0..frames).for_each(|_| next_frame(&mut expected));
            ensure!(actual == expected, "the output is wrong");
        }
        Ok(mean(report.elapsed, frames))
    })
}
