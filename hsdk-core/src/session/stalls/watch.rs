//! Surveys the partitions when a task has been waiting for a while.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use index_vec::{IndexVec, index_vec};

use super::liveness::Waits;
use crate::base::{Error, lock};
use crate::edge::Waiter;
use crate::graph::PartitionId;
use crate::operator::OperatorId;
use crate::schedule::TaskWait;
use crate::session::worker::Shared;
use crate::session::workers::Workers;

/// Between two surveys that find nothing, and the longest that one waits for a partition.
pub(super) const PERIOD: Duration = Duration::from_millis(500);

pub(crate) struct StallWatch {
    pub(super) waits: Waits,
    pub(super) tasks: IndexVec<OperatorId, History>,
    /// By partition, the task that has had its turn at each look since that time, and has made no progress.
    pub(super) turns: IndexVec<PartitionId, Option<(OperatorId, Instant)>>,
    /// When the latest survey began.
    pub(super) surveyed_at: Instant,
    next_survey: Instant,
    pub(super) shared: Shared,
}

#[derive(Clone)]
pub(super) struct History {
    progress: u64,
    pub(super) progressed_at: Instant,
    /// How many surveys in a row have had the same answer from it, and when the first was.
    pub(super) same_answers: u32,
    pub(super) waits_since: Instant,
    pub(super) has_been_told: bool,
}

impl StallWatch {
    pub(crate) fn new(shared: Shared) -> Self {
        let (count, now) = (shared.plan.operators.len(), shared.plan.options.clock.now());
        let history = History {
            progress: 0,
            progressed_at: now,
            same_answers: 0,
            waits_since: now,
            has_been_told: false,
        };
        let turns = index_vec![None; shared.plan.partitions.len()];
        Self {
            waits: index_vec![None; count],
            tasks: index_vec![history; count],
            turns,
            surveyed_at: now,
            next_survey: now,
            shared,
        }
    }

    pub(super) fn is_overdue(&self, since: Instant) -> bool {
        let options = &self.shared.plan.options;
        options.clock.now() - since >= options.stall_timeout
    }

    /// Called ten times a second. It disturbs no partition while all is moving.
    pub(crate) fn look(&mut self, workers: &Workers) -> Result<(), Error> {
        if !self.is_suspicious() || Instant::now() < self.next_survey {
            return Ok(());
        }
        // A partition that is woken between two surveys has had a round by the third.
        for _ in 0..3 {
            self.survey(workers);
            if self.shared.requests.is_stopping() {
                return Ok(());
            }
            if !self.has_candidates() {
                break;
            }
        }
        self.next_survey = Instant::now() + PERIOD.min(self.shared.plan.options.stall_timeout);
        self.judge(3)?;
        self.tell();
        Ok(())
    }

    /// Under a manual clock, after a step in which nothing ran. That may still have made room in a queue, so it
    /// takes a second.
    pub(crate) fn look_after_step(&mut self, workers: &mut Workers) -> Result<(), Error> {
        let answers = workers.ids().map(|it| workers.call(it, |worker| Ok(worker.survey())));
        self.note(answers.collect::<Result<Vec<_>, _>>()?.concat());
        self.judge(2)
    }

    /// The sources that keep the run alive.
    pub(super) fn running_sources(&self) -> impl Iterator<Item = OperatorId> {
        let Shared { plan, metrics, requests, .. } = &self.shared;
        let runs = |id: OperatorId| !metrics.operators[id].counters.has_finished.load(Relaxed);
        plan.heads()
            .filter(move |&it| plan.is_source(it) && requests.endings.is_foreground(it) && runs(it))
    }

    /// The threads that are blocked on the graph, and those that keep asking an outlet in vain.
    pub(super) fn waiters_and_pollers(&self) -> Vec<Waiter> {
        let pollers = self.shared.requests.endpoints().filter_map(|(id, it)| {
            Some(Waiter { endpoint: Some(id.index()), ..it.holders()?.poller(PERIOD)?.clone() })
        });
        let mut all = lock(&self.shared.link.waiters).clone();
        all.extend(pollers);
        all
    }

    fn is_suspicious(&mut self) -> bool {
        let Shared { plan, metrics, monitor, link, requests, .. } = &self.shared;
        let (now, mut is_held_back) = (Instant::now(), false);
        for head in plan.heads() {
            let (counts, history) = (&metrics.operators[head].counters, &mut self.tasks[head]);
            if std::mem::replace(&mut history.progress, counts.progress()) == history.progress {
                is_held_back |= counts.is_held_back();
            } else {
                history.progressed_at = now;
                link.is_still.store(false, Relaxed);
            }
        }
        for (turn, status) in self.turns.iter_mut().zip(&monitor.statuses) {
            let lasts = |&(task, since): &(OperatorId, Instant)| {
                Some(task) == status.activating() && self.tasks[task].progressed_at <= since
            };
            *turn = turn.filter(lasts).or_else(|| Some((status.activating()?, now)));
        }
        let mut foreground = plan.heads().filter(|&it| requests.endings.is_foreground(it));
        let is_quiet = |task: OperatorId| self.is_overdue(self.tasks[task].progressed_at);
        let mut sources = self.running_sources().peekable();
        let is_idle =
            foreground.all(is_quiet) || (sources.peek().is_some() && sources.all(is_quiet));
        is_held_back
            || self.turns.iter().flatten().any(|&(_, since)| self.is_overdue(since))
            || self
                .waiters_and_pollers()
                .iter()
                .any(|it| self.is_overdue(it.since) && (is_idle || it.endpoint.is_some()))
    }

    fn survey(&mut self, workers: &Workers) {
        self.surveyed_at = Instant::now();
        let ((reply, replies), deadline) = (mpsc::channel(), self.surveyed_at + PERIOD);
        for partition in workers.ids() {
            let reply = reply.clone();
            workers.post(partition, move |worker| _ = reply.send(worker.survey()));
        }
        drop(reply);
        let mut answers = Vec::new();
        while Instant::now() < deadline && !self.shared.requests.is_stopping() {
            match replies.recv_timeout(PERIOD / 50) {
                Ok(waits) => answers.extend(waits),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        self.note(answers);
    }

    fn note(&mut self, answers: Vec<TaskWait>) {
        let earlier = std::mem::replace(&mut self.waits, index_vec![None; self.tasks.len()]);
        for wait in answers {
            let (head, history) = (wait.head, &mut self.tasks[wait.head]);
            if earlier[head].as_ref() != Some(&wait) {
                (history.same_answers, history.waits_since) =
                    (0, self.shared.plan.options.clock.now());
            }
            history.same_answers = history.same_answers.saturating_add(1);
            self.waits[head] = Some(wait);
        }
    }
}
