//! What the example programs share: flags, messages, statistics, pictures and output files.

pub mod edges;
mod flags;
pub mod media;
mod staged;
#[cfg(feature = "vulkan")]
pub mod vulkan;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use flags::PlanShown;
pub use flags::RunFlags;
use hsdk_core::{Element, Memory, Receiver, Shape, Tensor};
pub use staged::Staged;

/// Prints an error on one line with its causes, and gives the exit code.
pub fn exit_code(result: anyhow::Result<()>) -> ExitCode {
    let Some(error) = result.err().filter(|error| !error.is::<PlanShown>()) else {
        return ExitCode::SUCCESS;
    };
    tell(format_args!("error: {}", hsdk_core::Failure::from(error)));
    ExitCode::FAILURE
}

/// Prints a line on standard error. Unlike `eprintln!`, it does not panic if nobody is reading.
pub fn tell(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// The elements of an outlet's next tensor, or why there is none.
pub fn receive<T: Element, S: Shape, M: Memory>(
    results: &Receiver<Tensor<T, S, M>>,
) -> anyhow::Result<Vec<T>> {
    match results.receive() {
        Some(tensor) => tensor.to_vec().map_err(anyhow::Error::msg),
        None => {
            Err(results.failure().map_or_else(|| anyhow::anyhow!("the run has ended"), Into::into))
        }
    }
}

/// A duration in microseconds.
pub fn micros(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e6
}

/// By the nearest rank.
///
/// # Panics
/// If there are no samples.
pub fn percentile(samples: &mut [f64], percent: usize) -> f64 {
    samples.sort_unstable_by(f64::total_cmp);
    samples[(samples.len() * percent).div_ceil(100) - 1]
}

/// Compiles the Rust code in the README and the manual.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/operators.md")]
#[doc = include_str!("../../docs/graphs.md")]
#[doc = include_str!("../../docs/regions.md")]
#[doc = include_str!("../../docs/green-contexts.md")]
#[doc = include_str!("../../docs/iterative-work.md")]
#[doc = include_str!("../../docs/gpu-work.md")]
#[doc = include_str!("../../docs/kernels.md")]
#[doc = include_str!("../../docs/stock-operators.md")]
#[doc = include_str!("../../docs/recordings.md")]
#[doc = include_str!("../../docs/running.md")]
#[doc = include_str!("../../docs/observing.md")]
#[doc = include_str!("../../docs/testing.md")]
#[doc = include_str!("../../docs/back-ends.md")]
#[doc = include_str!("../../docs/interop.md")]
#[doc = include_str!("../../docs/tutorial.md")]
struct Manual;
