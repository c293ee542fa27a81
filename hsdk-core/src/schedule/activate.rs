//! Runs one activation of a task.
//!
//! All take this one path. An operator's own options add steps to it, and so do timing, tracing and the
//! test kit, but none replaces any.

use std::time::Duration;

use super::observation::Observation;
use super::partition_state::PartitionState;
use super::task::Task;
use super::uncaptured;
use crate::base::{Error, Failure, Profile, Result};
use crate::edge::{Inbox, Outbox};
use crate::operator::{Activation, Kind, Requests, Violation};
use crate::plan::{Blueprint, blame_operator};
use crate::submit::Submitter;
use crate::tensor::Pool;

impl Task {
    /// Returns whether another turn is sure to find nothing to do until a sample comes.
    #[inline(always)]
    pub(super) fn activate(&mut self, state: &mut PartitionState) -> Result<bool, Error> {
        let done = self.run(state);
        self.ports.stamp.reset();
        if self.has_extras {
            self.conclude(done, state)?;
            if self.retrying {
                return Ok(false);
            }
        } else {
            done?;
        }
        if self.ports.inputs.first().is_some_and(|first| !(self.is_plain && first.received_new())) {
            self.settings.trigger.use_up(&mut self.ports.inputs);
        }
        self.running.counts.activations.add(1);
        Ok(self.ports.end_activation() && self.follows_producers)
    }

    #[inline(always)]
    fn run(&mut self, state: &mut PartitionState) -> Result<(), Error> {
        let PartitionState { plan, operators, submitter, requests, .. } = state;
        if let Some(region) = &mut self.region {
            return region.launch(plan, operators, &mut self.ports, submitter);
        }
        let done = Failure::catch(|| match &mut operators[self.place].0 {
            Kind::Compute(operator) => {
                if self.running.first.is_none() {
                    self.running.first = Some(self.running.time());
                }

                let cx = &mut Activation { submitter, operator: &self.running };
                operator.activate(&mut self.ports.inputs, &mut self.ports.outputs, cx)
            }
            Kind::Capture(operator) => {
                uncaptured::activate(plan, self.plan.head, &**operator, &mut self.ports, submitter)
            }
        });
        self.keep_postponed_sets();
        done.or_else(|failure| {
            // Backpressure is no failure where the activation can be tried again.
            self.refusal = failure.downcast_ref().copied().filter(|_| self.plan.may_retry);
            if self.refusal.is_some() {
                return Ok(());
            }
            self.recover(blame_operator(plan, self.plan.head, failure, ""), plan, requests)
        })
    }

    /// Has it restarted, if it is `restartable` and the error is its own.
    #[cold]
    fn recover(
        &mut self,
        error: Error,
        plan: &Blueprint,
        requests: &Requests,
    ) -> Result<(), Error> {
        let (head, operator) = (self.plan.head, &plan.operators[self.plan.head]);
        if !(operator.restartable && error.is_recoverable() && plan.options.restart_limit > 0) {
            return Err(error);
        }
        // What has been emitted cannot be taken back, and must not come twice.
        let sent = self.ports.outputs.iter().map(Outbox::sent).max().unwrap_or(0);
        self.has_failed = sent == 0;
        let received = self.ports.inputs.iter().map(Inbox::received).max().filter(|_| sent > 0);
        self.running.counts.discarded.add(received.unwrap_or(0).saturating_sub(sent) as u64);
        let index = self.running.counts.activations.get();
        requests
            .recover(head, &operator.name, error, index..index + u64::from(!self.has_failed))
            .map_err(|it| blame_operator(plan, head, it, ""))
    }

