//! The samples that an input holds outside its queue.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::envelope::Envelope;
use crate::base::Clock;
use crate::report::Counters;

/// A plain input holds none, and its activations do not look here.
#[derive(Default)]
pub(super) struct Kept {
    /// Off the queue but not yet received, because it was put back or had to be kept from its producer.
    pub(super) front: VecDeque<Envelope>,
    pub(super) latest: Option<Latest>,
    /// The age at which `latest_within` lets that go.
    pub(super) max_age: Option<Duration>,
    /// What the current activation has received. `None` unless the history or a retry needs that.
    pub(super) received: Option<Vec<Envelope>>,
    /// Newest first.
    pub(super) history: VecDeque<Envelope>,
    history_len: usize,
    pub(super) counters: Arc<Counters>,
}

/// The sample that `select = latest` reuses.
pub(super) struct Latest {
    pub(super) envelope: Envelope,
    /// No activation has been offered it yet.
    pub(super) is_new: bool,
    was_received: bool,
}

impl Latest {
    pub(super) fn new(envelope: Envelope) -> Self {
        Self { envelope, is_new: true, was_received: false }
    }

    pub(super) fn receive(&mut self) -> Envelope {
        self.was_received = true;
        self.envelope.clone()
    }
}

impl Kept {
    pub(super) fn new(history_len: usize, may_retry: bool, counters: Arc<Counters>) -> Self {
        let received = (may_retry || history_len > 0).then(Vec::new);
        Self { received, history_len, counters, ..Self::default() }
    }

    /// When `latest_within` will let its sample go.
    pub(super) fn expiry(&self) -> Option<Instant> {
        let too_old = self.max_age?.checked_add(Duration::from_nanos(1))?;
        self.latest.as_ref()?.envelope.metadata.capture_time().checked_add(too_old)
    }

    pub(super) fn retire_if_expired(&mut self, clock: &Clock) {
        if self.expiry().is_some_and(|expiry| expiry <= clock.now()) {
            self.retire_latest();
        }
    }

    pub(super) fn retire_latest(&mut self) {
        match self.latest.take() {
            Some(latest) if latest.was_received => self.remember(latest.envelope),
            Some(_) => self.counters.discarded.add(1),
            None => {}
        }
    }

    fn remember(&mut self, envelope: Envelope) {
        if self.history_len > 0 {
            self.history.truncate(self.history_len - 1);
            self.history.push_front(envelope);
        }
    }

    pub(super) fn end_activation(&mut self) {
        if let Some(mut received) = self.received.take() {
            received.drain(..).for_each(|envelope| self.remember(envelope));
            self.received = Some(received);
        }
        if let Some(latest) = &mut self.latest {
            latest.is_new = false;
        }
    }

    /// Ends an activation that will be tried again. Returns how many samples are queued once more.
    pub(super) fn put_back(&mut self) -> usize {
        if let Some(latest) = &mut self.latest {
            latest.was_received &= !latest.is_new;
        }
        let before = self.front.len();
        let received = self.received.iter_mut().flat_map(|it| it.drain(..).rev());
        received.for_each(|envelope| self.front.push_front(envelope));
        self.front.len() - before
    }
}
