//! One of a partition's streams, and how its work is put behind that of the others.

use rustc_hash::FxHashMap;

use super::gpu_timer::GpuTimer;
use crate::backend::Executor;
use crate::base::Error;
use crate::order::{Access, StreamId, Ticket, Timelines, Usage};

pub(super) struct StreamState {
    pub(super) id: StreamId,
    /// For each stream that it has followed, the last submission that it is known to be behind.
    behind: FxHashMap<StreamId, Ticket>,
    /// While the session is traced.
    pub(super) timer: Option<GpuTimer>,
    pub(super) executor: Box<dyn Executor>,
}

impl StreamState {
    pub(super) fn new(id: StreamId, executor: Box<dyn Executor>) -> Self {
        Self {
            id,
            behind: FxHashMap::with_capacity_and_hasher(7, <_>::default()),
            timer: None,
            executor,
        }
    }

    /// Puts this stream behind the conflicting work of the others.
    #[inline]
    pub(super) fn order(&mut self, usage: &Usage, access: Access) -> Result<(), Error> {
        usage.try_each_conflict(access, |other, ticket| {
            if other == self.id || usage.timelines[other].has_completed(ticket) {
                return Ok(());
            }
            self.follow(&usage.timelines, other, ticket)
        })
    }

    fn follow(
        &mut self,
        timelines: &Timelines,
        other: StreamId,
        ticket: Ticket,
    ) -> Result<(), Error> {
        let behind = self.behind.entry(other).or_default();
        if ticket > *behind {
            *behind = timelines[self.id].follow(&timelines[other], ticket)?;
        }
        Ok(())
    }
}
