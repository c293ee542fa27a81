//! Decides when an operator is due, and what an activation uses up.

use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::pairing::{discard_skipped, discard_stragglers, discard_unpaired, withhold_unaligned};
use super::partition_state::PartitionState;
use super::waiting::Waiting;
use crate::base::{Clock, Result};
use crate::edge::{EventSource, Inbox, Ports, SourceState, Stamp};
use crate::operator::{PlaceId, Trigger};
use crate::report::Counters;

pub(super) struct TriggerState {
    trigger: Trigger,
    /// `record` has a view of every required input, so a capture-eligible operator waits for them.
    needs_every_input: bool,
    /// The inputs of which one must have a new sample. `None` unless the trigger is input-driven.
    pub(super) driving: Option<Range<usize>>,
    /// Whether samples are all that it takes.
    pub(super) is_by_samples: bool,
    /// Whether a new sample on any one input is all that it takes.
    pub(super) is_by_any_sample: bool,
    /// `None` before the first tick, which is due at once.
    pub(super) next_tick: Option<Instant>,
}

impl TriggerState {
    pub(super) fn new(trigger: Trigger, records: bool, inputs: usize) -> Result<Self> {
        if matches!(trigger, Trigger::Clock(Duration::ZERO)) {
            return Err(
                "`on_clock` has a period of zero; use `on_spin` to run without pause".into()
            );
        }
        let needs_every_input = records || matches!(trigger, Trigger::All | Trigger::Aligned(_));
        let driving = match &trigger {
            Trigger::Each(index) => Some(*index..index + 1),
            Trigger::AnyInput | Trigger::All | Trigger::Aligned(_) => Some(0..inputs),
            Trigger::Event(source) if source.needs_sample() => Some(0..inputs),
            _ => None,
        };
        let is_by_samples = matches!(trigger, Trigger::AnyInput | Trigger::Each(_) | Trigger::All);
        let is_by_any_sample =
            is_by_samples && (inputs == 1 || (matches!(trigger, Trigger::AnyInput) && !records));
        Ok(Self {
            trigger,
            needs_every_input,
            driving,
            is_by_samples,
            is_by_any_sample,
            next_tick: None,
        })
    }

    pub(super) fn spins(&self) -> bool {
        matches!(self.trigger, Trigger::Spin)
    }

    pub(super) fn is_fired_from_outside(&self) -> bool {
        matches!(self.trigger, Trigger::Clock(_) | Trigger::Readable(_) | Trigger::Event(_))
    }

    /// Whether no input keeps it from firing.
    fn has_samples(&self, inputs: &[Inbox]) -> bool {
        self.driving.clone().is_none_or(|range| inputs[range].iter().any(Inbox::has_new))
            && !(self.needs_every_input && inputs.iter().any(|input| self.lacks(input)))
    }

    pub(super) fn source(&self) -> Option<&dyn EventSource> {
        if let Trigger::Event(source) = &self.trigger { Some(&**source) } else { None }
    }

