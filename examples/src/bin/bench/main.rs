//! Measures the library, through its public API, beside the same work written by hand.

mod affinity;
mod baseline;
mod branches;
mod chain;
mod countdown;
mod download;
mod frames;
mod fusion;
mod heap;
mod hop;
mod idle;
mod null;
mod race;
mod relays;
mod round_trip;
mod scale;
mod torch;
mod vision;

use std::num::NonZero;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use hsdk_core::prelude::{Backend, Binding, Options, Wait};
use hsdk_examples::exit_code;

use crate::race::{Mode, Race};
use crate::vision::{Edges, Exposure, Preprocess};

/// Measures hsdk beside hand-written CUDA C++, which it builds with `nvcc`.
///
/// Each variant's output is checked on random data first. Then the variants take turns, in
/// rounds. In `round_trip`, `cross_partition` and `spsc_ring` a sample is one request. Elsewhere it is
/// the mean of a round, so that p99 is the slowest round and says nothing about single launches. The
/// spread is the interquartile range of the rounds' medians, over the median.
#[derive(Parser)]
#[command(name = "bench")]
struct Arguments {
    /// What to measure; by default, everything. `host`, `hop`, `idle` and `scale` need no GPU
    #[arg(value_enum)]
    case: Option<Case>,

    /// How many turns each variant takes. On a shared host, more make the medians steadier
    #[arg(long, default_value = "11")]
    rounds: NonZero<usize>,

    /// Print one JSON object a line
    #[arg(long)]
    json: bool,

    /// Add torch.compile in a CUDA Graph to `chain` and the three frame pipelines, through `python3`. It runs last, and takes no turns
    #[arg(long)]
    torch: bool,

    /// Only check hsdk's outputs, on the host back end if there is no GPU
    #[arg(long, conflicts_with_all = ["json", "torch"])]
    check: bool,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Case {
    /// Luma, blur, Sobel and bytes, at 1080p and 2160p
    Edges,
    /// NV12 to a detector's letterboxed planes of halves, at 1080p and 2160p
    Preprocess,
    /// A gain that follows the mean of the frame, at 1080p and 2160p
    Exposure,
    /// Sixteen other pipelines, each fused and not
    Fusion,
    /// The three frame pipelines on the host back end, beside plain loops
    Host,
    /// Four elementwise kernels, at five sizes
    Chain,
    /// Four branches of three small kernels, each of which is busy for `size` cycles
    Branches,
    /// One value from the host through some stages and back
    RoundTrip,
    /// A hundred empty kernels
    Null,
    /// A 1080p upload, kernel and download
    Frames,
    /// A 64-byte value from one operator to the next
    Hop,
    /// A frame of ten hops, alone and beside 1,000 operators that have nothing to do
    Idle,
    /// What ten times as many operators, regions, streams, queued samples or parameters cost
    Scale,
}

fn run(arguments: &Arguments) -> Result<()> {
    let (mode, backend) = match arguments {
        Arguments { check: true, .. } => (Mode::Check, Backend::detect()),
        Arguments { json: true, .. } => (Mode::Json, Backend::Cuda),
        _ => (Mode::Table, Backend::Cuda),
    };
    // The hand-written code runs on the same CPU, and also polls while it waits.
    let binding = Binding::new().cpus([affinity::two_cpus()?[0]]).wait(Wait::Spin);
    let options = Options::new().backend(backend).partition("main", binding);
    let race = &mut Race::new(mode, arguments.rounds.get());
    for case in arguments.case.as_ref().map_or(Case::value_variants(), std::slice::from_ref) {
        match case {
            Case::Edges => vision::run::<Edges>(race, &options, arguments.torch),
            Case::Preprocess => vision::run::<Preprocess>(race, &options, arguments.torch),
            Case::Exposure => vision::run::<Exposure>(race, &options, arguments.torch),
            Case::Fusion => fusion::run(race, &options),
            Case::Host => vision::run_on_host(race, &options),
            Case::Chain => chain::run(race, &options, arguments.torch),
            Case::Branches => branches::run(race, &options),
            Case::RoundTrip => round_trip::run(race, &options),
            Case::Null => null::run(race, &options),
            Case::Frames => frames::run(race, &options),
            Case::Hop => hop::run(race),
            Case::Idle => idle::run(race),
            Case::Scale => scale::run(race),
        }?;
    }
    Ok(())
}

fn main() -> ExitCode {
    exit_code(run(&Arguments::parse()))
}
