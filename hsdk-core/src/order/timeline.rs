//! Knows how far each stream has come, so that others wait only for the work that they need.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use super::progress_words::ProgressWords;
use super::result_words::ResultWords;
use super::stream::{Completion, Event, Stream, Ticket};
use crate::base::{Error, Wait};

const POLLS_PER_CHECK: u32 = 4096;

/// An event that lies behind a submission. When it is reused it only moves later, so it always does.
struct Fence {
    covers: AtomicU64,
    event: Arc<dyn Event>,
}

/// One thread's submissions to a stream.
pub(crate) struct Timeline {
    pub(crate) stream: Arc<dyn Stream>,
    pub(crate) progress: Option<Arc<ProgressWords>>,
    /// Those of the first region on the stream that has any.
    pub(crate) result: OnceLock<ResultWords>,
    /// Whether events, and work other than a region's passes, can be put on the stream.
    pub(crate) takes_commands: bool,
    is_immediate: bool,
    submitted: AtomicU64,
    completed: AtomicU64,
    /// A kernel that has reported that it is done is complete, but may not have left the GPU.
    idle_after: AtomicU64,
    /// They are reused in turn.
    fences: Box<[Fence]>,
    fences_recorded: AtomicUsize,
}

impl Timeline {
    const FENCES: usize = 32;

    pub(crate) fn new(
        stream: Arc<dyn Stream>,
        wait: Wait,
        progress: Option<ProgressWords>,
        completion: Completion,
    ) -> Result<Self, Error> {
        let is_immediate = stream.is_immediate();
        let takes_commands = completion != Completion::Resident;
        let count = if is_immediate || !takes_commands { 0 } else { Self::FENCES };
        let fence = |_| Ok(Fence { covers: 0.into(), event: Arc::clone(&stream).new_event(wait)? });
        Ok(Self {
            fences: (0..count).map(fence).collect::<Result<_, Error>>()?,
            stream,
            progress: progress.map(Arc::new),
            result: OnceLock::new(),
            takes_commands,
            is_immediate,
            submitted: 0.into(),
            completed: 0.into(),
            idle_after: 0.into(),
            fences_recorded: 0.into(),
        })
    }

    pub(crate) fn submitted(&self) -> Ticket {
        self.submitted.load(Acquire)
    }

    /// Counts a submission, which only the partition's own thread makes. This comes after the work
    /// is on the stream, or another thread could take it for covered.
    pub(crate) fn advance(&self) {
        let ticket = self.submitted() + 1;
        self.submitted.store(ticket, Release);
        if self.is_immediate {
            self.completed.store(ticket, Release);
        }
    }

    pub(crate) fn has_completed(&self, ticket: Ticket) -> bool {
        ticket <= self.completed.load(Acquire)
    }

    /// The earliest fence behind a submission, and the last submission that it is behind.
    fn fence_behind(&self, ticket: Ticket) -> Option<(&Fence, Ticket)> {
        let fences = self.fences.iter().map(|fence| (fence, fence.covers.load(Acquire)));
        fences.filter(|&(_, covers)| covers >= ticket).min_by_key(|&(_, covers)| covers)
    }

    /// Any thread may do this.
    fn record_fence(&self) -> Result<(&Fence, Ticket), Error> {
        let fence = &self.fences[self.fences_recorded.fetch_add(1, Relaxed) % Self::FENCES];
        let covers = self.submitted();
        fence.event.record()?;
        fence.covers.fetch_max(covers, Release);
        Ok((fence, covers))
    }

    /// Puts a fence behind the work so far, so that others need not wait for later work too.
    pub(crate) fn mark(&self) -> Result<Ticket, Error> {
        let ticket = self.submitted();
        if self.takes_commands && !self.has_completed(ticket) && self.fence_behind(ticket).is_none()
        {
            self.record_fence()?;
        }
        Ok(ticket)
    }

    /// Puts all later work behind a submission to `other`, by an event where one is needed and
    /// possible. Returns the last submission that it is then known to be behind.
    pub(crate) fn follow(&self, other: &Self, ticket: Ticket) -> Result<Ticket, Error> {
        if Arc::ptr_eq(&self.stream, &other.stream) || other.has_completed(ticket) {
            return Ok(ticket);
        }
        if !(self.takes_commands && other.takes_commands) {
            return other.wait(ticket).map(|()| ticket);
        }
        let (fence, covers) =
            other.fence_behind(ticket).map_or_else(|| other.record_fence(), Ok)?;
        self.stream.wait_for(&*fence.event).map(|()| covers)
    }

    /// Blocks until a submission is done.
    pub(crate) fn wait(&self, ticket: Ticket) -> Result<(), Error> {
        if self.has_completed(ticket) || self.watch_result(ticket)? {
            return Ok(());
        }
        let promise =
            self.progress.as_deref().map(|progress| (progress, progress.latest_promise()));
        let promise = promise.filter(|&(_, (promised, _))| promised >= ticket);
        let is_exact = promise.is_some_and(|(_, (promised, _))| promised == ticket);
        let done = match (if is_exact { None } else { self.fence_behind(ticket) }, promise) {
            (Some((fence, covers)), _) => fence.event.synchronize().map(|()| covers)?,
            (None, Some((progress, (promised, done)))) => {
                self.poll(progress, done).map(|()| promised)?
            }
            (None, None) => return self.synchronize(),
        };
        self.completed.fetch_max(done, Release);
        Ok(())
    }

    /// Whether the submission is seen to be done by its result, within a short while.
    fn watch_result(&self, ticket: Ticket) -> Result<bool, Error> {
        let Some(result) = self.result.get().filter(|it| it.is_marked_for(ticket)) else {
            return Ok(false);
        };
        for polls in 1..2 * POLLS_PER_CHECK {
            if result.have_arrived(ticket) || self.has_completed(ticket) {
                self.completed.fetch_max(ticket, Release);
                return Ok(true);
            }
            if polls == POLLS_PER_CHECK {
                self.stream.check()?;
            }
            std::hint::spin_loop();
        }
        Ok(false)
    }

    fn poll(&self, progress: &ProgressWords, done: u64) -> Result<(), Error> {
        let mut polls = 0_u32;
        while progress.done() < done {
            polls = polls.wrapping_add(1);
            // After a fault the report never comes.
            if polls.is_multiple_of(POLLS_PER_CHECK) {
                self.stream.check()?;
            }
            std::hint::spin_loop();
        }
        Ok(())
    }

    /// Like [`Self::synchronize`], with no call if nothing was submitted since that.
    pub(crate) fn settle(&self) -> Result<(), Error> {
        if self.idle_after.load(Acquire) == self.submitted() { Ok(()) } else { self.synchronize() }
    }

    /// Blocks until the stream is idle, which resident work has to leave for.
    pub(crate) fn synchronize(&self) -> Result<(), Error> {
        let submitted = self.submitted();
        self.progress.iter().for_each(|progress| progress.ask_to_leave());
        self.stream.synchronize()?;
        self.completed.fetch_max(submitted, Release);
        self.idle_after.fetch_max(submitted, Release);
        Ok(())
    }
}
