//! Times edges between two processes, beside bare Zenoh. The second process is this program again.

mod bare;
mod keys;
mod pipelines;

use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};
use clap::Parser;
use hsdk_core::{Backend, Device, Pinned};
use hsdk_examples::{RunFlags, exit_code, percentile};

use crate::pipelines::Way;

/// A 1080p frame of four channels.
const FRAME: usize = 1920 * 1080 * 4;

/// Times edges between two processes, beside bare Zenoh on the loopback interface.
#[derive(Parser)]
#[command(name = "net_bench")]
struct Arguments {
    /// How often the cases take turns
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,

    /// Plays the other process of a case, at an address and with a folder of keys
    #[arg(long, hide = true, num_args = 3)]
    answer: Vec<String>,

    #[command(flatten)]
    run: RunFlags,
}

/// One process's part in a case.
pub(crate) struct Side<'a> {
    /// Whether it is the one that measures.
    leads: bool,
    address: &'a str,
    keys: &'a Path,
    run: &'a RunFlags,
}

type Case = (&'static str, &'static str, fn(&Side<'_>) -> Result<f64>);

const CASES: [Case; 9] = [
    ("64 bytes and an answer: bare Zenoh", "µs", bare::round_trip),
    ("64 bytes and an answer: hsdk on Zenoh", "µs", |it| {
        pipelines::round_trip::<Pinned>(it, 64, Way::Zenoh)
    }),
    ("64 bytes and an answer: hsdk on one host", "µs", |it| {
        pipelines::round_trip::<Pinned>(it, 64, Way::Local)
    }),
    ("1080p frames: bare Zenoh", "frames/s", bare::throughput),
    ("1080p frames: hsdk on Zenoh", "frames/s", |it| {
        pipelines::throughput::<Pinned>(it, Way::Zenoh, 0)
    }),
    ("1080p frames: hsdk on Zenoh, with TLS", "frames/s", |it| {
        pipelines::throughput::<Pinned>(it, Way::Tls, 0)
    }),
    ("8 KiB and an answer: shared memory", "µs", |it| {
        pipelines::round_trip::<Pinned>(it, 8 << 10, Way::Local)
    }),
    ("1080p and an answer: shared memory", "µs", |it| {
        pipelines::round_trip::<Pinned>(it, FRAME, Way::Local)
    }),
    ("4K and an answer: shared memory", "µs", |it| {
        pipelines::round_trip::<Pinned>(it, 4 * FRAME, Way::Local)
    }),
];

/// The steps for each pixel of a kernel that takes about as long as a frame's transfer.
const WORK: u32 = 8000;

const GPU_CASES: [Case; 5] = [
    ("1080p device frames: a long kernel alone", "frames/s", |it| pipelines::work_alone(it, WORK)),
    ("1080p device frames: Zenoh alone", "frames/s", |it| {
        pipelines::throughput::<Device>(it, Way::Zenoh, 0)
    }),
    ("1080p device frames: the kernel, and then Zenoh", "frames/s", |it| {
        pipelines::throughput::<Device>(it, Way::Zenoh, WORK)
    }),
    ("1080p from a kernel to a kernel's answer: CUDA IPC", "µs", |it| {
        pipelines::round_trip::<Device>(it, FRAME, Way::Local)
    }),
    ("The same, in spinning partitions", "µs", |it| {
        pipelines::round_trip::<Device>(it, FRAME, Way::Spinning)
    }),
];

fn main() -> ExitCode {
    exit_code(run(&Arguments::parse()))
}

fn run(Arguments { rounds, answer, run }: &Arguments) -> Result<()> {
    let mut cases = [&CASES[..], &GPU_CASES].concat();
    if let [case, address, keys] = &answer[..] {
        let (.., play) = cases
            .get(case.parse::<usize>()?)
            .ok_or_else(|| anyhow::anyhow!("there is no such case"))?;
        return play(&Side { leads: false, address, keys: keys.as_ref(), run }).map(drop);
    }
    let has_gpu =
        hsdk_core::Graph::builder().build().compile(run.options())?.backend() == Backend::Cuda;
    if !has_gpu {
        cases.truncate(CASES.len());
    }
    let keys = tempfile::tempdir()?;
    keys::write(keys.path())?;
    let mut results = vec![Vec::new(); cases.len()];
    for _ in 0..*rounds {
        for (index, (.., play)) in cases.iter().enumerate() {
            let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
            let mut other = Command::new(std::env::current_exe()?);
            let mut other = other
                .args(std::env::args_os().skip(1))
                .args(["--answer", &index.to_string(), &address])
                .arg(keys.path())
                .spawn()?;
            let result = play(&Side { leads: true, address: &address, keys: keys.path(), run })
                .inspect_err(|_| _ = other.kill());
            let status = other.wait()?;
            results[index].push(result?);
            ensure!(status.success(), "the other process has failed");
        }
    }
    for ((name, unit, _), mut each) in cases.iter().zip(results) {
        let median = percentile(&mut each, 50);
        println!("{name:52} {median:8.1} {unit} ({:.1} to {:.1})", each[0], each[each.len() - 1]);
    }
    if !has_gpu {
        println!("The cases with device frames are left out, since this is the host back end");
    }
    Ok(())
}

/// How many round trips a case makes, and how many frames it streams. The first tenth is not timed.
const TRIPS: usize = 1000;
const FRAMES: usize = 300;

fn median_trip(mut times: Vec<f64>) -> f64 {
    times
        .get_mut(TRIPS / 10..)
        .filter(|it| !it.is_empty())
        .map_or(f64::NAN, |it| percentile(it, 50))
}

/// Of the times at which frames have arrived.
#[expect(clippy::cast_precision_loss, reason = "they are few")]
fn rate(arrivals: &[std::time::Instant]) -> f64 {
    let [first, .., last] = arrivals.get(FRAMES / 10..).unwrap_or_default() else {
        return f64::NAN;
    };
    (arrivals.len() - FRAMES / 10 - 1) as f64 / (*last - *first).as_secs_f64()
}
