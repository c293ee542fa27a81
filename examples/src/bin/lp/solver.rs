//! The graph: a window of iterations on the GPU, and a judge that visits the CPU once for each.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use hsdk_core::Report;
use hsdk_core::prelude::*;
use hsdk_examples::RunFlags;

use crate::kernels::{Fields, Step, Sums};
use crate::scaling::{Scaled, Units};
use crate::steering::{Quality, Steering};
use crate::window::{Totals, Window};

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) tolerance: f64,
    pub(crate) window: u32,
    pub(crate) time_limit: Duration,
    pub(crate) iteration_limit: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Optimal,
    TimeLimit,
    IterationLimit,
}

/// Where the solve stands after a window.
#[derive(Clone, Copy)]
pub(crate) struct Progress {
    pub(crate) iterations: u64,
    pub(crate) elapsed: Duration,
    pub(crate) quality: Quality,
}

/// In the scaled problem's units.
pub(crate) struct Solution {
    pub(crate) status: Status,
    pub(crate) progress: Progress,
    pub(crate) columns: Fields<Vec<f64>>,
    pub(crate) rows: Fields<Vec<f64>>,
}

type Watcher = Box<dyn FnMut(&Progress) -> Result<()> + Send>;

/// It holds the region's one egress slot while it decides, so the next window has its new step.
#[operator]
#[input(input: Totals<Pinned>)]
struct Judge {
    settings: Settings,
    units: Units,
    steering: Steering,
    step: DeviceParam<Step>,
    state: [Buffer<f64>; 2],
    began: Option<Instant>,
    watcher: Watcher,
    solution: mpsc::Sender<Solution>,
}

impl Compute for Judge {
    fn compute(&mut self, mut io: JudgePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let totals = io.input.receive()?;
        let sums: &[Sums; 2] = bytemuck::cast_slice(cx.read(&totals)?).try_into()?;
        let progress = Progress {
            iterations: (cx.index() + 1) * u64::from(self.settings.window),
            elapsed: self.began.get_or_insert(totals.metadata().capture_time).elapsed(),
            quality: Quality::new(&sums[1], self.units),
        };
        (self.watcher)(&progress)?;

        let Settings { tolerance, time_limit, iteration_limit, .. } = self.settings;
        let is_close = progress.quality.errors().iter().all(|&error| error < tolerance);
        let status = match () {
            () if is_close && sums[1].misfits == 0.0 => Some(Status::Optimal),
            () if progress.iterations >= iteration_limit => Some(Status::IterationLimit),
            () if progress.elapsed >= time_limit => Some(Status::TimeLimit),
            () => None,
        };
        if let Some(status) = status {
            let [columns, rows] =
                [cx.download(&self.state[0])?, cx.download(&self.state[1])?].map(Fields);
            cx.request_completion();
            return Ok(self.solution.send(Solution { status, progress, columns, rows })?);
        }
        self.steering.after_window(sums, &progress.quality);
        self.step.set(self.steering.step());
        Ok(())
    }
}

pub(crate) fn solve(
    problem: &Scaled,
    settings: Settings,
    flags: &RunFlags,
    watcher: Watcher,
) -> anyhow::Result<(Solution, Report)> {
    let steering = Steering::new(problem.step_size(), settings.window);
    let (step, (solution, solved)) = (DeviceParam::new(steering.step()), mpsc::channel());
    let window = Window::new(problem, settings.tolerance, step.clone())
        .map_err(|failure| anyhow!(failure))?;
    let (units, state) = (problem.units, window.state());
    let graph = graph! {
        let window = window;
        let download = Download::new();
        let judge = Judge { settings, units, steering, step, state, began: None, watcher, solution };

        window -> download -> judge;

        region iterations: cuda_graph(repeat = settings.window) { window, download }
    };
    let options = flags.options().partition("main", Binding::new().wait(Wait::Spin));
    let report = flags.run(graph.compile(options)?)?;
    Ok((solved.recv()?, report))
}
