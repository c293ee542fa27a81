//! Times a small region that the main thread drives, as the baseline of the Python package's `bench.py`.

use std::process::ExitCode;
use std::time::Instant;

use anyhow::ensure;
use hsdk_core::prelude::*;
use hsdk_core::{GpuVisible, Receiver, Sender};
use hsdk_examples::{exit_code, micros, percentile, receive};

const LEN: u16 = 1024;
const FRAMES: usize = 2000;

#[operator(capture_eligible)]
#[input(input: Tensor<f32, Dyn1>)]
#[output(output: Tensor<f32, Dyn1>)]
struct Affine;

impl Capture for Affine {
    fn record(&self, io: AffinePorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, io.output, |x| x * 2.0 + 3.0)
    }
}

/// The median microseconds from sending a copy of a frame to having a copy of its result.
fn time<M: GpuVisible>(
    graph: Graph,
    wait: Wait,
    frames: &Sender<Vec<f32>>,
    results: &Receiver<Tensor<f32, Dyn1, M>>,
) -> anyhow::Result<f64> {
    let _session =
        graph.compile(Options::new().partition("main", Binding::new().wait(wait)))?.start()?;
    let (frame, mut times): (Vec<f32>, _) = ((0..LEN).map(f32::from).collect(), Vec::new());
    for _ in 0..FRAMES {
        let began = Instant::now();
        frames.send(frame.clone())?;
        let result = receive(results)?;
        times.push(micros(began.elapsed()));
        ensure!(result[..2] == [3.0, 5.0], "the result is wrong");
    }
    Ok(percentile(&mut times, 50))
}

fn on_device(wait: Wait) -> anyhow::Result<f64> {
    let ((inlet, frames), (outlet, results)) =
        (TensorInlet::<f32, Dyn1, Device>::new([LEN.into()], 16), Outlet::new());
    let graph = graph! {
        let source = inlet;
        let affine = Affine;
        let sink = outlet;
        source -> affine -> sink;
        region work: cuda_graph { affine }
    };
    time(graph, wait, &frames, &results)
}

fn pinned(wait: Wait) -> anyhow::Result<f64> {
    let ((inlet, frames), (outlet, results)) =
        (TensorInlet::<f32, Dyn1>::new([LEN.into()], 16), Outlet::new());
    let graph = graph! {
        let source = inlet;
        let upload = Upload::new();
        let affine = Affine;
        let download = Download::new();
        let sink = outlet;
        source -> upload -> affine -> download -> sink;
        region work: cuda_graph { upload, affine, download }
    };
    time(graph, wait, &frames, &results)
}

fn run() -> anyhow::Result<()> {
    let mut rows = Vec::new();
    for wait in [Wait::Sleep, Wait::Spin] {
        rows.extend([
            ("device", wait.to_string(), on_device(wait)?),
            ("pinned", wait.to_string(), pinned(wait)?),
        ]);
    }
    Ok(serde_json::to_writer(std::io::stdout(), &rows)?)
}

fn main() -> ExitCode {
    exit_code(run())
}
