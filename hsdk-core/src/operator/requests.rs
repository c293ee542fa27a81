//! What operators and other threads can ask of a running session.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::Instant;

use super::Gate;
use crate::error::{Failure, Result};
use crate::sync::{Signal, lock};

/// What has to be done by the thread that supervises the partitions.
pub(crate) enum Request {
    Stop,
    /// Holds the name that was asked for. Its operators stay paused until each is resumed.
    Restart(String),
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
    /// Only a dropped sample can help.
    ShortOfSlots,
    /// Its operators wait only for one another.
    Stuck,
    Ended,
}

pub(crate) struct Requests {
    completion: AtomicBool,
    stop: AtomicBool,
    /// By operator, how many restarts it is waiting for.
    pauses: Box<[AtomicUsize]>,
    /// By operator, when its latest restart ended.
    resumed: Mutex<Box<[Option<Instant>]>>,
    /// For the name of each restartable operator or embedded graph, its operators and their dependents.
    restarts: HashMap<String, Vec<usize>>,
    /// The names whose restart has been asked for, and has not begun.
    pending_restarts: Mutex<HashSet<String>>,
    endpoints: Vec<Weak<dyn Gate>>,
    /// By partition.
    pub(crate) signals: Vec<Arc<Signal>>,
    supervisor: Box<dyn Fn(Request) + Send + Sync>,
}

impl Requests {
    pub(crate) fn new(
        operators: usize,
        restarts: HashMap<String, Vec<usize>>,
        endpoints: Vec<Weak<dyn Gate>>,
        signals: Vec<Arc<Signal>>,
        supervisor: impl Fn(Request) + Send + Sync + 'static,
    ) -> Self {
        let pauses = (0..operators).map(|_| AtomicUsize::new(0)).collect();
        let (completion, stop, pending_restarts) = Default::default();
        let resumed = Mutex::new(vec![None; operators].into());
        Self {
            completion,
            stop,
            pauses,
            resumed,
            restarts,
            pending_restarts,
            endpoints,
            signals,
            supervisor: Box::new(supervisor),
        }
    }

    fn wake_all(&self) {
        self.signals.iter().for_each(|signal| signal.wake());
    }

    pub(crate) fn request_completion(&self) {
        self.completion.store(true, Release);
        self.wake_all();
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
        self.stop.store(true, Release);
        self.endpoints().for_each(|gate| gate.halt());
        self.wake_all();
    }

    pub(crate) fn endpoints(&self) -> impl Iterator<Item = Arc<dyn Gate>> {
        self.endpoints.iter().filter_map(Weak::upgrade)
    }

    /// It joins a request for the same name that is still waiting.
    pub(crate) fn request_restart(&self, name: &str) -> Result<()> {
        let operators = self.restarts.get(name).ok_or_else(|| {
            Failure::msg(format_args!(
                "`{name}` cannot restart; the graph needs `restartable {name};`"
            ))
        })?;
        let mut pending = lock(&self.pending_restarts);
        if pending.insert(name.into()) {
            operators.iter().for_each(|&operator| _ = self.pauses[operator].fetch_add(1, AcqRel));
            (self.supervisor)(Request::Restart(name.into()));
        }
        Ok(())
    }

    /// The operators to restart, in the order in which they start.
    pub(crate) fn begin_restart(&self, name: &str) -> &[usize] {
        lock(&self.pending_restarts).remove(name);
        &self.restarts[name]
    }

    pub(crate) fn resume(&self, operators: &[usize], now: Instant) {
        for &operator in operators {
            lock(&self.resumed)[operator] = Some(now);
            self.pauses[operator].fetch_sub(1, AcqRel);
        }
        self.wake_all();
    }

    pub(crate) fn resumed(&self, operator: usize) -> Option<Instant> {
        lock(&self.resumed)[operator]
    }

    #[inline]
    pub(crate) fn is_paused(&self, operator: usize) -> bool {
        self.pauses[operator].load(Acquire) > 0
    }

    #[inline]
    pub(crate) fn is_completing(&self) -> bool {
        self.completion.load(Acquire)
    }

    #[inline]
    pub(crate) fn is_stopping(&self) -> bool {
        self.stop.load(Acquire)
    }
}
