//! The handle by which any thread steers a run.

use std::sync::Arc;

use crate::base::{Result, opaque_debug};
use crate::observe::{EmitLog, Metrics, PortLog};
use crate::operator::{Requests, Stepped};
use crate::report::Report;

/// Watches and steers a [`Session`](crate::Session) from any thread. After the session has ended, requests do nothing.
#[derive(Clone)]
pub struct Control {
    pub(super) requests: Arc<Requests>,
    pub(super) metrics: Arc<Metrics>,
}

impl Control {
    /// The report so far, also after a failure. It waits for no operator, and so its counts are not
    /// all of the same instant.
    pub fn report(&self) -> Report {
        self.metrics.report()
    }

    /// Ends every source. What they have sent is still processed.
    pub fn request_completion(&self) {
        self.requests.request_completion();
    }

    /// Does what SIGINT does to [`Plan::run`](crate::Plan::run).
    pub fn request_interruption(&self) {
        self.requests.request_interruption();
    }

    /// Ends the run after the current activations, and discards what is queued.
    pub fn request_stop(&self) {
        self.requests.request_stop();
    }

    /// Has a `restartable` operator, and all that depend on it, stopped and started again.
    /// It joins a request for the same name that has not begun yet.
    pub fn request_restart(&self, operator: &str) -> Result<()> {
        self.requests.request_restart(operator)
    }

    /// A count that grows while anything moves, here or at a peer.
    pub(super) fn progress(&self) -> u64 {
        self.requests
            .endpoints()
            .fold(self.metrics.progress(), |all, (_, it)| all.wrapping_add(it.progress()))
    }

    pub(crate) fn step(&self) -> Stepped {
        self.requests.step()
    }

    pub(crate) fn emit_log(&self) -> Vec<PortLog> {
        self.metrics.emit_log.as_ref().map(EmitLog::logs).unwrap_or_default()
    }
}

opaque_debug!([] Control);
