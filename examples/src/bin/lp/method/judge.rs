//! The operator that visits the CPU after each window, and decides how the solve goes on.

use std::sync::{Arc, mpsc};
use std::time::Instant;

use hsdk_core::prelude::*;

use super::certificate::{Claim, Search};
use super::layout::Field::{Anchor, Candidate, Cost};
use super::layout::{Fields, Step};
use super::measure::{Sums, Totals};
use super::quality::Quality;
use super::steering::Steering;
use super::{Progress, Settings, Solution, Status, Watcher};
use crate::prepare::Scaled;

/// With up to so many nonzeros it costs little to make sure. Such a solve goes on towards [`FINE`] errors, for at most three
/// times as long, and ends with a search for a ray. That brings out a contradiction that is spread thinly over many rows.
const SMALL: usize = 1 << 16;
const FINE: f64 = 1e-7;

/// It holds the region's one egress slot while it decides, so the next window has its new step.
#[operator]
#[input(input: Totals<Pinned>)]
pub(super) struct Judge {
    pub(super) problem: Arc<Scaled>,
    pub(super) settings: Settings,
    pub(super) steering: Steering,
    pub(super) step: DeviceParam<Step>,
    /// The columns' fields, and the rows'.
    pub(super) state: [Fields; 2],
    pub(super) began: Option<Instant>,
    /// A ray along which the cost falls without end. Once there is one, only a feasible point is sought.
    pub(super) descent: Option<Vec<f64>>,
    /// The iteration at which the tolerance was first met.
    pub(super) first_close: Option<u64>,
    pub(super) watcher: Watcher,
    pub(super) solution: mpsc::Sender<Solution>,
}

impl Compute for Judge {
    fn compute(&mut self, mut io: JudgePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let totals = io.input.receive()?;
        let sums: Sums = bytemuck::cast_slice(cx.read(&totals)?)[0];
        let progress = Progress {
            iterations: (cx.index() + 1) * u64::from(self.settings.window),
            elapsed: self.began.get_or_insert(totals.metadata().capture_time).elapsed(),
            quality: Quality::new(&sums, &self.problem),
        };
        (self.watcher)(&progress)?;
        if !(sums.columns.drift + sums.rows.drift).is_finite() {
            return Err("the iterates have grown beyond double precision".into());
        }

        let mut status = self.status(&progress);
        let is_suspect = self.steering.after_window(&sums) || (status.is_some() && self.is_small());
        let step = self.steering.step();
        self.step.set(step);
        if status.is_none() && !(is_suspect && step.restarts != 0) {
            return Ok(());
        }

        let [columns, rows] = &self.state;
        let (x, y) = (columns.download(Candidate, cx)?, rows.download(Candidate, cx)?);
        let (problem, budget, mut ray) = (&*self.problem, progress.iterations / 8 + 100, None);
        if is_suspect && !self.settings.has_crossed_bounds {
            ray = Search::new(Claim::Infeasible, problem, budget)
                .run([&rows.download(Anchor, cx)?, &y], &x);
            status = ray.as_ref().map_or(status, |_| Some(Status::Infeasible));
        }
        if is_suspect && self.descent.is_none() && matches!(status, None | Some(Status::Optimal)) {
            self.descent = Search::new(Claim::NoLowestCost, problem, budget)
                .run([&columns.download(Anchor, cx)?, &x], &y);
            if self.descent.is_some() {
                return self.start_without_costs(cx);
            }
        }
        let Some(status) = status else { return Ok(()) };
        let ray = ray.or(self.descent.take().filter(|_| status == Status::Unbounded));
        cx.request_completion();
        Ok(self.solution.send(Solution { status, progress, values: x, multipliers: y, ray })?)
    }
}

impl Judge {
    /// Why the solve would end here, unless a ray is found.
    fn status(&mut self, &Progress { iterations, elapsed, quality }: &Progress) -> Option<Status> {
        let limit = match () {
            () if self.settings.has_crossed_bounds => return Some(Status::Infeasible),
            () if iterations >= self.settings.iteration_limit => Some(Status::IterationLimit),
            () if elapsed >= self.settings.time_limit => Some(Status::TimeLimit),
            () => None,
        };
        let (errors, status) = match self.descent {
            Some(_) => (&[quality.primal_residual][..], Status::Unbounded),
            None => (&quality.errors()[..], Status::Optimal),
        };
        let are_below = |most: f64| errors.iter().all(|&error| error < most);
        if !are_below(self.settings.tolerance) {
            return limit;
        }
        let first_close = *self.first_close.get_or_insert(iterations);
        let goes_on = self.is_small() && !are_below(FINE) && iterations < 3 * first_close;
        (limit.is_some() || !goes_on).then_some(status)
    }

    fn is_small(&self) -> bool {
        self.problem.rows.matrix.values.len() <= SMALL
    }

    fn start_without_costs(&mut self, cx: &mut Activation<'_>) -> Result<()> {
        for fields in &self.state {
            fields.clear(Cost, &mut cx.gpu())?;
            fields.clear(Candidate, &mut cx.gpu())?;
        }
        self.first_close = None;
        self.steering = Steering::new(self.problem.step_size, self.settings.window);
        self.step.set(self.steering.step());
        Ok(())
    }
}
