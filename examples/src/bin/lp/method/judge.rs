//! The operator that visits the CPU after each window, and decides how the solve goes on.

use std::sync::{Arc, mpsc};
use std::time::Instant;

use hsdk_core::prelude::*;

use super::certificate::{Claim, Search};
use super::ending::{Ending, Verdict};
use super::layout::Field::{Anchor, Candidate, Cost};
use super::layout::{Fields, Step};
use super::measure::{Sums, Totals};
use super::quality::Quality;
use super::steering::Steering;
use super::{Progress, Settings, Solution, Status, Watcher};
use crate::prepare::Scaled;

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
    pub(super) ending: Ending,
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

        let has_stalled = self.steering.after_window(&sums);
        let mut status = self.status(&progress, has_stalled);
        let is_suspect =
            has_stalled || (status.is_some() && self.ending.is_careful(progress.iterations));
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
    fn status(
        &mut self,
        &Progress { iterations, elapsed, quality }: &Progress,
        has_stalled: bool,
    ) -> Option<Status> {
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
        match self.ending.after_window(iterations, errors, has_stalled) {
            Verdict::NotYet => limit,
            Verdict::Close => limit.and(Some(status)),
            Verdict::Done => Some(status),
        }
    }

    fn start_without_costs(&mut self, cx: &mut Activation<'_>) -> Result<()> {
        for fields in &self.state {
            fields.clear(Cost, &mut cx.gpu())?;
            fields.clear(Candidate, &mut cx.gpu())?;
        }
        self.ending = Ending::new(&self.problem, self.settings.tolerance);
        self.steering = Steering::new(self.problem.step_size, self.settings.window);
        self.step.set(self.steering.step());
        Ok(())
    }
}
