//! Finds the strongest frequencies in a radio recording. The GPU's part is in `pipeline`.

#![expect(
    clippy::cast_possible_truncation,
    clippy::cast_precision_loss,
    clippy::cast_sign_loss,
    reason = "counts of samples become levels and frequencies"
)]

mod pipeline;
mod samples;
mod segments;
mod waterfall;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Parser, value_parser};
use hsdk_core::{Complex, Report};
use hsdk_examples::{RunFlags, exit_code, tell};
use serde_json::json;

use crate::pipeline::Pipeline;
use crate::samples::{Format, Samples};
use crate::segments::{MIN_SAMPLES, Segments};
use crate::waterfall::Waterfall;

/// What is so far below the strongest peak may be one of its side lobes.
const RANGE_DB: f64 = 90.0;

/// Prints the strongest frequencies in a file of raw IQ samples.
///
/// They are relative to the frequency that the radio was tuned to. A tone of full scale that lasts throughout has 0 dB.
#[derive(Parser)]
#[command(name = "spectrum")]
struct Arguments {
    /// Pairs of I and Q, little-endian, without a header; `-` is standard input
    file: PathBuf,

    /// Samples per second, such as 2400000, 2.4e6 or 2.4M
    #[arg(long, value_name = "HZ", value_parser = parse_rate, allow_negative_numbers = true)]
    rate: f64,

    /// How a sample is stored; by default what the file's extension says, and otherwise cf32
    #[arg(long, value_enum)]
    format: Option<Format>,

    /// The number of frequencies that are told apart; it is even
    #[arg(long, value_name = "N", default_value_t = 4096, value_parser = value_parser!(u32).range(16..=1 << 20))]
    bins: u32,

    /// How many peaks to print at most
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u16).range(1..=100))]
    peaks: u16,

    /// Draw how the spectrum changes, as a PNG with the lowest frequency on the left and the start at the top
    #[arg(long, value_name = "FILE")]
    waterfall: Option<PathBuf>,

    /// Print one line of JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    run: RunFlags,
}

fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix("Hz").unwrap_or(text);
    let prefixed = [('k', 1e3), ('K', 1e3), ('M', 1e6), ('G', 1e9)];
    let prefixed =
        prefixed.into_iter().find_map(|(prefix, unit)| Some((number.strip_suffix(prefix)?, unit)));
    let (number, unit) = prefixed.unwrap_or((number, 1.0));
    let rate = number.trim().parse().ok().map(|it: f64| it * unit);
    rate.filter(|it| *it > 0.0 && it.is_finite())
        .ok_or("it must be a positive number, which may end in k, M or G")
}

fn main() -> ExitCode {
    exit_code(run(&Arguments::parse()))
}

fn run(arguments: &Arguments) -> Result<()> {
    arguments.run.spare(&arguments.file)?;
    ensure!(arguments.bins.is_multiple_of(2), "`--bins` must be even, not {}", arguments.bins);
    let segments = Segments::new(arguments.bins as usize);
    let mut samples = Samples::open(&arguments.file, arguments.format)?;
    let mut waterfall =
        arguments.waterfall.as_deref().map(|path| Waterfall::create(path, segments)).transpose()?;
    // They are ranked by their bins, and a top between two bins may overtake some.
    let pipeline = Pipeline::start(segments, 2 * usize::from(arguments.peaks), &arguments.run)?;

    let (mut block, mut peaks, mut blocks, mut total_weight) =
        (vec![Complex::ZERO; segments.hop()], Vec::new(), 0_u64, 0.0);
    samples.fill(&mut block, segments.block_len())?;
    let (count, name) = (samples.count, &samples.name);
    ensure!(
        count >= u64::from(MIN_SAMPLES),
        "a spectrum needs {MIN_SAMPLES} samples, but {name} has {count}"
    );
    while !block.is_empty() {
        let first = if blocks == 0 { segments.hop() } else { 0 };
        let (results, weights) =
            (pipeline.add(&block, first)?, || segments.weights(first..block.len()));
        waterfall.iter_mut().for_each(|it| it.add(&results.powers, weights()));
        peaks = results.peaks;
        (blocks, total_weight) = (blocks + 1, total_weight + weights().sum::<f64>());
        block.drain(..block.len().min(segments.block_step()));
        samples.fill(&mut block, segments.block_len())?;
    }
    let Report { backend, device, .. } = pipeline.finish()?;

    // The pipeline has taken the plain mean of all rows.
    let gain = 10.0 * (blocks as f64 * segments.rows as f64 / total_weight).log10();
    let turns = |bin: f32| (f64::from(bin) / segments.bins as f64).rem_euclid(1.0) - 0.5;
    let mut peaks: Vec<_> = peaks
        .iter()
        .map(|&[bin, db]| [turns(bin) * arguments.rate, f64::from(db) + gain])
        .collect();
    peaks.sort_by(|one, other| other[1].total_cmp(&one[1]));
    let floor = peaks.first().map_or(0.0, |[_, db]| db - RANGE_DB);
    peaks.retain(|&[_, db]| db > floor);
    peaks.truncate(arguments.peaks.into());

    print(&peaks, samples.count, arguments)?;
    waterfall.map(Waterfall::save).transpose()?;
    let (count, format) = (samples.count, samples.format);
    tell(format_args!("{count} samples of {format} on the {backend} back end ({device})"));
    Ok(())
}

fn print(peaks: &[[f64; 2]], samples: u64, arguments: &Arguments) -> io::Result<()> {
    let (out, bin_hz) = (&mut io::stdout().lock(), arguments.rate / f64::from(arguments.bins));
    if arguments.json {
        let peaks: Vec<_> = peaks.iter().map(|[hz, db]| json!({ "hz": hz, "db": db })).collect();
        return writeln!(
            out,
            "{}",
            json!({ "samples": samples, "bin_hz": bin_hz, "peaks": peaks })
        );
    }
    if peaks.is_empty() {
        return writeln!(out, "no peaks");
    }
    // To about a hundredth of a bin.
    let decimals = (2.0 - bin_hz.log10()).ceil().clamp(0.0, 20.0) as usize;
    peaks.iter().try_for_each(|[hz, db]| writeln!(out, "{hz:+14.decimals$} Hz {db:7.1} dB"))
}
