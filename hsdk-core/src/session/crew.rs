//! The partitions' threads, as the supervisor gives them jobs.

use std::sync::mpsc;
use std::thread::JoinHandle;

use super::supervisor::Notice;
use super::worker::{Job, Operators, Shared, Worker};
use super::{join, spawn};
use crate::error::{Code, Error};
use crate::gpu::Attachment;

struct Member {
    jobs: mpsc::Sender<Job>,
    /// `None` once it has been joined.
    thread: Option<JoinHandle<Result<(), Error>>>,
}

/// Tells the supervisor when a thread ends, also by a panic.
struct Farewell(mpsc::Sender<Notice>, usize);

impl Drop for Farewell {
    fn drop(&mut self) {
        let _ = self.0.send(Notice::Gone(self.1));
    }
}

pub(super) struct Crew {
    /// By partition.
    members: Vec<Member>,
    shared: Shared,
}

impl Crew {
    pub(super) fn new(shared: Shared) -> Self {
        Self { members: Vec::new(), shared }
    }

    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    /// Starts the next partition's thread.
    pub(super) fn hire(
        &mut self,
        attachment: Option<Attachment>,
        operators: Operators,
    ) -> Result<(), Error> {
        let (shared, index, (jobs, inbox)) = (self.shared.clone(), self.len(), mpsc::channel());
        let thread = spawn(shared.plan.partitions[index].name.clone(), move || {
            let _farewell = Farewell(shared.notices.clone(), index);
            Worker::live(shared, index, attachment, operators, &inbox)
        })?;
        self.members.push(Member { jobs, thread: Some(thread) });
        Ok(())
    }

    /// Does a job on a partition's thread, between two of its rounds, and waits for it.
    pub(super) fn call<T: Send + 'static>(
        &mut self,
        partition: usize,
        job: impl FnOnce(&mut Worker) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (reply, replied) = mpsc::channel();
        let job: Job = Box::new(move |worker| _ = reply.send(job(worker)));
        let _ = self.members[partition].jobs.send(job);
        self.shared.requests.signals[partition].wake();
        let result = replied.recv().unwrap_or_else(|_| Err(self.cause_of_death(partition)));
        result.inspect_err(|error| self.shared.watch.note_failure(error))
    }

    /// Does a job on every partition, also after one has failed.
    pub(super) fn each(&mut self, job: fn(&mut Worker) -> Result<(), Error>) -> Result<(), Error> {
        (0..self.len()).map(|index| self.call(index, job)).fold(Ok(()), Result::and)
    }

    pub(super) fn cause_of_death(&mut self, partition: usize) -> Error {
        let cause = self.members[partition].thread.take().and_then(|thread| join(thread).err());
        let name = &self.shared.plan.partitions[partition].name;
        cause.unwrap_or_else(|| {
            Error::new(Code::OperatorFailed, format!("partition `{name}` has ended"))
        })
    }

    /// Ends each thread, the latest first, which drops its operators.
    pub(super) fn dismiss(&mut self) -> Result<(), Error> {
        let ended = self.members.drain(..).rev().map(|Member { jobs, thread }| {
            drop(jobs);
            thread.map_or(Ok(()), join)
        });
        ended.fold(Ok(()), Result::and)
    }
}
