//! Tells whether every thread that could use a handle, or drop a sample, is itself waiting for the graph.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::liveness::Liveness;
use crate::base::lock;
use crate::edge::{Holders, SessionLink, Thread, Waiter};
use crate::operator::OperatorId;
use crate::plan::OperatorSet;
use crate::session::worker::Shared;

/// The threads that cannot go on while some tasks are stuck.
pub(super) struct StuckThreads {
    /// Those of the application that wait for these tasks.
    pub(super) waiters: Vec<Waiter>,
    /// The session's own, each with whether all its tasks are stuck or have finished.
    partitions: Vec<(Thread, bool)>,
    /// Of those, the ones with an operator that still runs and may share a handle.
    sharers: Vec<Thread>,
    /// Those that wait for, or belong to, another session in which nothing runs.
    others: Vec<Thread>,
    starter: Option<Thread>,
    is_users: fn(i32) -> bool,
}

impl StuckThreads {
    pub(super) fn new(
        Shared { plan, link, requests, .. }: &Shared,
        liveness: &Liveness<'_>,
        stuck: &OperatorSet,
        surveyed_at: Instant,
    ) -> Self {
        let is_stuck = |waiter: &&Waiter| match waiter.endpoint {
            // It may have let go of something since the tasks answered.
            _ if waiter.since > surveyed_at => false,
            Some(endpoint) => stuck[OperatorId::new(endpoint)],
            None => plan.heads().any(|it| stuck[it] && requests.endings.is_foreground(it)),
        };
        let waiters = lock(&link.waiters).iter().filter(is_stuck).cloned().collect();
        let (mut partitions, mut sharers) = (Vec::new(), Vec::new());
        for (&thread, tasks) in lock(&link.partitions).iter().zip(&plan.tasks) {
            let mut running = tasks
                .iter()
                .map(|it| it.head)
                .filter(|&it| !(stuck[it] || liveness.has_finished(it)))
                .peekable();
            partitions.push((thread, running.peek().is_none()));
            sharers
                .extend(running.any(|it| plan.operators[it].may_share_handles).then_some(thread));
        }
        let mut others = Vec::new();
        for other in SessionLink::all()
            .iter()
            .filter(|it| !Arc::ptr_eq(it, link) && it.is_still.load(Relaxed))
        {
            others.extend(lock(&other.waiters).iter().map(|it| it.thread));
            others.extend(&*lock(&other.partitions));
        }
        let (starter, is_users) = (link.starter.get().copied(), plan.options.is_users_thread);
        Self { waiters, partitions, sharers, others, starter, is_users }
    }

    fn partition(&self, thread: Thread) -> Option<bool> {
        self.partitions.iter().find(|it| it.0 == thread).map(|it| it.1)
    }

    fn has(&self, thread: Thread) -> bool {
        let waits =
            || self.others.contains(&thread) || self.waiters.iter().any(|it| it.thread == thread);
        self.partition(thread).unwrap_or_else(|| waits() || !thread.may_run_users_code())
    }

    /// Whether the options say that it is another library's, to which nothing is given.
    fn is_excluded(&self, thread: Thread) -> bool {
        self.partition(thread).is_none() && !(self.is_users)(thread.id())
    }

    /// Whether a waiter has used the handle, and nobody who could have it can go on. `poller` counts as one too.
    pub(super) fn have_all(&self, holders: &Holders, poller: Option<&Waiter>) -> bool {
        let Holders { users, is_used_since_start, .. } = holders;
        let is_stuck =
            |thread: Thread| poller.is_some_and(|it| it.thread == thread) || self.has(thread);
        let is_harmless = |&thread: &Thread| {
            (*is_used_since_start
                && self.partition(thread).is_some()
                && !self.sharers.contains(&thread))
                || is_stuck(thread)
                || self.is_excluded(thread)
        };
        let mut holders =
            self.waiters.iter().chain(poller).filter(|it| users.contains(&it.thread)).peekable();
        holders.peek().is_some()
            && users.iter().copied().all(is_stuck)
            && holders.all(|it| {
                it.threads.as_ref().is_some_and(|threads| {
                    threads.iter().skip_while(|it| !users.contains(it)).all(is_harmless)
                })
            })
    }

    /// Whether there is a waiter, and no thread at work to which an operator is likely to have given a sample:
    /// neither the session's starter, nor one that was started after a waiter.
    pub(super) fn are_alone(&self) -> bool {
        let is_harmless = |&thread: &Thread| {
            self.partition(thread).is_some() || self.has(thread) || self.is_excluded(thread)
        };
        let has_no_helper = |waiter: &Waiter| {
            waiter.threads.as_ref().is_some_and(|all| {
                all.iter().skip_while(|&&it| it != waiter.thread).all(is_harmless)
            })
        };
        !self.waiters.is_empty()
            && self.starter.iter().all(is_harmless)
            && self.waiters.iter().all(has_no_helper)
    }
}
