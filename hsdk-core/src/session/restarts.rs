//! Stops and starts operators again: on request, and after a failure, with a pause.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use super::worker::{Shared, Worker};
use super::workers::Workers;
use crate::base::{Error, warn};
use crate::operator::{Hook, OperatorId};

pub(super) struct Restarter {
    /// The names whose restarts have not begun.
    requested: Vec<String>,
    stopped: Vec<Stopped>,
    streaks: HashMap<OperatorId, Streak>,
    shared: Shared,
}

/// The operators of a restart that is under way, in the order of starting.
struct Stopped {
    operators: Vec<OperatorId>,
    started: usize,
    due: Instant,
}

/// An operator's failures since its latest successful activation.
struct Streak {
    failures: u32,
    activations: u64,
    /// The latest, until the operator has been started again.
    error: Option<Error>,
}

impl Restarter {
    pub(super) fn new(shared: Shared) -> Self {
        Self { requested: Vec::new(), stopped: Vec::new(), streaks: HashMap::new(), shared }
    }

    pub(super) fn request(&mut self, name: String) {
        self.requested.push(name);
    }

    /// When a pause ends.
    pub(super) fn next_due(&self) -> Option<Instant> {
        self.stopped.iter().map(|it| it.due).min()
    }

    /// Gives the error back unless the operator is to be tried again. `done` has the activations that count despite it.
    pub(super) fn note_failure(
        &mut self,
        operator: OperatorId,
        error: Error,
        done: Range<u64>,
    ) -> Result<(), Error> {
        let Shared { plan, metrics, requests, .. } = &self.shared;
        if !(plan.operators[operator].restartable && error.is_recoverable())
            || requests.is_stopping()
        {
            return Err(error);
        }
        let (counts, limit) = (&metrics.operators[operator].counters, plan.options.restart_limit);

        let earlier = self
            .streaks
            .get(&operator)
            .filter(|it| it.activations == done.start)
            .map_or(0, |it| it.failures);
        if earlier == limit {
            return Err(if limit == 0 {
                error
            } else {
                error.noting(format_args!(
                    "it has now failed {} times in a row",
                    u64::from(limit) + 1
                ))
            });
        }
        counts.failures.add(1);
        let streak =
            Streak { failures: earlier + 1, activations: done.end, error: Some(error.copy()) };
        self.streaks.insert(operator, streak);
        warn(format_args!("{error}; trying again in {:?}", self.pause(operator)));
        Ok(())
    }

    /// How long an operator is left alone before its next `start`.
    fn pause(&self, operator: OperatorId) -> Duration {
        const LONGEST: Duration = Duration::from_hours(365 * 24);
        let Some(streak) = self.streaks.get(&operator).filter(|it| it.error.is_some()) else {
            return Duration::ZERO;
        };
        self.shared
            .plan
            .options
            .restart_back_off
            .saturating_mul(1 << (streak.failures - 1).min(5))
            .min(LONGEST)
    }

    /// Returns whether it has started, or else is to be tried again after its pause.
    fn try_start(&mut self, workers: &mut Workers, operator: OperatorId) -> Result<bool, Error> {
        if let Err(error) = workers.try_hook(operator, Hook::Start)? {
            let done = self.shared.metrics.operators[operator].counters.activations.get();
            return self.note_failure(operator, error, done..done).map(|()| false);
        }
        self.streaks.entry(operator).and_modify(|it| it.error = None);
        Ok(true)
    }

    /// An operator's first start, which everything else waits for.
    pub(super) fn start(
        &mut self,
        workers: &mut Workers,
        operator: OperatorId,
    ) -> Result<(), Error> {
        while !self.try_start(workers, operator)? {
            if !self.shared.plan.options.clock.is_manual() {
                std::thread::sleep(self.pause(operator));
            }
        }
        Ok(())
    }

    /// Does what is due. Once the run is to end, nothing is started again.
    pub(super) fn advance(&mut self, workers: &mut Workers) -> Result<(), Error> {
        for restart in std::mem::take(&mut self.stopped) {
            self.resume(workers, restart)?;
        }
        for name in std::mem::take(&mut self.requested) {
            let requests = &self.shared.requests;
            let mut stopped = self.stopped.iter().flat_map(|it| &it.operators);
            if requests.is_stopping() || stopped.any(|&it| requests.would_restart(&name, it)) {
                self.requested.push(name);
            } else {
                let restart = self.stop(workers, &name)?;
                self.resume(workers, restart)?;
            }
        }
        Ok(())
    }

    fn stop(&self, workers: &mut Workers, name: &str) -> Result<Stopped, Error> {
        let Shared { plan, requests, .. } = &self.shared;
        let operators = requests.begin_restart(name);
        tracing::info!(operators = ?plan.names(&operators), "restarting");
        for &operator in operators.iter().rev() {
            workers.call(plan.operators[operator].partition, Worker::drain)?;
            let has_failed = self.streaks.get(&operator).is_some_and(|it| it.error.is_some());
            match workers.try_hook(operator, Hook::Stop)? {
                // A device that has gone can often not be closed either.
                Err(error) if has_failed && error.is_recoverable() => warn(error),
                stopped => stopped?,
            }
        }
        let pause = operators.iter().map(|&it| self.pause(it)).max().unwrap_or_default();
        Ok(Stopped { operators, started: 0, due: plan.options.clock.now() + pause })
    }

    fn resume(&mut self, workers: &mut Workers, mut restart: Stopped) -> Result<(), Error> {
        let Shared { plan, requests, .. } = self.shared.clone();
        while let Some(&operator) = restart.operators.get(restart.started) {
            if requests.is_stopping() {
                return Ok(());
            }
            if plan.options.clock.now() < restart.due {
                // A source that is to be completed must not keep the run waiting for its recovery.
                let mut ending = restart
                    .operators
                    .iter()
                    .filter(|&&it| requests.is_completing(it) && plan.is_source(it));
                if let Some(error) = ending.find_map(|it| self.streaks.get_mut(it)?.error.take()) {
                    return Err(error);
                }
                self.stopped.push(restart);
                return Ok(());
            }
            if self.try_start(workers, operator)? {
                workers.call(plan.operators[operator].partition, move |worker| {
                    worker.reschedule(operator)
                })?;
                restart.started += 1;
            } else {
                restart.due = plan.options.clock.now() + self.pause(operator);
            }
        }
        requests.resume(&restart.operators, plan.options.clock.now());
        Ok(())
    }
}
