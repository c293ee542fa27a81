//! The bounded queue of one edge, as its two ends see it. A change wakes the other end if that is on
//! another thread. Within a partition the scheduler does so, after the turn.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crossbeam_queue::ArrayQueue;

use super::envelope::Envelope;
use crate::report::Counters;
use crate::sync::{Reason, Waker, ring};
use crate::tensor::TensorType;

/// What a producer does about a full queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overflow {
    /// It is held back. An activation that has begun may still emit this often.
    Wait {
        max_emits: usize,
    },
    DropOldest,
    DropNewest,
}

impl Overflow {
    /// How many samples a queue of this depth can come to hold.
    pub(crate) fn capacity(self, depth: usize) -> usize {
        match self {
            Self::Wait { max_emits } => depth.saturating_add(max_emits.saturating_sub(1)),
            Self::DropOldest | Self::DropNewest => depth,
        }
    }
}

/// What the consumer reads often, and the producer writes once.
#[derive(Default)]
#[repr(align(128))]
struct Status {
    /// The producer has finished.
    closed: AtomicBool,
}

/// A queue from which the producer may take the oldest, which a ring does not allow.
struct Replacing {
    envelopes: ArrayQueue<Envelope>,
    /// Only the consumer lowers this. The array's own length dips while its oldest is replaced.
    len: AtomicUsize,
}

/// How many edges of a task lead to consumers that have not finished.
pub(crate) type Listeners = Arc<AtomicUsize>;

#[inline]
fn wake(peer: Option<&Waker>, reason: Reason) {
    if let Some(peer) = peer {
        peer.wake(reason);
    }
}

#[derive(Default)]
struct Tail(VecDeque<Envelope>);

#[repr(C)] // What each activation touches comes first, and so shares cache lines.
pub(crate) struct Pusher {
    ring: ring::Writer<Envelope>,
    /// How much room an activation needs. None, if samples are dropped instead.
    room: usize,
    consumer: Option<Waker>,
    /// It takes the place of the ring, which then stays empty.
    replacing: Option<Arc<Replacing>>,
    /// The consumer's tensor type, where it has `Dyn` for one of the producer's `Fixed` axes.
    pub(super) widened_to: Option<Box<TensorType>>,
    /// What its producer has emitted at the end of its stream, and the ring has had no room for yet.
    tail: Option<Box<Tail>>,
    /// Whether all goes there first.
    keeps_tail: bool,
    status: Arc<Status>,
    /// The consumer's.
    counters: Arc<Counters>,
}

pub(crate) struct Popper {
    /// It may be popped directly only if the queue [is local](Self::is_local).
    pub(super) ring: ring::Reader<Envelope>,
    replacing: Option<Arc<Replacing>>,
    status: Arc<Status>,
    producer: Option<Waker>,
    /// `None` once this one has finished.
    listeners: Option<Listeners>,
}

pub(crate) fn queue(
    depth: usize,
    overflow: Overflow,
    widened_to: Option<TensorType>,
    tasks: [&Waker; 2],
    listeners: Listeners,
    counters: Arc<Counters>,
) -> (Pusher, Popper) {
    let replacing = (overflow == Overflow::DropOldest)
        .then(|| Arc::new(Replacing { envelopes: ArrayQueue::new(depth), len: 0.into() }));
    let (back, front) = ring::new(if replacing.is_some() { 1 } else { overflow.capacity(depth) });
    let room = if let Overflow::Wait { max_emits } = overflow { max_emits } else { 0 };
    let (status, is_local) = (Arc::default(), tasks[0].shares_thread_with(tasks[1]));
    let [producer, consumer] = tasks.map(|task| (!is_local).then(|| task.clone()));
    listeners.fetch_add(1, Relaxed);
    let pusher = Pusher {
        ring: back,
        replacing: replacing.clone(),
        room,
        widened_to: widened_to.map(Box::new),
        tail: None,
        keeps_tail: false,

        status: Arc::clone(&status),
        consumer,
        counters,
    };
    (pusher, Popper { ring: front, replacing, status, producer, listeners: Some(listeners) })
}