    /// False if another operator has just taken the firing.
    #[inline(never)]
    pub(super) fn prepare(&mut self, state: &mut PartitionState) -> Result<bool, Error> {
        let head = self.plan.head;
        if !self.retrying {
            if let Some(limit) = self.settings.max_start_delay {
                let checked = self.check_start_delay(state, limit);
                checked.map_err(|it| blame_operator(&state.plan, head, it, ""))?;
            }
            if !self.settings.trigger.fire(&self.ports.stamp, &self.running.counts) {
                self.note_idle(state);
                self.ports.stamp.reset();
                return Ok(false);
            }
        }
        if self.plan.policy.budget.is_some() {
            self.enter_budget();
        }
        self.settings.trigger.limit_offers(&mut self.ports.inputs);
        self.route.iter().for_each(|route| route.begin());

        // A region sees to its profile itself.
        if self.region.is_none() {
            state.submitter.profile = self.plan.policy.profile;
        }
        if state.submitter.profile == Profile::Research {
            let poisoned = self.poison_slots(&mut state.submitter);
            poisoned.map_err(|it| blame_operator(&state.plan, head, it, ""))?;
        }
        if self.is_observed {
            self.observation = Some(Observation::begin(state, head, &mut self.ports.inputs));
        }
        Ok(true)
    }

    #[inline(never)]
    fn conclude(
        &mut self,
        done: Result<(), Error>,
        state: &mut PartitionState,
    ) -> Result<(), Error> {
        state.submitter.profile = Profile::Standard;
        let done = done.and_then(|()| self.settle(state));
        let Some(observation) = self.observation.take() else { return done };
        observation.end(state);
        done.and_then(|()| self.log_emits(state))
    }

    fn settle(&mut self, state: &mut PartitionState) -> Result<(), Error> {
        self.note_idle(state);
        if self.plan.may_retry {
            let refusal = self.refusal.take();
            self.ports.outputs.iter_mut().for_each(|output| output.note_refusal(refusal));
            self.retrying = refusal.is_some() | std::mem::take(&mut self.has_failed);
            if self.retrying {
                self.ports.inputs.iter_mut().for_each(Inbox::put_back);
                self.running.counts.retries.add(refusal.is_some().into());
            }
        }
        if self.plan.policy.profile == Profile::Research && self.region.is_none() {
            let waited = state.submitter.timeline(state.submitter.main()).synchronize();
            waited.map_err(|it| blame_operator(&state.plan, self.plan.head, it.into(), ""))?;
        }
        Ok(())
    }

    pub(super) fn log_emits(&mut self, state: &PartitionState) -> Result<(), Error> {
        let mut log = state.metrics.emit_log.iter();
        log.try_for_each(|log| log.log(&state.plan, self.plan.head, &mut self.ports.outputs))
    }

    #[cold]
    fn poison_slots(&mut self, submitter: &mut Submitter) -> Result<()> {
        self.ports.outputs.iter_mut().filter(|it| !it.keeps_contents).try_for_each(|output| {
            let emits = output.max_emits;
            let next = output.pool().into_iter().flat_map(Pool::free_views);
            next.take(emits).try_for_each(|view| submitter.poison(&view.operand))
        })
    }

    /// Its work entered the budget with the earliest of the samples at hand, or else does so now.
    fn enter_budget(&mut self) {
        let new = self.ports.inputs.iter_mut().filter(|it| it.shares_budget && it.has_new());
        let earliest = new.filter_map(|input| input.peek()?.entered).min();
        self.ports.stamp.enter_budget(earliest.or_else(|| Some(self.ports.stamp.time().into())));
    }

    fn check_start_delay(&mut self, state: &PartitionState, limit: Duration) -> Result<()> {
        let (head, now) = (self.plan.head, self.ports.stamp.time());
        let unseen_since =
            self.last_idle.map_or(state.awake_since, |idle| idle.max(state.awake_since));
        let due = self.settings.trigger.due_since(&mut self.ports.inputs, state.clock());
        let due = due.unwrap_or(unseen_since);
        let resumed =
            (self.running.counts.restarts.get() > 0).then(|| state.requests.resumed(head));
        let able_since = resumed.flatten().unwrap_or(state.running_since);
        let delay = now.saturating_duration_since(due.max(able_since));
        if delay <= limit {
            return Ok(());
        }
        self.running.counts.late_starts.add(1);
        match state.plan.operators[head].declaration.on_violation {
            Violation::Report => Ok(()),
            Violation::Degrade => {
                self.ports.stamp.degrade();
                Ok(())
            }
            Violation::Fail => Err(Failure::msg(format_args!(
                "it was due for {delay:.1?} before it could start, but its `max_start_delay` is {limit:.1?}"
            ))),
        }
    }
}
