//! What operators and other threads can ask of a running session.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::Instant;

use index_vec::IndexVec;

use super::endings::{EndRequest, Endings};
use super::ids::OperatorId;
use super::restarts::Restarts;
use crate::base::{Error, Failure, Result, lock};
use crate::edge::EventSource;
use crate::sync::{Reason, Signal, Waker};

/// What has to be done by the thread that supervises the partitions.
pub(crate) enum Request {
    Stop,
    /// Holds the name that was asked for. Its operators stay paused until each is resumed.
    Restart(String),
    /// A `restartable` operator has failed. The request for its restart follows. The range holds the index of the
    /// activation if that counts as done, and is empty at that index if it is tried again.
    Recover(OperatorId, Error, Range<u64>),
    /// Says what each operator waits for.
    Describe(mpsc::Sender<Vec<String>>),
    /// Under a manual clock: gives every partition one round, and tells what came of that.
    Step(mpsc::Sender<Stepped>),
}

/// What a step has left a graph in. Each variant outweighs those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stepped {
    Busy,
    IdleUntil(Instant),
    Idle,

    Ended,
}

const STOP: usize = 1;
const COMPLETION: usize = 2;
const ONE_REQUEST: usize = 4;

pub(crate) struct Requests {
    /// [`STOP`], [`COMPLETION`], and [`ONE_REQUEST`] for each restart that is not over, and for each operator that
    /// has yet to end as it was told.
    pending: AtomicUsize,
    is_interrupted: AtomicBool,
    /// How many restarts each operator is waiting for.
    pauses: IndexVec<OperatorId, AtomicUsize>,
    /// When each operator's latest restart ended.
    resumed: Mutex<IndexVec<OperatorId, Option<Instant>>>,
    restarts: Restarts,
    pub(crate) endings: Endings,
    /// The names whose restart has been asked for, and has not begun, with their operators.
    pending_restarts: Mutex<HashMap<String, Vec<OperatorId>>>,
    endpoints: Vec<(OperatorId, Weak<dyn EventSource>)>,
    /// That of each operator's task.
    pub(crate) wakers: IndexVec<OperatorId, Waker>,
    /// By partition.
    pub(crate) signals: Vec<Arc<Signal>>,
    supervisor: Box<dyn Fn(Request) + Send + Sync>,
}

impl Requests {
    pub(crate) fn new(
        wakers: IndexVec<OperatorId, Waker>,
        restarts: Restarts,
        endings: Endings,
        endpoints: Vec<(OperatorId, Weak<dyn EventSource>)>,
        signals: Vec<Arc<Signal>>,
        supervisor: impl Fn(Request) + Send + Sync + 'static,
    ) -> Self {
        let pauses = wakers.iter().map(|_| AtomicUsize::new(0)).collect();
        let (pending, pending_restarts) = Default::default();
        let resumed = Mutex::new(wakers.iter().map(|_| None).collect());
        Self {
            pending,
            is_interrupted: false.into(),
            pauses,
            resumed,
            restarts,
            endings,
            pending_restarts,
            endpoints,
            wakers,
            signals,
            supervisor: Box::new(supervisor),
        }
    }

    pub(crate) fn request_completion(&self) {
        if self.pending.load(Acquire) & COMPLETION == 0 {
            self.endpoints().for_each(|(_, source)| source.note_completion(false));
            self.pending.fetch_or(COMPLETION, AcqRel);
            self.wakers.iter().for_each(|task| task.wake(Reason::Event));
        }
    }

