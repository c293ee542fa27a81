//! Judges the answers of a survey: an error for a wait that cannot end, and one warning for one that is only long.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

use super::liveness::Liveness;
use super::threads::StuckThreads;
use super::watch::{PERIOD, StallWatch};
use crate::base::{Code, Error, lock, warn};
use crate::edge::Waiter;
use crate::operator::OperatorId;
use crate::plan::{OperatorSet, title};
use crate::schedule::{Awaited, TaskWait};
use crate::session::worker::Shared;

/// The one thing that the threads' analysis cannot rule out.
const OLDER_THREAD: &str = "if a thread that is older than the maker of a handle has been given that, and is only slow, \
    make the handle on the main thread, or raise `stall_timeout`";

impl StallWatch {
    /// Whether any task would be stuck, if the latest answers all held and the application did nothing.
    pub(super) fn has_candidates(&self) -> bool {
        Liveness::new(&self.shared.plan, &self.waits)
            .stuck(|_, awaited| needs_nobody(awaited))
            .iter()
            .any(|&it| it)
    }

    /// The partitions answer at different times, so only an answer that has come so often in a row is trusted.
    pub(super) fn judge(&self, answers: u32) -> Result<(), Error> {
        let Shared { plan, link, requests, .. } = &self.shared;
        let liveness = Liveness::new(plan, &self.waits);
        let goes_on = |head: OperatorId, awaited: Option<&Awaited>| {
            needs_nobody(awaited) || self.tasks[head].same_answers < answers
        };

        let deadlocked = liveness.stuck(|head, awaited| {
            goes_on(head, awaited) || awaited.is_some_and(needs_application)
        });
        if deadlocked.iter().any(|&it| it) {
            return Err(self.stalled(&deadlocked, &[]));
        }
        self.refuse_operator_at_own_endpoint()?;

        // First the application is taken to do nothing, and then credited with all that it may still do.
        let mut stuck = liveness.stuck(goes_on);
        link.is_still.store(plan.heads().all(|it| stuck[it] || liveness.has_finished(it)), Relaxed);
        let endpoints: HashMap<_, _> =
            requests.endpoints().map(|(id, it)| (id, it.holders())).collect();
        let threads = loop {
            let threads = StuckThreads::new(&self.shared, &liveness, &stuck, self.surveyed_at);
            let holders = |endpoint: &OperatorId| endpoints.get(endpoint).and_then(Option::as_ref);
            // One who keeps asking for the next sample is waiting for it, but could still send.
            let keeps_samples = |outlet: &OperatorId| {
                holders(outlet).is_some_and(|holders| {
                    threads.have_all(
                        holders,
                        holders.poller(PERIOD).filter(|it| self.is_overdue(it.since)),
                    )
                })
            };
            let may_be_helped = |head: OperatorId, awaited: &Awaited| match awaited {
                Awaited::Sender | Awaited::Receiver => {
                    !holders(&head).is_some_and(|it| threads.have_all(it, None))
                }
                Awaited::Slot { .. } => {
                    let mut outlets = liveness
                        .holders(head)
                        .iter()
                        .filter(|it| endpoints.contains_key(it))
                        .peekable();
                    // Operators keep the samples, unless they have given them to a thread that is still at work.
                    if outlets.peek().is_none() {
                        !(threads.are_alone() || plan.options.clock.is_manual())
                    } else {
                        !outlets.all(keeps_samples)
                    }
                }
                _ => false,
            };
            let fewer = liveness.stuck(|head, awaited| {
                !stuck[head] || awaited.is_some_and(|it| may_be_helped(head, it))
            });
            if fewer == stuck {
                break threads;
            }
            stuck = fewer;
        };
        let is_overdue = plan.heads().any(|it| stuck[it] && self.is_held_too_long(it))
            || threads.waiters.iter().any(|it| self.waits_too_long(it, &stuck, &liveness));
        if !is_overdue {
            return Ok(());
        }
        let error = self.stalled(&stuck, &threads.waiters);
        Err(if threads.waiters.is_empty() { error } else { error.noting(OLDER_THREAD) })
    }

    /// An operator that is blocked at an endpoint of its own partition keeps that from ever serving it.
    fn refuse_operator_at_own_endpoint(&self) -> Result<(), Error> {
        let Shared { plan, link, monitor, .. } = &self.shared;
        for waiter in lock(&link.waiters).iter().filter(|it| self.is_overdue(it.since)) {
            let Some(endpoint) = waiter.endpoint.map(|it| &plan.operators[OperatorId::new(it)])
            else {
                continue;
            };
            if lock(&link.partitions)[endpoint.partition.index()] == waiter.thread {
                let (operator, endpoint) =
                    (title(plan, monitor.statuses[endpoint.partition].operator()), &endpoint.name);
                let fault = format!(
                    "{operator} waits at `{endpoint}`, which is in its own partition and so cannot run meanwhile"
                );
                return Err(no_progress(&[fault]));
            }
        }
        Ok(())
    }

    fn is_held_too_long(&self, task: OperatorId) -> bool {
        self.waits[task].as_ref().is_some_and(TaskWait::is_held_back)
            && self.is_overdue(self.tasks[task].waits_since)
    }

