//! The receiving end of an edge: what is on offer, what is remembered, and what is let go.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::envelope::{Envelope, Received};
use super::port::{InputDeclaration, Select};
use super::queue::Popper;
use super::stamp::Stamp;
use crate::base::Clock;
use crate::report::Counters;
use crate::sync::ring;

/// An input port's state between activations.
#[repr(C)] // What each activation touches comes first, and so shares cache lines.
pub struct Inbox {
    /// Whether samples go one by one from the queue's ring to the operator, and are not kept.
    is_plain: bool,
    /// Whether it is plain, and its producer is on this thread and so needs no waking.
    is_direct: bool,
    is_connected: bool,
    /// Whether the history or a retry needs what is received.
    keeps_received: bool,
    pub(crate) optional: bool,
    pub(crate) select: Select,
    /// Whether its producer is under the same latency budget.
    pub(crate) shares_budget: bool,
    offer: Offer,
    queue: Popper,
    pub(crate) name: &'static str,
    /// The age at which `latest_within` lets a sample go.
    pub(crate) max_age: Option<Duration>,
    /// Otherwise a sample is handed over through this.
    hand: Box<(ring::Writer<Envelope>, ring::Reader<Envelope>)>,
    /// Off the queue but not yet received, because it was put back or had to be kept from its producer.
    front: VecDeque<Envelope>,
    latest: Box<Option<Latest>>,
    /// Newest first.
    history: VecDeque<Envelope>,
    history_len: usize,
    /// Set if the activation's frame depends on what it receives, with this input's rank for that.
    cause: Option<(u32, Arc<Stamp>)>,
    /// How many samples have left the queue, while it is not direct.
    popped: usize,
    counters: Arc<Counters>,
}

/// The sample that `select = latest` reuses.
struct Latest {
    envelope: Envelope,
    /// No activation has been offered it yet.
    is_new: bool,
    was_received: bool,
}

/// The current activation's dealings with the port.
#[derive(Default)]
struct Offer {
    left: usize,
    received_new: bool,
    /// What was received, if the history or a retry may need it.
    received: Vec<Envelope>,
}

impl Inbox {
    pub(crate) fn new(
        declaration: &InputDeclaration,
        queue: Option<Popper>,
        may_retry: bool,
        counters: Arc<Counters>,
    ) -> Self {
        let &InputDeclaration { name, optional, select, history: history_len, .. } = declaration;
        let (max_age, front, latest, history, offer) = Default::default();
        let (keeps_received, is_connected) = (may_retry || history_len > 0, queue.is_some());
        let queue = queue.unwrap_or_else(Popper::unconnected);
        let is_plain = select == Select::Oldest && !keeps_received && !queue.is_replacing();
        Self {
            name,
            optional,
            max_age,
            select,
            shares_budget: false,
            is_connected,
            is_plain,
            is_direct: is_plain && queue.is_local(),
            keeps_received,
            hand: ring::new(1).into(),
            queue,
            front,
            latest,
            history,
            history_len,
            offer,
            cause: None,
            popped: 0,
            counters,
        }
    }

    #[inline]
    pub(crate) fn is_connected(&self) -> bool {
        self.is_connected
    }

    /// Like [`Self::offer`] for a plain input, and returns the sample.
    #[inline(always)]
    pub(super) fn offer_plain(&mut self) -> Option<&Envelope> {
        let sample = self.queue.ring.peek();
        (self.offer.received_new, self.offer.left) = (false, sample.is_some().into());
        sample
    }

    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// Has the stamp follow each new sample that is received. A lesser rank goes first.
    pub(super) fn rank_as_cause(&mut self, rank: u32, stamp: &Arc<Stamp>) {
        (self.cause, self.is_plain, self.is_direct) =
            (Some((rank, Arc::clone(stamp))), false, false);
    }

    /// Its rank, if it is a cause and has a new sample.
    pub(super) fn firing_rank(&self) -> Option<u32> {
        Some(self.cause.as_ref().filter(|_| self.offer.left > 0 && self.has_new())?.0)
    }

    fn latest(&self) -> Option<&Latest> {
        Option::as_ref(&self.latest)
    }

    /// For [`Self::has_passed`].
    pub(crate) fn count_samples(&mut self) {
        self.is_direct = false;
    }

    /// Stands for the samples that are queued now.
    pub(crate) fn bookmark(&self) -> usize {
        self.popped + self.queued()
    }

    /// Whether all samples before a bookmark have left the queue.
    pub(crate) fn has_passed(&self, bookmark: usize) -> bool {
        self.popped >= bookmark || !self.has_queued()
    }

    pub(crate) fn queued(&self) -> usize {
        self.front.len() + self.queue.len()
    }

    fn pop(&mut self) -> Option<Envelope> {
        self.front.pop_front().or_else(|| self.queue.pop()).inspect(|_| self.popped += 1)
    }

    /// Keeps a `latest` port up to date, also between activations, so that it holds no producer back.
    #[inline]
    pub(crate) fn refresh(&mut self, clock: &Clock) {
        if self.select == Select::Latest {
            self.refresh_latest(clock);
        }
    }

    fn refresh_latest(&mut self, clock: &Clock) {
        for _ in 0..self.queued() {
            self.retire_latest();
            let fresh = |envelope| Latest { envelope, is_new: true, was_received: false };
            *self.latest = self.pop().map(fresh);
        }
        if let Some((latest, max_age)) = self.latest().zip(self.max_age)
            && clock.now() - latest.envelope.metadata.capture_time() > max_age
        {
            self.retire_latest();
        }
    }

