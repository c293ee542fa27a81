//! Relaxes a plate's temperatures until they settle, in one launch, and checks them against the CPU.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::mpsc;

use anyhow::ensure;
use clap::Parser;
use hsdk_core::prelude::*;
use hsdk_examples::{RunFlags, exit_code};

const SIDE: usize = 32;
/// Sweeps between two looks at the change. It is even, so that each trip begins in the same grid.
const WINDOW: usize = 20;
const MOST_TRIPS: u32 = 10_000;

type Plate<M = Device> = Tensor<f32, Shape2<SIDE, SIDE>, M>;

/// Solves Laplace's equation on a square plate with one hot edge, by Jacobi's method.
#[derive(Parser)]
#[command(name = "jacobi")]
struct Arguments {
    /// End when no temperature changes by more than this in a sweep
    #[arg(long, default_value_t = 1e-4)]
    tolerance: f32,

    #[command(flatten)]
    run: RunFlags,
}

fn cold_plate() -> Vec<f32> {
    (0..SIDE * SIDE).map(|cell| if cell < SIDE { 100.0 } else { 0.0 }).collect()
}

#[operator(capture_eligible, trigger = on_spin, complete_after = 1)]
#[output(output: Plate)]
struct Relax {
    grids: [Buffer<f32>; 2],
    tolerance: DeviceParam<f32>,
    settled: DeviceFlag,
}

impl Relax {
    fn new(tolerance: f32, settled: DeviceFlag) -> Self {
        Self {
            grids: [(); 2].map(|()| Buffer::from_slice(&cold_plate())),
            tolerance: DeviceParam::new(tolerance),
            settled,
        }
    }
}

impl Capture for Relax {
    fn record(&self, io: RelaxPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let [from, to] =
            [0, 1].map(|offset| self.grids[(gpu.iteration() + offset) % 2].reshape([SIDE; 2]));
        // The cells at the edge keep their temperatures.
        gpu.generate(to.slice([1..SIDE - 1, 1..SIDE - 1]), |[y, x]| {
            let at = |dy: i32, dx: i32| from.at([y + 1 + dy, x + 1 + dx]);
            (at(0, -1) + at(0, 1) + at(-1, 0) + at(1, 0)) * 0.25
        })?;
        if gpu.iteration() + 1 == gpu.iterations() {
            let (changes, largest) = (gpu.scratch([SIDE; 2])?, gpu.scratch([])?);
            gpu.map((from, to), &changes, |(from, to)| (to - from).abs())?;
            gpu.reduce(Max, &changes, [0, 1], &largest)?;
            let inputs = (&largest, &self.tolerance);
            gpu.map(inputs, &self.settled, |(change, tolerance)| change.le(tolerance).cast())?;
            gpu.copy(to, io.output)?;
        }
        Ok(())
    }
}

/// Hands over the plate, and the trips that it took.
#[operator]
#[input(input: Plate<Pinned>)]
struct Finish {
    settled: DeviceFlag,
    result: mpsc::Sender<(Vec<f32>, u32)>,
}

impl Compute for Finish {
    fn compute(&mut self, mut io: FinishPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let plate = io.input.receive()?.to_vec()?;
        Ok(self.result.send((plate, cx.download(self.settled.trips())?[0]))?)
    }
}

/// Returns the largest change.
fn sweep(from: &[f32], to: &mut [f32]) -> f32 {
    let inner = (1..SIDE - 1).flat_map(|y| (1..SIDE - 1).map(move |x| y * SIDE + x));
    inner.fold(0.0, |change, cell| {
        to[cell] = (from[cell - 1] + from[cell + 1] + from[cell - SIDE] + from[cell + SIDE]) * 0.25;
        change.max((to[cell] - from[cell]).abs())
    })
}

fn on_the_cpu(tolerance: f32) -> Option<(Vec<f32>, u32)> {
    let (mut from, mut to) = (cold_plate(), cold_plate());
    let trips = (1..=MOST_TRIPS).find(|_| {
        let last_change = (0..WINDOW).fold(0.0, |_, _| {
            let change = sweep(&from, &mut to);
            std::mem::swap(&mut from, &mut to);
            change
        });
        last_change <= tolerance
    })?;
    Some((from, trips))
}

fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let tolerance = arguments.tolerance;
    ensure!(tolerance >= 0.0, "the tolerance is {tolerance}, which no change can be within");
    let (settled, (result, solved)) = (DeviceFlag::new(), mpsc::channel());
    let graph = graph! {
        let relax = Relax::new(tolerance, settled.clone());
        let download = Download::new();
        let finish = Finish { settled: settled.clone(), result };

        relax -> download -> finish;

        region solve: cuda_graph(repeat = WINDOW, until = settled, limit = MOST_TRIPS) { relax, download }
    };
    let report = arguments.run.run(graph.compile(arguments.run.options())?)?;
    let ((plate, trips), out) = (solved.recv()?, &mut io::stdout());

    let (sweeps, middle) = (trips as usize * WINDOW, plate[SIDE / 2 * SIDE + SIDE / 2]);
    writeln!(out, "{report}\n\n{sweeps} sweeps in {trips} trips; the middle is at {middle:.3}")?;
    ensure!(Some((plate, trips)) == on_the_cpu(tolerance), "the CPU gives another result");
    Ok(writeln!(out, "jacobi PASS")?)
}

fn main() -> ExitCode {
    exit_code(run(&Arguments::parse()))
}
