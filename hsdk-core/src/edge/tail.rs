//! The end of an output's stream: what is emitted last, whatever room there is, and the closing of its queues.

use super::outbox::{Outbox, Store};
use super::queue::Pusher;

impl Outbox {
    /// Lifts the limits on emits.
    pub(crate) fn begin_tail(&mut self) {
        self.queues.iter_mut().for_each(Pusher::begin_tail);
        self.max_emits = usize::MAX;
    }

    /// Whether it feeds a region, and that has all its slots.
    pub(crate) fn awaits_region(&mut self) -> bool {
        matches!(&mut self.store, Store::Captured(..))
            && self.pool().is_some_and(|pool| !pool.has_room(1))
    }

    /// Queues what there is room for, and returns whether that was anything. If nothing more is to come, it closes
    /// each queue that has had all.
    pub(crate) fn send_tail(&mut self, is_complete: bool) -> bool {
        let is_complete = is_complete && self.postponed.is_empty();
        self.queues.iter_mut().fold(false, |has_sent, queue| {
            let sends = queue.send_tail();
            if is_complete && queue.unsent() == 0 {
                queue.close();
            }
            has_sent | sends
        })
    }

    pub(crate) fn has_tail(&self) -> bool {
        self.queues.iter().any(|queue| queue.unsent() > 0)
    }

    /// The places of the edges that hold it back.
    pub(crate) fn full_queues(&self) -> impl Iterator<Item = usize> {
        (0..self.queues.len())
            .filter(|&it| !self.queues[it].has_room() || self.queues[it].unsent() > 0)
    }

    /// At tear-down, counts its tail and so many more samples as discarded.
    pub(crate) fn discard(&mut self, more: usize) {
        let more = more + self.postponed.drain(..).count();
        self.queues.iter_mut().for_each(|queue| queue.discard(more));
    }
}
