//! Decides whether a task runs at its turn, and if not, what it waits for.

use std::time::Instant;

use super::partition_state::PartitionState;
use super::task::Task;
use super::waiting::Waiting;
use crate::base::{Error, Failure};
use crate::edge::{Backpressure, Inbox};
use crate::plan::blame_operator;

/// Why a turn has passed without an activation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pass {
    /// It has sent something down its edges: a result that was kept back, or the end of its streams.
    Sent,
    /// Something else has changed, so it should be asked again.
    Progressed,
    Waits(Waiting),
}

impl Task {
    /// Whether a sample has come, and there is nothing else to consider. If so, it has been offered.
    #[inline(always)]
    pub(super) fn is_plainly_due(&mut self) -> bool {
        self.is_plain && !self.ports.nobody_listens() && self.ports.offer_if_room()
    }

    /// Considers everything. `None` if it is to run, and then its samples have been offered.
    #[inline(never)]
    pub(super) fn consider(&mut self, state: &mut PartitionState) -> Result<Option<Pass>, Error> {
        if self.is_plain_source
            && !state.requests.any()
            && !(self.ports.nobody_listens() || self.has_done_enough())
            && self.ports.have_room()
        {
            let holds = Failure::catch(|| {
                Ok(state.operators[self.place].settings().declared_spin_condition())
            });
            if !holds.map_err(|it| self.blame_trigger(state, it))? {
                return Ok(Some(Pass::Waits(Waiting::Poll)));
            }
        } else if let Some(pass) = self.weigh(state)? {
            return Ok(Some(pass));
        }
        if self.plan.stamps_first {
            // The stamp is slower, but the extras go by it.
            self.set_start(Some(if self.has_extras {
                self.ports.stamp.time()
            } else {
                state.clock().now()
            }));
        }
        if self.has_extras && !self.prepare(state)? {
            return Ok(Some(Pass::Progressed));
        }
        self.ports.follow_cause();
        Ok(None)
    }

    /// Says when a source's activation has begun.
    #[inline]
    pub(super) fn set_start(&mut self, time: Option<Instant>) {
        self.running.began = time;
        self.ports.begin_frames_at(time);
    }

    #[inline(never)]
    fn weigh(&mut self, state: &mut PartitionState) -> Result<Option<Pass>, Error> {
        if let Some(region) = &mut self.region
            && region.decides()
            && region.deliver(&state.plan, &mut self.ports)?
        {
            self.ports.outputs.iter_mut().for_each(|output| _ = output.end_activation());
            return self.log_emits(state).map(|()| Some(Pass::Sent));
        }
        let pass = match self.review(state)? {
            None => self.hindrance(state)?,
            pass => pass,
        };
        let pass = match (pass, self.region.as_ref().and_then(|region| region.awaits_verdict())) {
            (Some(Pass::Waits(_)), Some(true)) => Some(Pass::Waits(Waiting::Poll)),
            (Some(Pass::Waits(Waiting::Sample | Waiting::Room | Waiting::Slot)), Some(false)) => {
                Some(Pass::Waits(Waiting::Event))
            }
            _ => pass,
        };
        if pass.is_none() {
            self.ports.offer();
        }
        Ok(pass)
    }

    #[cold]
    pub(super) fn blame_trigger(&self, state: &PartitionState, failure: Failure) -> Error {
        blame_operator(&state.plan, self.plan.head, failure, " in its trigger")
    }

    /// Sees whether it is paused or done, and brings its inputs up to date. `None` if it may go on.
    fn review(&mut self, state: &mut PartitionState) -> Result<Option<Pass>, Error> {
        if self.postponed.is_some() {
            return Ok(Some(self.send_postponed()));
        }
        if self.finished {
            return Ok(Some(self.after_end()));
        }
        if state.requests.is_paused(self.plan.head) {
            return Ok(Some(Pass::Waits(Waiting::Event)));
        }
        self.ports.inputs.iter_mut().for_each(|input| input.refresh(state.clock()));
        self.settings.trigger.pass_over_skipped(&mut self.ports);
        // A region's slots go by the samples that it will take.
        let is_unmatched = self.region.is_some()
            && self.ports.inputs.len() > 1
            && !self.settings.trigger.match_samples(&mut self.ports.inputs);
        if self.ports.nobody_listens() || self.is_done(state) {
            return self.end(state).map(Some);
        }
        Ok(self.region.as_ref().and_then(|region| {
            if is_unmatched || !region.pair_slots(&mut self.ports) {
                return Some(Pass::Waits(Waiting::Sample));
            }
            region.is_occupied(&mut self.ports).then_some(Pass::Waits(Waiting::Slot))
        }))
    }

    /// Asks the trigger, and weighs that against an output that has no room. `None` if it is to run.
    fn hindrance(&mut self, state: &mut PartitionState) -> Result<Option<Pass>, Error> {
        let blocked = self.blocked().map(|(_, why)| why.into());
        let blocked = self.awaited_reader().map(|_| Waiting::Room).or(blocked);
        let trigger = &self.settings.trigger;
        // A sample that the application keeps is in nobody's way until the trigger fires.
        let may_idle =
            blocked == Some(Waiting::Slot) && !self.retrying && trigger.is_fired_from_outside();
        let mut waiting = None;
        if blocked.is_none() || may_idle {
            let asked =
                Failure::catch(|| trigger.waiting(&mut self.ports.inputs, state, self.place));
            waiting = asked.map_err(|it| self.blame_trigger(state, it))?;
        }
        let waiting = match waiting {
            None | Some(Waiting::Sample) => blocked.or(waiting),
            Some(_) if self.retrying => None,
            Some(_) => waiting,
        };
        match waiting {
            None => return Ok(None),
            Some(Waiting::Sample | Waiting::Room | Waiting::Slot) if self.is_spent() => {
                return self.end(state).map(Some);
            }
            Some(Waiting::Room | Waiting::Slot) => {}
            Some(_) => self.note_idle(state),
        }
        Ok(waiting.map(Pass::Waits))
    }

    /// When time alone gives it something to do: at its tick, or when a sample grows too old.
    #[inline]
    pub(super) fn deadline(&self, waiting: Waiting, state: &PartitionState) -> Option<Instant> {
        let tick = self.settings.trigger.next_tick.filter(|_| waiting == Waiting::Tick);
        let expiries = self.ports.inputs.iter().filter_map(Inbox::expiry);
        // A paused task lets nothing go, and is woken when it is resumed.
        expiries.filter(|_| !state.requests.is_paused(self.plan.head)).chain(tick).min()
    }

    pub(super) fn note_idle(&mut self, state: &PartitionState) {
        self.last_idle = self.settings.max_start_delay.map(|_| state.clock().now());
    }

    /// The output that it has to wait for. Only `compute` can make anything of a refusal.
    pub(super) fn blocked(&mut self) -> Option<(usize, Backpressure)> {
        let awaits_all = self.plan.records || self.retrying;
        let mut awaited =
            self.ports.outputs.iter_mut().enumerate().filter(|(_, it)| awaits_all || !it.retries);
        awaited.find_map(|(port, output)| Some((port, output.blocked()?)))
    }

    #[inline]
    pub(super) fn has_done_enough(&self) -> bool {
        self.settings
            .complete_after
            .is_some_and(|count| self.running.counts.activations.get() >= count)
    }
}
