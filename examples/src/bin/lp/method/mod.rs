//! The graph: a window of iterations on the GPU, and a judge that visits the CPU once for each.

mod certificate;
mod ending;
mod judge;
mod kernels;
mod layout;
mod measure;
mod one_block;
mod quality;
mod shares;
mod steering;
mod window;

use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::anyhow;
use hsdk_core::Report;
use hsdk_core::prelude::*;
use hsdk_examples::RunFlags;

use self::ending::Ending;
use self::judge::Judge;
use self::quality::Quality;
use self::steering::Steering;
use self::window::Window;
use crate::prepare::Scaled;

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) tolerance: f64,
    pub(crate) window: u32,
    pub(crate) time_limit: Duration,
    pub(crate) iteration_limit: u64,
    /// The method projects onto the bounds, so it would never notice that no value lies within them.
    pub(crate) has_crossed_bounds: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Optimal,
    Infeasible,
    Unbounded,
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
    pub(crate) values: Vec<f64>,
    pub(crate) multipliers: Vec<f64>,
    /// The proof, for the rows of an infeasible problem or the columns of an unbounded one.
    pub(crate) ray: Option<Vec<f64>>,
}

type Watcher = Box<dyn FnMut(&Progress) -> Result<()> + Send>;

pub(crate) fn solve(
    problem: Arc<Scaled>,
    settings: Settings,
    flags: &RunFlags,
    watcher: Watcher,
) -> anyhow::Result<(Solution, Report)> {
    let ending = Ending::new(&problem, settings.tolerance);
    let steering = Steering::new(problem.step_size, settings.window);
    let (step, (solution, solved)) = (DeviceParam::new(steering.step()), mpsc::channel());
    let window = Window::new(&problem, step.clone()).map_err(|failure| anyhow!(failure))?;
    let (state, (began, descent)) = (window.fields().map(Clone::clone), Default::default());
    let graph = graph! {
        let window = window;
        let download = Download::new();
        let judge = Judge { problem, settings, steering, step, state, began, descent, ending, watcher, solution };

        window -> download -> judge;

        region iterations: cuda_graph(repeat = settings.window) { window, download }
    };
    let options = flags.options().partition("main", Binding::new().wait(Wait::Spin));
    let report = flags.run(graph.compile(options)?)?;
    Ok((solved.recv()?, report))
}