    pub(super) fn with_descriptor<R>(&self, act: impl FnOnce(BorrowedFd<'_>) -> R) -> Option<R> {
        match &self.trigger {
            Trigger::Readable(fd) => Some(act(fd.as_fd())),
            _ => self.source()?.descriptor().map(|it| act(it.as_fd())),
        }
    }

    pub(super) fn lacks(&self, input: &Inbox) -> bool {
        self.needs_every_input && !input.optional && !input.has_sample()
    }

    /// The inputs that keep the trigger from firing.
    pub(super) fn awaited<'a>(&'a self, inputs: &'a [Inbox]) -> impl Iterator<Item = &'a Inbox> {
        let driving = self.driving.clone().map_or(&[][..], |range| &inputs[range]);
        let lacking = inputs.iter().any(|input| self.lacks(input));
        let undriven = if lacking || driving.iter().any(Inbox::has_new) { &[] } else { driving };
        inputs.iter().filter(|input| self.lacks(input)).chain(undriven)
    }

    /// Whether the trigger will never fire again.
    pub(super) fn is_spent(&self, inputs: &[Inbox]) -> bool {
        let inputs_ended = match self.driving.clone() {
            Some(range) => inputs[range].iter().all(Inbox::has_ended),
            None => inputs.iter().any(Inbox::is_connected) && inputs.iter().all(Inbox::has_ended),
        };
        inputs_ended
            || inputs.iter().any(|input| input.has_ended() && self.lacks(input))
            || self.source().is_some_and(|source| source.state() == SourceState::Ended)
    }

    /// Discards the samples for which a join would wait in vain, because `only_if` has skipped their frames.
    #[inline]
    pub(super) fn pass_over_skipped(&self, Ports { inputs, skips, .. }: &mut Ports) {
        if self.needs_every_input && inputs.len() > 1 {
            while !self.has_samples(inputs) && discard_skipped(inputs, skips) {}
        }
    }

    /// Discards what has no partner, and returns whether the samples that are left would fire it. One that another
    /// thread queues afterwards has not been matched, so the answer must not be looked up again.
    #[inline]
    pub(super) fn match_samples(&self, inputs: &mut [Inbox]) -> bool {
        while self.has_samples(inputs) {
            let has_discarded = match self.trigger {
                Trigger::Aligned(window) => discard_stragglers(inputs, window),
                _ => self.needs_every_input && inputs.len() > 1 && discard_unpaired(inputs),
            };
            if !has_discarded {
                return true;
            }
        }
        false
    }

    /// `None` if it has fired.
    #[inline]
    pub(super) fn waiting(
        &self,
        inputs: &mut [Inbox],
        state: &PartitionState,
        operator: PlaceId,
    ) -> Result<Option<Waiting>> {
        let source = self.source().map(EventSource::state);
        let is_matched = self.match_samples(inputs);
        Ok(match (&self.trigger, self.next_tick) {
            _ if matches!(source, Some(SourceState::Shut | SourceState::Ended)) => {
                Some(self.with_descriptor(|_| Waiting::Descriptor).unwrap_or(Waiting::Event))
            }
            _ if !is_matched => Some(Waiting::Sample),
            (Trigger::Event(_), _) if source == Some(SourceState::ShutAndSilent) => {
                Some(Waiting::Poll)
            }
            (Trigger::Clock(_), Some(tick)) if tick > state.clock().now() => Some(Waiting::Tick),
            (Trigger::Spin, _)
                if !state.operators[operator].settings().declared_spin_condition() =>
            {
                Some(Waiting::Poll)
            }
            (Trigger::Readable(fd), _) if !is_readable(fd.as_fd())? => Some(Waiting::Descriptor),
            _ => None,
        })
    }

    /// Since when it has been due, if the trigger can tell.
    pub(super) fn due_since(&self, inputs: &mut [Inbox], clock: &Clock) -> Option<Instant> {
        let sent = |input: &mut Inbox| input.peek()?.sent.map(Instant::from);
        let fired = match (self.driving.clone(), self.source().map(EventSource::state)) {
            (Some(range), _) => {
                inputs[range].iter_mut().filter(|it| it.has_new()).filter_map(sent).min()
            }
            // A source knows only the system's time.
            (None, Some(SourceState::Open(since))) => since.filter(|_| !clock.is_manual()),
            (None, _) => self.next_tick,
        };
        let required = inputs.iter_mut().filter(|input| self.needs_every_input && !input.optional);
        required
            .filter_map(sent)
            .fold(fired, |since, sent| since.max(Some(sent)).filter(|_| since.is_some()))
    }

    /// Uses up one firing. False if another operator has just taken it.
    #[inline]
    pub(super) fn fire(&mut self, stamp: &Stamp, counts: &Counters) -> bool {
        match &self.trigger {
            &Trigger::Clock(period) => counts.missed_ticks.add(self.tick(period, stamp.time())),
            Trigger::Event(source) => return source.pass(),
            _ => {}
        }
        true
    }

    /// Returns how many ticks this one stands for beyond the first.
    fn tick(&mut self, period: Duration, now: Instant) -> u64 {
        /// Far enough to stand for never, and near enough for `Instant`.
        const CENTURY: Duration = Duration::from_hours(100 * 365 * 24);

        let period = period.min(CENTURY);
        let late = now.saturating_duration_since(self.next_tick.unwrap_or(now)).as_nanos();
        let into_period = Duration::from_nanos_u128(late % period.as_nanos());
        self.next_tick = Some(now + period.saturating_sub(into_period));
        u64::try_from(late / period.as_nanos()).unwrap_or(0)
    }

    /// Keeps back what does not go with the samples that have fired it.
    pub(super) fn limit_offers(&self, inputs: &mut [Inbox]) {
        if let Trigger::Aligned(window) = self.trigger {
            withhold_unaligned(inputs, window);
        }
    }

    /// Discards the samples that fired the trigger but were not received, or they would fire it
    /// again forever.
    #[inline(never)]
    pub(super) fn use_up(&self, inputs: &mut [Inbox]) {
        let driving = self.driving.clone().map_or(&mut [][..], |range| &mut inputs[range]);
        if !driving.iter().any(Inbox::received_new) {
            driving.iter_mut().for_each(Inbox::discard_offer);
        }
    }
}

/// The end of a stream, and an error, count as readable: reading is how the operator learns of them.
fn is_readable(fd: BorrowedFd<'_>) -> Result<bool> {
    let at_once = Timespec { tv_sec: 0, tv_nsec: 0 };
    let mut watched = [PollFd::from_borrowed_fd(fd, PollFlags::IN)];
    Ok(rustix::io::retry_on_intr(|| poll(&mut watched, Some(&at_once)))? > 0)
}
