//! Looks for GPU faults while the supervisor waits.
//!
//! CUDA tells of a fault only in answer to a call, and partitions that are at rest make none.

use std::time::{Duration, Instant};

use crate::base::Error;
use crate::observe::Monitor;
use crate::order::Ticket;

const PERIOD: Duration = Duration::from_millis(100);

pub(super) struct FaultPoller {
    pub(super) next_look: Instant,
    /// By timeline, what had been submitted at the last look. A busy stream is known to be past that
    /// by the next, and so costs no call.
    due: Vec<Ticket>,
}

impl FaultPoller {
    pub(super) fn new(monitor: &Monitor) -> Self {
        Self { next_look: Instant::now() + PERIOD, due: monitor.submitted().collect() }
    }

    /// Returns whether it was.
    pub(super) fn look_if_due(&mut self, monitor: &Monitor) -> Result<bool, Error> {
        if Instant::now() < self.next_look {
            return Ok(false);
        }
        monitor.check_streams(&self.due)?;
        self.due.iter_mut().zip(monitor.submitted()).for_each(|(due, ticket)| *due = ticket);
        self.next_look = Instant::now() + PERIOD;
        Ok(true)
    }
}