    /// When `latest_within` will let its sample go.
    pub(crate) fn expiry(&self) -> Option<Instant> {
        let (latest, max_age) = self.latest().zip(self.max_age)?;
        latest
            .envelope
            .metadata
            .capture_time()
            .checked_add(max_age.checked_add(Duration::from_nanos(1))?)
    }

    fn retire_latest(&mut self) {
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

    pub(crate) fn history(&self) -> impl ExactSizeIterator<Item = &Envelope> {
        self.history.iter()
    }

    pub(crate) fn has_queued(&self) -> bool {
        !(self.queue.is_empty() && self.front.is_empty())
    }

    /// Whether nothing more will be queued.
    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }

    /// The slot of the next sample on a captured edge, which stays in the queue.
    pub(crate) fn next_slot(&self) -> Option<usize> {
        self.front.front().or_else(|| self.queue.ring.peek())?.content.slot()
    }

    /// Whether there is a sample that no activation has been offered.
    pub(crate) fn has_new(&self) -> bool {
        match self.select {
            Select::Latest => self.latest().is_some_and(|latest| latest.is_new),
            Select::Oldest | Select::All => self.has_queued(),
        }
    }

    /// Whether there is a sample to offer, new or reused.
    pub(crate) fn has_sample(&self) -> bool {
        self.latest.is_some() || self.has_new()
    }

    /// Whether there will never be a new sample again.
    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        self.is_closed() && !self.has_queued() && !self.has_new()
    }

    /// The sample that would be received first.
    pub(crate) fn peek(&mut self) -> Option<&Envelope> {
        if self.select == Select::Latest {
            return self.latest().map(|latest| &latest.envelope);
        }
        if self.front.is_empty() && self.queue.is_replacing() {
            self.front.extend(self.queue.pop());
        }
        self.front.front().or_else(|| self.queue.ring.peek())
    }

    /// Drops that sample, and counts it. Returns whether there was one.
    pub(crate) fn discard(&mut self) -> bool {
        if self.latest.is_some() {
            self.retire_latest();
            return true;
        }
        let discarded = self.pop().is_some();
        self.counters.discarded.add(discarded.into());
        discarded
    }

    /// Settles what an activation is offered, and returns whether any of that is new.
    #[inline(always)]
    pub(crate) fn offer(&mut self) -> bool {
        self.offer.received_new = false;
        if !self.is_plain {
            return self.offer_selected();
        }
        self.offer_plain().is_some()
    }

    fn offer_selected(&mut self) -> bool {
        let has_new = self.has_new();
        self.offer.left = match self.select {
            Select::Oldest => self.has_queued().into(),
            Select::Latest => self.latest.is_some().into(),
            Select::All => self.queued(),
        };
        has_new
    }

    /// Offers nothing to the current activation.
    pub(crate) fn withhold(&mut self) {
        self.offer.left = 0;
    }

    /// Every sample is read from a ring at one place, so that it is moved only once.
    #[inline(always)]
    pub(crate) fn take(&mut self) -> Option<Received> {
        self.offer.left = self.offer.left.checked_sub(1)?;
        let ring = if self.is_direct {
            self.offer.received_new = true;
            &mut self.queue.ring
        } else {
            self.hand_over()
        };
        ring.pop().map(Envelope::open)
    }

    #[inline(never)]
    fn hand_over(&mut self) -> &mut ring::Reader<Envelope> {
        if let Some(envelope) = self.take_and_keep() {
            if let Some((rank, stamp)) = self.cause.as_ref().filter(|_| self.offer.received_new) {
                stamp.follow_received(*rank, &envelope.metadata);
            }
            self.hand.0.push(|| envelope);
        }
        &mut self.hand.1
    }

    fn take_and_keep(&mut self) -> Option<Envelope> {
        if let Some(latest) = &mut *self.latest {
            (latest.was_received, self.offer.received_new) = (true, latest.is_new);
            return Some(latest.envelope.clone());
        }
        let envelope = self.pop()?;
        self.offer.received_new = true;
        self.offer.received.extend(self.keeps_received.then(|| envelope.clone()));
        Some(envelope)
    }

    /// Whether the current activation has taken a new sample.
    #[inline]
    pub(crate) fn received_new(&self) -> bool {
        self.offer.received_new
    }

    /// Discards what the current activation was offered from the queue, and did not take.
    pub(crate) fn discard_offer(&mut self) {
        if self.select != Select::Latest {
            (0..std::mem::take(&mut self.offer.left)).for_each(|_| _ = self.discard());
        }
    }

    /// Returns whether only its producer can give it anything more to do.
    #[inline(always)]
    pub(crate) fn end_activation(&mut self) -> bool {
        let is_empty = if self.is_plain {
            self.queue.ring.is_empty()
        } else {
            self.remember_received();
            !self.has_queued()
        };
        is_empty && !(self.queue.is_closed() && self.is_connected)
    }

    fn remember_received(&mut self) {
        if !self.offer.received.is_empty() {
            let mut received = std::mem::take(&mut self.offer.received);
            received.drain(..).for_each(|envelope| self.remember(envelope));
            self.offer.received = received;
        }
        if let Some(latest) = &mut *self.latest {
            latest.is_new = false;
        }
    }

    /// Ends an activation that will be tried again, with the same samples.
    pub(crate) fn put_back(&mut self) {
        self.popped -= self.offer.received.len();
        self.offer.received.drain(..).rev().for_each(|envelope| self.front.push_front(envelope));
        if let Some(latest) = &mut *self.latest {
            latest.was_received &= !latest.is_new;
        }
    }

    /// Tells the producer that nobody listens any more, and lets go of everything.
    pub(crate) fn abandon(&mut self) {
        self.queue.abandon();
        (0..=self.queued()).for_each(|_| _ = self.discard());
        self.history.clear();
    }
}