    /// Whether all that it waits for is among these tasks, and has not moved for as long as the options allow.
    fn waits_too_long(
        &self,
        waiter: &Waiter,
        stuck: &OperatorSet,
        liveness: &Liveness<'_>,
    ) -> bool {
        let is_stalled = |task: OperatorId| {
            stuck[task] && self.is_overdue(self.tasks[task].progressed_at.max(waiter.since))
        };
        let Shared { plan, requests, .. } = &self.shared;
        let mut foreground = plan
            .heads()
            .filter(|&it| requests.endings.is_foreground(it) && !liveness.has_finished(it))
            .peekable();
        waiter.endpoint.map_or_else(
            || foreground.peek().is_some() && foreground.all(is_stalled),
            |it| is_stalled(it.into()),
        )
    }

    /// The operators on which what it waits for depends.
    fn before(&self, waiter: &Waiter) -> OperatorSet {
        let plan = &self.shared.plan;
        waiter.endpoint.map_or_else(
            || plan.operators.iter().map(|_| true).collect(),
            |it| plan.upstream([it.into()]),
        )
    }

    /// Whether all the sources before it have long been among these tasks. A clock in between proves nothing.
    fn awaits_idle_sources(&self, waiter: &Waiter, waiting: &OperatorSet) -> bool {
        let before = self.before(waiter);
        let is_quiet =
            |task: OperatorId| self.is_overdue(self.tasks[task].progressed_at.max(waiter.since));
        let mut sources = self.running_sources().filter(|&it| before[it]).peekable();
        sources.peek().is_some()
            && sources.all(|it| waiting[it] && is_quiet(it))
            && waiter.endpoint.is_none_or(|it| is_quiet(it.into()))
    }

    /// Says who waits for what, once for each task that has kept anyone waiting for too long.
    pub(super) fn tell(&mut self) {
        let plan = &self.shared.plan;
        let turns = self
            .turns
            .iter()
            .flatten()
            .filter(|&&(task, since)| self.waits[task].is_none() && self.is_overdue(since));
        let busy: Vec<_> = turns.map(|&(task, _)| task).collect();
        let liveness = Liveness::new(plan, &self.waits);
        let is_blocked = |task: OperatorId| {
            busy.iter().any(|&it| plan.operators[it].partition == plan.operators[task].partition)
        };
        let mut waiting = liveness
            .stuck(|head, awaited| awaited.map_or(!is_blocked(head), |it| *it == Awaited::Turn));
        let waiters: Vec<_> = self
            .waiters_and_pollers()
            .into_iter()
            .filter(|it| {
                self.waits_too_long(it, &waiting, &liveness)
                    || self.awaits_idle_sources(it, &waiting)
            })
            .collect();

        let awaited = waiters.iter().flat_map(|waiter| {
            let (before, waiting) = (self.before(waiter), &waiting);
            plan.heads().filter(move |&it| waiting[it] && before[it])
        });
        let overdue: Vec<_> = plan
            .heads()
            .filter(|&it| self.is_held_too_long(it))
            .chain(awaited)
            .chain(busy.iter().copied())
            .collect();
        if overdue.iter().all(|&it| self.tasks[it].has_been_told) {
            return;
        }
        overdue.into_iter().for_each(|task| waiting[task] = true);
        let busy = busy.iter().map(|&it| format!("{} is in an activation", title(plan, it)));
        let waits: Vec<_> = busy.chain(self.describe(&waiting, &waiters)).collect();
        warn(format_args!(
            "still waiting after {:?}: {}",
            plan.options.stall_timeout,
            waits.join("; ")
        ));
        self.tasks
            .iter_mut()
            .zip(waiting)
            .for_each(|(history, is_told)| history.has_been_told |= is_told);
    }

    fn stalled(&self, stuck: &OperatorSet, waiters: &[Waiter]) -> Error {
        no_progress(&self.describe(stuck, waiters))
    }

    fn describe(&self, tasks: &OperatorSet, waiters: &[Waiter]) -> Vec<String> {
        let plan = &self.shared.plan;
        let heads = plan.tasks.iter().flatten().map(|it| it.head).filter(|&it| tasks[it]);
        let waits = heads.filter_map(|it| self.waits[it].as_ref()?.describe(plan));
        let threads = waiters.iter().map(|Waiter { name, endpoint, .. }| match *endpoint {
            Some(endpoint) => format!("{name} waits at {}", title(plan, endpoint.into())),
            None => format!("{name} waits for the end of the run"),
        });
        waits.chain(threads).collect()
    }
}

/// Whether it may go on without another task, and without a handle or a sample that the application has.
fn needs_nobody(awaited: Option<&Awaited>) -> bool {
    matches!(awaited, None | Some(Awaited::Turn | Awaited::Outside | Awaited::Peer(_)))
}

fn needs_application(awaited: &Awaited) -> bool {
    matches!(awaited, Awaited::Sender | Awaited::Receiver | Awaited::Slot { .. })
}

fn no_progress(waits: &[String]) -> Error {
    Error::new(Code::Stalled, format!("the graph can make no more progress: {}", waits.join("; ")))
}
