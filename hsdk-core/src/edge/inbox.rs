//! The receiving end of an edge: what is on offer, and what is let go.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::envelope::{Envelope, Received};
use super::kept::{Kept, Latest};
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
    pub(crate) optional: bool,
    pub(crate) select: Select,
    /// Whether its producer is under the same latency budget.
    pub(crate) shares_budget: bool,
    /// Whether the current activation has taken a new sample.
    received_new: bool,
    /// How many more it may take.
    on_offer: usize,
    queue: Popper,
    kept: Box<Kept>,
    /// Unless it is direct, a sample is handed over through this.
    hand: Box<(ring::Writer<Envelope>, ring::Reader<Envelope>)>,
    /// How many samples have left the queue, while it is not direct.
    popped: usize,
    /// Set if the activation's frame depends on what it receives, with this input's rank for that.
    cause: Option<(u32, Arc<Stamp>)>,
    pub(crate) name: &'static str,
}

impl Inbox {
    pub(crate) fn new(
        declaration: &InputDeclaration,
        queue: Option<Popper>,
        may_retry: bool,
        counters: Arc<Counters>,
    ) -> Self {
        let &InputDeclaration { name, optional, select, history, .. } = declaration;
        let (kept, is_connected) = (Kept::new(history, may_retry, counters), queue.is_some());
        let queue = queue.unwrap_or_else(Popper::unconnected);
        let is_plain = select == Select::Oldest && kept.received.is_none() && !queue.is_replacing();
        Self {
            is_plain,
            is_direct: is_plain && queue.is_local(),
            is_connected,
            optional,
            select,
            shares_budget: false,
            received_new: false,
            on_offer: 0,
            queue,
            kept: kept.into(),
            hand: ring::new(1).into(),
            popped: 0,
            cause: None,
            name,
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
        (self.received_new, self.on_offer) = (false, sample.is_some().into());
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
        Some(self.cause.as_ref().filter(|_| self.on_offer > 0 && self.has_new())?.0)
    }

    fn latest(&self) -> Option<&Latest> {
        self.kept.latest.as_ref()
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
        self.kept.front.len() + self.queue.len()
    }

    fn pop(&mut self) -> Option<Envelope> {
        self.kept.front.pop_front().or_else(|| self.queue.pop()).inspect(|_| self.popped += 1)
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
            self.kept.retire_latest();
            self.kept.latest = self.pop().map(Latest::new);
        }
        self.kept.retire_if_expired(clock);
    }

    /// That of `latest_within`.
    pub(crate) fn set_max_age(&mut self, max_age: Option<Duration>) {
        self.kept.max_age = max_age;
    }

    pub(crate) fn has_max_age(&self) -> bool {
        self.kept.max_age.is_some()
    }

    /// When `latest_within` will let its sample go.
    #[inline]
    pub(crate) fn expiry(&self) -> Option<Instant> {
        if self.is_plain { None } else { self.kept.expiry() }
    }

    pub(crate) fn history(&self) -> impl ExactSizeIterator<Item = &Envelope> {
        self.kept.history.iter()
    }

    pub(crate) fn has_queued(&self) -> bool {
        !(self.queue.is_empty() && (self.is_plain || self.kept.front.is_empty()))
    }

    /// Whether nothing more will be queued.
    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }

    /// The slot of the next sample on a captured edge, which stays in the queue.
    pub(crate) fn next_slot(&self) -> Option<usize> {
        self.kept.front.front().or_else(|| self.queue.ring.peek())?.content.slot()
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
        self.latest().is_some() || self.has_new()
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
        if self.kept.front.is_empty() && self.queue.is_replacing() {
            self.kept.front.extend(self.queue.pop());
        }
        self.kept.front.front().or_else(|| self.queue.ring.peek())
    }

    /// Drops that sample, and counts it. Returns whether there was one.
    pub(crate) fn discard(&mut self) -> bool {
        if self.latest().is_some() {
            self.kept.retire_latest();
            return true;
        }
        let discarded = self.pop().is_some();
        self.kept.counters.discarded.add(discarded.into());
        discarded
    }

    /// Settles what an activation is offered, and returns whether any of that is new.
    #[inline(always)]
    pub(crate) fn offer(&mut self) -> bool {
        self.received_new = false;
        if !self.is_plain {
            return self.offer_selected();
        }
        self.offer_plain().is_some()
    }

    fn offer_selected(&mut self) -> bool {
        let has_new = self.has_new();
        self.on_offer = match self.select {
            Select::Oldest => self.has_queued().into(),
            Select::Latest => self.latest().is_some().into(),
            Select::All => self.queued(),
        };
        has_new
    }

    /// Offers nothing to the current activation.
    pub(crate) fn withhold(&mut self) {
        self.on_offer = 0;
    }

    /// Every sample is read from a ring at one place, so that it is moved only once.
    #[inline(always)]
    pub(crate) fn take(&mut self) -> Option<Received> {
        self.on_offer = self.on_offer.checked_sub(1)?;
        let ring = if self.is_direct {
            self.received_new = true;
            &mut self.queue.ring
        } else {
            self.hand_over()
        };
        ring.pop().map(Envelope::open)
    }

    #[inline(never)]
    fn hand_over(&mut self) -> &mut ring::Reader<Envelope> {
        if let Some(envelope) = self.take_and_keep() {
            if let Some((rank, stamp)) = self.cause.as_ref().filter(|_| self.received_new) {
                stamp.follow_received(*rank, &envelope.metadata);
            }
            self.hand.0.push(|| envelope);
        }
        &mut self.hand.1
    }

    fn take_and_keep(&mut self) -> Option<Envelope> {
        if let Some(latest) = &mut self.kept.latest {
            self.received_new = latest.is_new;
            return Some(latest.receive());
        }
        let envelope = self.pop()?;
        self.received_new = true;
        self.kept.received.iter_mut().for_each(|received| received.push(envelope.clone()));
        Some(envelope)
    }

    #[inline]
    pub(crate) fn received_new(&self) -> bool {
        self.received_new
    }

    /// How many the current activation has taken off the queue, if it may be tried again.
    pub(crate) fn received(&self) -> usize {
        self.kept.received.as_ref().map_or(0, Vec::len)
    }

    /// Discards what the current activation was offered from the queue, and did not take.
    pub(crate) fn discard_offer(&mut self) {
        if self.select != Select::Latest {
            (0..std::mem::take(&mut self.on_offer)).for_each(|_| _ = self.discard());
        }
    }

    /// Returns whether its queue is empty.
    #[inline(always)]
    pub(crate) fn end_activation(&mut self) -> bool {
        if self.is_plain {
            return self.queue.ring.is_empty();
        }
        self.kept.end_activation();
        !self.has_queued()
    }

    /// Ends an activation that will be tried again, with the same samples.
    pub(crate) fn put_back(&mut self) {
        let queued = self.kept.put_back();
        self.popped -= queued;
        if let Some((0, stamp)) = &self.cause {
            stamp.forget_causes(queued.max(self.received_new.into()));
        }
    }

    /// Tells the producer that nobody listens any more, and lets go of everything.
    pub(crate) fn abandon(&mut self) {
        self.queue.abandon();
        (0..=self.queued()).for_each(|_| _ = self.discard());
        self.kept.history.clear();
    }
}
