//! How a task ends: in order, with its tail, or at tear-down.

use std::sync::atomic::Ordering::Relaxed;

use super::consider::Pass;
use super::partition_state::PartitionState;
use super::task::Task;
use super::waiting::Waiting;
use crate::base::{Error, Failure};
use crate::edge::{EventSource, Inbox, Outbox, Ports};
use crate::operator::{Activation, EndRequest, Kind};
use crate::plan::blame_operator;

impl Task {
    /// Whether it has come to its own end, and not only lost its consumers.
    #[inline]
    pub(super) fn is_done(&self, state: &PartitionState) -> bool {
        let (head, trigger) = (self.plan.head, &self.settings.trigger);
        let is_wound_up =
            || self.running.is_source && !trigger.source().is_some_and(EventSource::wind_down);
        let is_told = || {
            (state.requests.endings.is_told(head, EndRequest::Finish) && !self.retrying)
                || (state.requests.is_completing(head) && is_wound_up())
        };
        self.has_done_enough() || (state.requests.any() && is_told()) || self.is_spent()
    }

    /// An activation that is owed has had its firing already.
    #[inline(always)]
    pub(super) fn is_spent(&self) -> bool {
        let trigger = &self.settings.trigger;
        if !self.ports.may_meet_end && trigger.source().is_none() && !self.ports.inputs.is_empty() {
            return false;
        }
        let is_spent = trigger.is_spent(&self.ports.inputs)
            || (self.foreground_inputs.is_some() && self.is_left_with_helpers());
        is_spent && !(self.retrying && self.running.is_source)
    }

    #[cold]
    fn is_left_with_helpers(&self) -> bool {
        self.foreground_inputs.iter().flatten().all(|&port| self.ports.inputs[port].has_ended())
    }

    /// Finishes it in order, unless it has to wait for that.
    #[cold]
    pub(super) fn end(&mut self, state: &mut PartitionState) -> Result<Pass, Error> {
        if self.region.as_ref().is_some_and(|region| region.awaits_verdict().is_some()) {
            return Ok(Pass::Waits(Waiting::Event));
        }
        let is_done = !self.ports.nobody_listens() || self.is_done(state);
        if is_done
            && !self.plan.records
            && let Some(pass) = self.end_stream(state)?
        {
            return Ok(pass);
        }

        let has_inputs_left = self.ports.inputs.iter().any(|input| !input.has_ended());
        // An outlet ends for its receiver's sake.
        let has_left = state.requests.endings.is_told(self.plan.head, EndRequest::Finish)
            || self.settings.trigger.source().is_some_and(EventSource::needs_sample);
        let is_awaited = state.requests.endings.is_foreground(self.plan.head);
        let discarded = self.running.counts.discarded.get();
        self.close_inputs();
        let counts = &self.running.counts;
        counts.has_departed.store(has_left && has_inputs_left, Relaxed);
        counts.was_cut_short.store(
            !is_done
                && is_awaited
                && (self.running.is_source || counts.discarded.get() > discarded),
            Relaxed,
        );
        counts.has_finished.store(true, Relaxed);
        self.ports.outputs.iter_mut().for_each(|output| _ = output.send_tail(true));
        state.requests.note_end(self.plan.head);
        Ok(Pass::Sent)
    }

    /// Runs its `end_of_stream`. `None` once that is over.
    fn end_stream(&mut self, state: &mut PartitionState) -> Result<Option<Pass>, Error> {
        let has_sent =
            self.ports.outputs.iter_mut().fold(false, |any, it| any | it.send_tail(false));
        // A region's few slots are nearly always taken, so the operator could not count on one.
        let is_held = self.awaited_reader().is_some()
            || self.ports.outputs.iter_mut().any(Outbox::awaits_region);
        if has_sent || (is_held && !self.ports.nobody_listens()) {
            return Ok(Some(if has_sent { Pass::Sent } else { Pass::Waits(Waiting::Room) }));
        }

        if self.plan.stamps_first {
            self.set_start(None);
        }
        let Ports { inputs, outputs, stamp, .. } = &mut self.ports;
        inputs.iter_mut().for_each(Inbox::withhold);
        outputs.iter_mut().for_each(Outbox::begin_tail);
        let PartitionState { operators, submitter, .. } = state;
        let Kind::Compute(operator) = &mut operators[self.place].0 else { return Ok(None) };
        let ended = Failure::catch(|| {
            operator.end_stream(
                inputs,
                outputs,
                &mut Activation { submitter, operator: &self.running },
            )
        });
        stamp.reset();
        let has_emitted = outputs.iter_mut().fold(false, |any, it| any | it.end_activation());
        self.keep_postponed_sets();
        self.log_emits(state)?;
        match ended {
            Ok(()) => Ok(None),
            Err(failure) if failure.is_retryable() && self.plan.may_retry => {
                Ok(Some(if has_emitted { Pass::Sent } else { Pass::Waits(Waiting::Slot) }))
            }
            Err(failure) => {
                Err(blame_operator(&state.plan, self.plan.head, failure, " in `end_of_stream`"))
            }
        }
    }

    /// A turn of a task that has finished.
    pub(super) fn after_end(&mut self) -> Pass {
        // Its producers may go on for the sake of their other consumers.
        let has_discarded = self.ports.inputs.iter_mut().any(Inbox::discard);
        if self.ports.outputs.iter_mut().fold(false, |any, it| any | it.send_tail(true)) {
            self.running.counts.was_cut_short.fetch_or(self.ports.nobody_listens(), Relaxed);
            Pass::Sent
        } else if has_discarded {
            Pass::Progressed
        } else {
            Pass::Waits(if self.keeps_samples_back() { Waiting::Room } else { Waiting::Finished })
        }
    }

    /// Takes nothing more in, and counts what it has not answered.
    fn close_inputs(&mut self) {
        self.finished = true;
        self.classify();
        if let Some(source) = self.settings.trigger.source() {
            source.close();
            // An activation that is owed has taken its event.
            let owed = std::mem::take(&mut self.retrying) && !source.needs_sample();
            self.running.counts.discarded.add(source.discard() + u64::from(owed));
        }
        self.ports.inputs.iter_mut().for_each(Inbox::abandon);
    }

    /// At tear-down, when no partition runs, counts all that it has left.
    pub(crate) fn discard_all(&mut self) {
        let undecided = self.region.as_mut().map_or(0, |region| region.discard_undecided());
        self.ports.outputs.iter_mut().for_each(|output| output.discard(undecided));
        self.close_inputs();
    }
}
