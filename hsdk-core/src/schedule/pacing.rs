//! Keeps a partition's thread from running too far ahead of one of its streams.

use std::collections::VecDeque;

use crate::base::Error;
use crate::order::{Ticket, Timeline};

/// Counts the activations that enqueue work. A fence after each would cost a microsecond, so one
/// follows each three quarters of `limit`. The last quarter keeps the GPU busy during the wait.
pub(super) struct Pacing {
    limit: usize,
    /// The latest submission, when an activation was last counted.
    seen: Ticket,
    since_fence: usize,
    unfinished: usize,
    /// The fences that have not been waited for, with the activations that each ends.
    fences: VecDeque<(Ticket, usize)>,
}

impl Pacing {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, seen: 0, since_fence: 0, unfinished: 0, fences: VecDeque::with_capacity(4) }
    }

    /// Waits, if need be, until there is room for one more activation.
    pub(super) fn after_activation(&mut self, timeline: &Timeline) -> Result<(), Error> {
        let earlier = std::mem::replace(&mut self.seen, timeline.submitted());
        if earlier == self.seen {
            return Ok(());
        }
        // Where someone waits for each result anyway, no fence is ever needed.
        if timeline.has_completed(earlier) {
            (self.since_fence, self.unfinished) = (0, 0);
            self.fences.clear();
        }
        self.since_fence += 1;
        self.unfinished += 1;
        if self.since_fence == (self.limit - self.limit.div_ceil(4)).max(1) {
            self.fences.push_back((timeline.mark()?, std::mem::take(&mut self.since_fence)));
        }
        if self.unfinished >= self.limit
            && let Some((ticket, activations)) = self.fences.pop_front()
        {
            timeline.wait(ticket)?;
            self.unfinished -= activations;
        }
        Ok(())
    }
}