    /// A completion for which an inlet that was made from an iterator does not emit the rest of it.
    pub(crate) fn request_interruption(&self) {
        if !self.is_interrupted.swap(true, AcqRel) {
            self.endpoints().for_each(|(_, source)| source.note_completion(true));
            let prefilled = self.endpoints().filter(|(_, source)| source.is_prefilled());
            prefilled.for_each(|(inlet, _)| self.request_ending(inlet, EndRequest::Finish));
            self.request_completion();
        }
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Acquire)
    }

    pub(crate) fn request_ending(&self, task: OperatorId, ending: EndRequest) {
        // Counted first, so that its end finds something to take off.
        self.pending.fetch_add(ONE_REQUEST, AcqRel);
        if !self.endings.tell(task, ending) {
            self.pending.fetch_sub(ONE_REQUEST, AcqRel);
        }
        self.wakers[task].wake(Reason::Event);
    }

    /// A task has finished in order.
    pub(crate) fn note_end(&self, task: OperatorId) {
        if self.endings.note_end(task) {
            self.pending.fetch_sub(ONE_REQUEST, AcqRel);
        }
        if self.endings.is_foreground(task) {
            self.end_background_if_due();
        }
    }

    pub(crate) fn end_background_if_due(&self) {
        let due = self.endings.background.iter().filter(|_| self.endings.is_foreground_over());
        due.for_each(|&task| self.request_ending(task, EndRequest::Complete));
    }

    pub(crate) fn request_stop(&self) {
        self.halt();
        (self.supervisor)(Request::Stop);
    }

    /// Stops too. Unless the run ends first, the answer is what each operator was waiting for.
    pub(crate) fn interrupt(&self) -> mpsc::Receiver<Vec<String>> {
        let (reply, replied) = mpsc::channel();
        self.halt();
        (self.supervisor)(Request::Describe(reply));
        self.request_stop();
        replied
    }

    pub(crate) fn step(&self) -> Stepped {
        let (reply, replied) = mpsc::channel();
        (self.supervisor)(Request::Step(reply));
        replied.recv().unwrap_or(Stepped::Ended)
    }

    /// Lets no further activation begin, and releases whoever waits at an endpoint. That may be an
    /// operator, for which tear-down would wait.
    pub(crate) fn halt(&self) {
        self.pending.fetch_or(STOP, AcqRel);
        self.endpoints().for_each(|(_, source)| source.halt());
        self.signals.iter().for_each(|signal| signal.wake());
    }

    pub(crate) fn endpoints(&self) -> impl Iterator<Item = (OperatorId, Arc<dyn EventSource>)> {
        self.endpoints.iter().filter_map(|(id, source)| Some((*id, source.upgrade()?)))
    }

    /// It joins a request for the same name that is still waiting.
    pub(crate) fn request_restart(&self, name: &str) -> Result<()> {
        let operators = self.restarts.of(name).ok_or_else(|| {
            Failure::msg(format_args!(
                "`{name}` cannot restart; the graph needs `restartable {name};`"
            ))
        })?;
        let mut pending = lock(&self.pending_restarts);
        if !pending.contains_key(name) {
            operators.iter().for_each(|&operator| _ = self.pauses[operator].fetch_add(1, AcqRel));
            self.pending.fetch_add(ONE_REQUEST, AcqRel);
            pending.insert(name.into(), operators);
            (self.supervisor)(Request::Restart(name.into()));
        }
        Ok(())
    }

    /// Has a `restartable` operator that has failed restarted, unless it has done so too often.
    pub(crate) fn recover(
        &self,
        operator: OperatorId,
        name: &str,
        error: Error,
        done: Range<u64>,
    ) -> Result<()> {
        (self.supervisor)(Request::Recover(operator, error, done));
        self.request_restart(name)
    }

    /// Whether a restart that has not begun would take this operator along.
    pub(crate) fn would_restart(&self, name: &str, operator: OperatorId) -> bool {
        lock(&self.pending_restarts).get(name).is_some_and(|it| it.contains(&operator))
    }

    /// The operators to restart, in the order in which they start.
    pub(crate) fn begin_restart(&self, name: &str) -> Vec<OperatorId> {
        lock(&self.pending_restarts).remove(name).unwrap_or_default()
    }

    pub(crate) fn resume(&self, operators: &[OperatorId], now: Instant) {
        for &operator in operators {
            lock(&self.resumed)[operator] = Some(now);
            self.pauses[operator].fetch_sub(1, AcqRel);
            self.wakers[operator].wake(Reason::Event);
        }
        self.pending.fetch_sub(ONE_REQUEST, AcqRel);
    }

    /// Whether anything has been asked for that could keep an operator from running.
    #[inline]
    pub(crate) fn any(&self) -> bool {
        self.pending.load(Acquire) != 0
    }

    pub(crate) fn resumed(&self, operator: OperatorId) -> Option<Instant> {
        lock(&self.resumed)[operator]
    }

    #[inline]
    pub(crate) fn is_paused(&self, operator: OperatorId) -> bool {
        self.pauses[operator].load(Acquire) > 0
    }

    #[inline]
    pub(crate) fn is_completing(&self, task: OperatorId) -> bool {
        self.pending.load(Acquire) & COMPLETION != 0
            || self.endings.is_told(task, EndRequest::Complete)
    }

    #[inline]
    pub(crate) fn is_stopping(&self) -> bool {
        self.pending.load(Acquire) & STOP != 0
    }
}