impl Pusher {
    #[inline]
    pub(super) fn has_room(&self) -> bool {
        self.ring.has_room(self.room)
    }

    /// A waiting queue must have had room when the activation began.
    #[inline(always)]
    pub(super) fn push(&mut self, build: impl FnOnce() -> Envelope) {
        if self.room > 0 || (self.replacing.is_none() && !self.keeps_tail && self.ring.has_room(1))
        {
            self.ring.push(build);
        } else {
            self.overflow(build());
        }
        wake(self.consumer.as_ref(), Reason::Event);
    }

    #[cold]
    fn overflow(&mut self, envelope: Envelope) {
        if self.keeps_tail {
            return self.tail.get_or_insert_default().0.push_back(envelope);
        }
        match &self.replacing {
            Some(queue) if queue.envelopes.force_push(envelope).is_none() => {
                queue.len.fetch_add(1, Release);
            }
            _ => _ = self.counters.dropped.fetch_add(1, Relaxed),
        }
    }

    /// From now on a waiting queue takes any number of samples, and keeps them until [`Self::send_tail`].
    pub(super) fn begin_tail(&mut self) {
        self.keeps_tail |= std::mem::take(&mut self.room) > 0;
    }

    /// Returns whether there was room for any of it.
    pub(super) fn send_tail(&mut self) -> bool {
        let before = self.unsent();
        while self.ring.has_room(1)
            && let Some(envelope) = self.tail.as_mut().and_then(|it| it.0.pop_front())
        {
            self.ring.push(|| envelope);
            wake(self.consumer.as_ref(), Reason::Event);
        }
        self.unsent() < before
    }

    pub(super) fn unsent(&self) -> usize {
        self.tail.as_ref().map_or(0, |it| it.0.len())
    }

    /// Counts its tail, and so many more samples, as discarded by the consumer, whose thread must be at rest.
    pub(super) fn discard(&mut self, more: usize) {
        self.counters.discarded.add((self.unsent() + more) as u64);
        self.tail = None;
    }

    pub(super) fn close(&self) {
        if !self.status.closed.swap(true, Release) {
            wake(self.consumer.as_ref(), Reason::Event);
        }
    }
}

impl Popper {
    /// The end of no edge: empty, and closed.
    pub(super) fn unconnected() -> Self {
        let status = Arc::new(Status { closed: true.into() });
        Self { ring: ring::new(1).1, replacing: None, status, producer: None, listeners: None }
    }

    /// Whether the producer is on this thread.
    pub(super) fn is_local(&self) -> bool {
        self.producer.is_none()
    }

    /// Whether the producer may take samples back.
    pub(super) fn is_replacing(&self) -> bool {
        self.replacing.is_some()
    }

    pub(super) fn len(&self) -> usize {
        self.replacing.as_ref().map_or_else(|| self.ring.len(), |queue| queue.len.load(Acquire))
    }

    pub(super) fn is_empty(&self) -> bool {
        if self.is_replacing() { self.len() == 0 } else { self.ring.is_empty() }
    }

    /// It succeeds if the queue was not empty.
    pub(super) fn pop(&mut self) -> Option<Envelope> {
        let envelope = self.replacing.as_ref().map_or_else(|| self.ring.pop(), |it| it.pop())?;
        wake(self.producer.as_ref(), Reason::Room);
        Some(envelope)
    }

    /// Whether the producer has finished. A look at the queue after this misses no last push.
    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.status.closed.load(Acquire)
    }

    pub(super) fn abandon(&mut self) {
        if let Some(listeners) = self.listeners.take() {
            listeners.fetch_sub(1, Release);
            wake(self.producer.as_ref(), Reason::Event);
        }
    }
}

impl Replacing {
    fn pop(&self) -> Option<Envelope> {
        while self.len.load(Acquire) > 0 {
            if let Some(envelope) = self.envelopes.pop() {
                self.len.fetch_sub(1, Release);
                return Some(envelope);
            }
            std::thread::yield_now();
        }
        None
    }
}
