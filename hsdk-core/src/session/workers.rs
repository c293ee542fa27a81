//! The partitions' threads, as the supervisor gives them jobs.

use std::sync::Arc;
use std::sync::mpsc;
use std::sync::mpsc::RecvTimeoutError;
use std::thread::JoinHandle;
use std::time::Duration;

use index_vec::IndexVec;

use super::notice::Notice;
use super::worker::{Job, Shared, Worker};
use crate::base::{Code, Error, join, lock, spawn, warn};
use crate::edge::Stuck;
use crate::graph::PartitionId;
use crate::operator::{Hook, OperatorId, Operators};
use crate::submit::Attachment;
use crate::sync::Alert;

/// The least time that an operator is given to return.
pub(super) const GRACE: Duration = Duration::from_secs(1);

struct Member {
    jobs: mpsc::Sender<Job>,
    has_job: Arc<Alert>,
    /// A job that has been posted holds a clone until it begins.
    posted: Arc<()>,
    /// `None` once it has been joined.
    thread: Option<JoinHandle<Result<(), Error>>>,
}

/// Tells the supervisor when a thread ends, also by a panic.
struct ExitNotice(mpsc::Sender<Notice>, PartitionId);

impl Drop for ExitNotice {
    fn drop(&mut self) {
        let _ = self.0.send(Notice::Gone(self.1));
    }
}

pub(super) struct Workers {
    members: IndexVec<PartitionId, Member>,
    /// Whether each operator is owed a `stop`.
    started: IndexVec<OperatorId, bool>,
    shared: Shared,
}

impl Workers {
    pub(super) fn new(shared: Shared) -> Self {
        Self {
            members: IndexVec::new(),
            started: index_vec::index_vec![false; shared.plan.operators.len()],
            shared,
        }
    }

    pub(super) fn ids(
        &self,
    ) -> impl ExactSizeIterator<Item = PartitionId> + DoubleEndedIterator + use<> {
        (0..self.members.len()).map(PartitionId::new)
    }

    /// Starts the next partition's thread.
    pub(super) fn start_next(
        &mut self,
        attachment: Option<Attachment>,
        operators: Operators,
    ) -> Result<(), Error> {
        let (shared, index, (jobs, inbox)) =
            (self.shared.clone(), self.members.next_idx(), mpsc::channel());
        let has_job = Alert::new(&shared.requests.signals[index.index()]);
        let alert = Arc::clone(&has_job);
        let thread = spawn(shared.plan.partitions[index].name.clone(), move || {
            let _exit = ExitNotice(shared.notices.clone(), index);
            Worker::live(shared, index, attachment, operators, &inbox, &alert)
        })?;
        self.members.push(Member { jobs, has_job, posted: Arc::default(), thread: Some(thread) });
        Ok(())
    }

    /// Does a job on a partition's thread, between two of its rounds, and waits for it.
    pub(super) fn call<T: Send + 'static>(
        &mut self,
        partition: PartitionId,
        job: impl FnOnce(&mut Worker) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, replied) = mpsc::channel();
        let job: Job = Box::new(move |worker| _ = reply.send(job(worker)));
        let _ = self.members[partition].jobs.send(job);
        self.members[partition].has_job.raise();
        let result =
            self.await_reply(&replied).unwrap_or_else(|| Err(self.cause_of_death(partition)));
        result.inspect_err(|error| self.shared.link.note_failure(error))
    }

    /// `None` if the thread has died. Says once who keeps the reply, and lets a stop that it holds up know.
    fn await_reply<T>(&self, replied: &mpsc::Receiver<T>) -> Option<T> {
        let Shared { plan, requests, monitor, link, .. } = &self.shared;
        let (timeout, mut has_warned) = (plan.options.stall_timeout.max(GRACE), false);
        loop {
            let is_stopping = requests.is_stopping();
            match replied.recv_timeout(timeout) {
                Err(RecvTimeoutError::Timeout) => {}
                reply => {
                    lock(&link.stuck).take();
                    return reply.ok();
                }
            }
            let mut phases = monitor.phases();
            if phases.is_empty() {
                continue;
            }
            phases.extend(monitor.unfinished_work());
            if !std::mem::replace(&mut has_warned, true) {
                warn(format_args!("still waiting after {timeout:?}: {}", phases.join("; ")));
            }
            let is_in_activation = monitor.statuses.iter().any(|it| it.activating().is_some());
            *lock(&link.stuck) = is_stopping.then_some(Stuck { phases, is_in_activation });
        }
    }

    /// Runs an operator's hook; `stop` only if it has been started. The inner error is the hook's own, and has not been
    /// taken for the run's failure.
    pub(super) fn try_hook(
        &mut self,
        operator: OperatorId,
        hook: Hook,
    ) -> Result<Result<(), Error>, Error> {
        if hook == Hook::Stop && !self.started[operator] {
            return Ok(Ok(()));
        }
        self.started[operator] = false;
        let partition = self.shared.plan.operators[operator].partition;
        let result = self.call(partition, move |worker| Ok(worker.run_hook(operator, hook)))?;
        self.started[operator] = hook == Hook::Start && result.is_ok();
        Ok(result)
    }

    pub(super) fn hook(&mut self, operator: OperatorId, hook: Hook) -> Result<(), Error> {
        self.try_hook(operator, hook)?.inspect_err(|error| self.shared.link.note_failure(error))
    }

    /// Gives a partition a job without waiting for it, unless the last such job is still to be done.
    pub(super) fn post(
        &self,
        partition: PartitionId,
        job: impl FnOnce(&mut Worker) + Send + 'static,
    ) {
        let Member { jobs, has_job, posted, .. } = &self.members[partition];
        if Arc::strong_count(posted) == 1 {
            let posted = Arc::clone(posted);
            let _ = jobs.send(Box::new(move |worker| {
                drop(posted);
                job(worker);
            }));
            has_job.raise();
        }
    }

    /// Does a job on every partition, also after one has failed.
    pub(super) fn each(&mut self, job: fn(&mut Worker) -> Result<(), Error>) -> Result<(), Error> {
        self.ids().map(|index| self.call(index, job)).fold(Ok(()), Result::and)
    }

    pub(super) fn cause_of_death(&mut self, partition: PartitionId) -> Error {
        let cause = self.members[partition].thread.take().and_then(|thread| join(thread).err());
        let name = &self.shared.plan.partitions[partition].name;
        cause.unwrap_or_else(|| {
            Error::new(Code::OperatorFailed, format!("partition `{name}` has ended"))
        })
    }

    /// Drops the operators and ends each thread, the latest first.
    pub(super) fn join_all(&mut self) -> Result<(), Error> {
        let ended = self.ids().rev().map(|partition| {
            let dropped = self.call(partition, Worker::drop_operators);
            let Some(Member { jobs, thread, .. }) = self.members.pop() else { return dropped };
            drop(jobs);
            dropped.and(thread.map_or(Ok(()), join))
        });
        ended.fold(Ok(()), Result::and)
    }
}
