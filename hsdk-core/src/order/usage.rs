//! Which work last touched some memory, on each stream that uses it.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use index_vec::IndexVec;

use super::stream::{StreamId, Ticket};
use super::timeline::Timeline;
use crate::base::Error;

pub(crate) type Timelines = Arc<IndexVec<StreamId, Timeline>>;

/// What an operation does to an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Read,
    Write,
}

pub(crate) struct Usage {
    pub(crate) timelines: Timelines,
    /// The own stream of the producer's partition. No other partition writes the slot.
    pub(crate) home: StreamId,
    /// Whether it is a slot of a port, and not a region's own tensor.
    pub(crate) is_pooled: bool,
    /// Whether the producer has the slot and has not emitted it yet.
    pub(crate) on_loan: AtomicBool,
    /// Nobody reads while it is written, so this and `last_write` are always seen together.
    last_writer: AtomicUsize,
    last_write: AtomicU64,
    /// For the streams that were foreseen, in their order.
    last_uses: Vec<LastUse>,
    /// For any other, which a sample reaches without an edge.
    unforeseen: OnceLock<Box<Unforeseen>>,
}

struct LastUse(StreamId, AtomicU64);

/// A list that only grows, so that any thread can add to it while others read.
struct Unforeseen(LastUse, OnceLock<Box<Self>>);

impl Usage {
    pub(crate) fn new(timelines: &Timelines, home: StreamId) -> Self {
        Self {
            timelines: Arc::clone(timelines),
            home,
            is_pooled: false,
            on_loan: false.into(),
            last_writer: home.index().into(),
            last_write: 0.into(),
            last_uses: vec![LastUse(home, 0.into())],
            unforeseen: OnceLock::new(),
        }
    }

    /// For a port's slot, which these streams are known to use.
    pub(crate) fn pooled(
        timelines: &Timelines,
        home: StreamId,
        users: &BTreeSet<StreamId>,
    ) -> Self {
        let last_uses = users.iter().map(|&stream| LastUse(stream, 0.into())).collect();
        Self { is_pooled: true, last_uses, ..Self::new(timelines, home) }
    }

    /// Makes room for a stream that has not used it yet, so that doing so allocates nothing.
    pub(crate) fn foresee(&mut self, stream: StreamId) {
        if let Err(place) = self.last_uses.binary_search_by_key(&stream, |it| it.0) {
            self.last_uses.insert(place, LastUse(stream, 0.into()));
        }
    }

    fn last_use(&self, stream: StreamId) -> &AtomicU64 {
        if let Ok(place) = self.last_uses.binary_search_by_key(&stream, |it| it.0) {
            return &self.last_uses[place].1;
        }
        let mut link = &self.unforeseen;
        loop {
            let new = || Box::new(Unforeseen(LastUse(stream, 0.into()), OnceLock::new()));
            match &**link.get_or_init(new) {
                Unforeseen(LastUse(user, ticket), _) if *user == stream => return ticket,
                Unforeseen(_, next) => link = next,
            }
        }
    }

    /// Notes that the next submission to a stream touches the memory.
    pub(crate) fn stamp(&self, stream: StreamId, access: Access) {
        let next = self.timelines[stream].submitted() + 1;
        self.last_use(stream).store(next, Release);
        if access == Access::Write {
            self.last_writer.store(stream.index(), Release);
            self.last_write.store(next, Release);
        }
    }

    pub(crate) fn last_write(&self) -> (StreamId, Ticket) {
        (self.last_writer.load(Acquire).into(), self.last_write.load(Acquire))
    }

    /// Visits each submission that must be done before this access.
    #[inline]
    pub(crate) fn try_each_conflict<E>(
        &self,
        access: Access,
        mut visit: impl FnMut(StreamId, Ticket) -> Result<(), E>,
    ) -> Result<(), E> {
        if access == Access::Read {
            let (stream, ticket) = self.last_write();
            return visit(stream, ticket);
        }
        for LastUse(stream, ticket) in &self.last_uses {
            visit(*stream, ticket.load(Acquire))?;
        }
        let mut link = &self.unforeseen;
        while let Some(Unforeseen(LastUse(stream, ticket), next)) = link.get().map(Box::as_ref) {
            visit(*stream, ticket.load(Acquire))?;
            link = next;
        }
        Ok(())
    }

    /// Whether all GPU work that conflicts with this access is known to be done.
    pub(crate) fn is_free_for(&self, access: Access) -> bool {
        let is_done = |stream: StreamId, ticket| {
            self.timelines[stream].has_completed(ticket).then_some(()).ok_or(())
        };
        self.try_each_conflict(access, is_done).is_ok()
    }

    /// Waits for the GPU work that conflicts with this access by the host.
    pub(crate) fn await_host(&self, access: Access) -> Result<(), Error> {
        self.try_each_conflict(access, |stream, ticket| self.timelines[stream].wait(ticket))
    }
}
