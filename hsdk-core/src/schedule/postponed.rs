//! The activation in which a task first sets a parameter that is read downstream.
//!
//! Nothing has held the task back so far, so earlier frames may still be on their way to the reader. The new values,
//! and the samples that were emitted after them, wait until the task's marker has followed those frames through.

use super::consider::Pass;
use super::task::Task;
use super::waiting::Waiting;
use crate::edge::Outbox;
use crate::tensor::Batch;

impl Task {
    /// After a call of its operator.
    #[inline(always)]
    pub(super) fn keep_postponed_sets(&mut self) {
        if Batch::has_postponed() {
            self.postponed = Some(Batch::take_postponed());
            self.classify();
        }
    }

    #[cold]
    pub(super) fn send_postponed(&mut self) -> Pass {
        if self.awaited_reader().is_some() {
            return Pass::Waits(Waiting::Room);
        }
        drop(self.postponed.take());
        self.ports.outputs.iter_mut().for_each(Outbox::send_postponed);
        self.route.iter().for_each(|route| route.begin());
        self.classify();
        Pass::Sent
    }
}
