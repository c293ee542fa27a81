//! Reads a linear program from a file in MPS or in the CPLEX LP format, plain or gzipped.

mod cplex;
mod mps;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use flate2::read::MultiGzDecoder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::problem::Problem;

/// A smaller text is read before anyone could see a progress bar.
const LARGE: usize = 4 << 20;

/// Writers spell an absent limit as 1e20, 1e30 or more.
const INFINITE: f64 = 1e20;

const RELAXED: &str = "the problem has integer variables; its LP relaxation is solved";

/// Gives the problem, and a warning for whatever had to be ignored or assumed.
pub(crate) fn file(path: &Path) -> Result<(Problem, Vec<String>)> {
    let parsed = std::fs::read(path).map_err(Into::into).and_then(parse);
    parsed.with_context(|| format!("cannot read {}", path.display()))
}

fn parse(bytes: Vec<u8>) -> Result<(Problem, Vec<String>)> {
    let text = auto_encoder::auto_encode_bytes(&unpack(bytes)?);
    // DOS ends a text file with Ctrl-Z.
    let text = text.trim_end_matches('\x1a');
    let progress =
        if text.len() < LARGE { ProgressBar::hidden() } else { ProgressBar::no_length() };
    let style = ProgressStyle::with_template("reading {wide_bar} {bytes}/{total_bytes}")?;
    let progress = progress.with_style(style).with_finish(ProgressFinish::AndClear);
    progress.set_length(text.len() as u64);
    let parse = if cplex::begins(text) { cplex::parse } else { mps::parse };
    let (problem, warnings) = parse(text, &progress)?;
    // Two such columns could have become one.
    if let Some(name) =
        problem.column_names.iter().find(|it| it.contains(char::REPLACEMENT_CHARACTER))
    {
        bail!("the name {name:?} is not valid in the file's encoding");
    }
    Ok((problem, warnings))
}

fn unpack(bytes: Vec<u8>) -> Result<Vec<u8>> {
    match bytes[..] {
        [0x1f, 0x8b, ..] => {
            let mut unpacked = Vec::new();
            let read = MultiGzDecoder::new(&bytes[..]).read_to_end(&mut unpacked);
            read.map(|_| unpacked).context("the gzip data is truncated or damaged")
        }
        [b'B', b'Z', b'h', ..] | [0xfd, b'7', b'z', b'X', ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            bail!("the file is compressed, but not with gzip: unpack it first")
        }
        _ => Ok(bytes),
    }
}

/// The lines, whether they end as on Unix, on Windows or on an old Mac.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'))
}

/// `value` as a bound, a right-hand side or a range, where huge means infinite.
fn limit(value: f64) -> f64 {
    if value.abs() >= INFINITE { f64::INFINITY.copysign(value) } else { value }
}

/// Also refuses the NaN that an infinite range makes of an infinite right-hand side.
fn check_infinities(name: &str, [lower, upper]: [f64; 2]) -> Result<()> {
    let can_be_met = lower < f64::INFINITY && upper > f64::NEG_INFINITY;
    anyhow::ensure!(can_be_met, "{name:?} gets an infinite bound that no value can meet");
    Ok(())
}
