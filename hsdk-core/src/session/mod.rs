//! Runs a plan: a thread for each partition, and one that supervises them.

mod affinity;
mod budget;
mod claim;
mod contexts;
mod crew;
mod direct;
mod ledger;
mod naming;
mod observer;
mod pacing;
mod ports;
mod recorder;
mod region;
mod schedule;
mod scheduler;
mod sentry;
mod streams;
mod supervisor;
mod task;
mod trace;
mod transcript;
mod trigger;
mod watch;
mod worker;

use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use ledger::Ledger;
use supervisor::{Started, Supervisor};
use transcript::Transcript;
pub(crate) use transcript::{Emitted, Page};
use watch::Watch;

use crate::error::{Code, Error, Failure, Result};
use crate::opaque::opaque_debug;
use crate::operator::{Requests, Stepped};
use crate::plan::Plan;
use crate::report::Report;
use crate::sync::lock;

impl Plan {
    /// Allocates, runs the `setup` and `start` hooks, captures every region, and then lets the graph
    /// run in the background.
    ///
    /// If any of that fails, what was started is stopped again before this returns.
    pub fn start(self) -> Result<Session, Error> {
        let (started, has_started) = mpsc::channel();
        let thread = spawn("hsdk".into(), move || {
            Supervisor::run(self, |handles| _ = started.send(handles))
        })?;
        match has_started.recv() {
            Ok((control, watch)) => {
                Ok(Session { control, watch, news: has_started.into(), thread: Some(thread) })
            }
            Err(_) => Err(join(thread).expect_err("only a failure ends a run before it starts")),
        }
    }

    /// [`start`](Self::start), and then [`wait`](Session::wait).
    pub fn run(self) -> Result<Report, Error> {
        self.start()?.wait()
    }
}

/// A running graph. Dropping it stops the graph, and waits for its tear-down.
#[derive(Debug)]
#[must_use = "dropping a session stops it"]
pub struct Session {
    control: Control,
    /// Weak, because tear-down has to release the streams.
    watch: Weak<Watch>,
    /// Nothing more is sent on it, but it is disconnected when the run is over.
    news: Mutex<mpsc::Receiver<Started>>,
    /// `None` once it has been joined, or given up.
    thread: Option<JoinHandle<Result<Report, Error>>>,
}

impl Session {
    /// A handle by which any thread can steer the run.
    pub fn control(&self) -> Control {
        self.control.clone()
    }

    /// Waits until the graph has completed, stopped or failed, and has been torn down.
    pub fn wait(mut self) -> Result<Report, Error> {
        if worker::works_for(&self.control.requests) {
            let message = "an operator cannot wait for its own session, which is now being stopped";
            return Err(Error::new(Code::Stalled, message));
        }
        self.thread.take().map_or_else(|| unreachable!("whatever takes it ends the session"), join)
    }

    /// Whether the graph has been torn down, so that [`wait`](Self::wait) would return at once.
    pub fn is_finished(&self) -> bool {
        self.ends_within(Duration::ZERO)
    }

    /// Like [`wait`](Self::wait), but stops a run that takes longer, and fails with
    /// [`Code::TimedOut`], which says what each operator was waiting for.
    ///
    /// If the run has not stopped a second later, the error names the operator that is stuck. The
    /// session's threads are then left behind, and tear down if that operator ever returns.
    pub fn wait_timeout(mut self, timeout: Duration) -> Result<Report, Error> {
        const GRACE: Duration = Duration::from_secs(1);

        if self.ends_within(timeout) {
            return self.wait();
        }
        let waits = self.control.requests.interrupt();
        let timed_out = |how: &str, notes: Vec<String>| {
            let late = format!("the run did not end within {timeout:?}, and {how}");
            notes.into_iter().fold(Error::new(Code::TimedOut, late), Error::noting)
        };
        if self.ends_within(GRACE) {
            let stopped = timed_out("has been stopped", waits.try_recv().unwrap_or_default());
            return Err(stopped.followed_by(self.wait().err()));
        }
        self.thread = None;
        let watch = self.watch.upgrade();
        let duties =
            watch.iter().flat_map(|it| it.duties().into_iter().chain(it.unfinished_work()));
        let stuck = timed_out("does not stop", duties.collect());
        Err(stuck.followed_by(watch.and_then(|watch| watch.first_failure())))
    }

    fn ends_within(&self, timeout: Duration) -> bool {
        matches!(lock(&self.news).recv_timeout(timeout), Err(RecvTimeoutError::Disconnected))
    }

    /// Stops the graph, discarding what is queued, and waits for it.
    pub fn stop(self) -> Result<Report, Error> {
        self.control.request_stop();
        self.wait()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.control.request_stop();
        // An operator may own its session, whose tear-down then waits for this very thread.
        if let Some(thread) = self.thread.take_if(|_| !worker::works_for(&self.control.requests)) {
            let _ = thread.join();
        }
    }
}

/// Operators get the stack that `main` has, and events go where the caller's go.
fn spawn<T: Send + 'static>(
    name: String,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, Error> {
    let subscriber = tracing::dispatcher::get_default(Clone::clone);
    let work = move || {
        // Without one now, a global subscriber that is set later still gets the events.
        let is_set = !subscriber.is::<tracing::subscriber::NoSubscriber>();
        let _scope = is_set.then(|| tracing::dispatcher::set_default(&subscriber));
        work()
    };
    let thread = thread::Builder::new().name(name).stack_size(8 << 20).spawn(work);
    thread.map_err(|error| Failure::from(error).blame(Code::LimitExceeded, "creating a thread"))
}

fn join<T>(thread: JoinHandle<Result<T, Error>>) -> Result<T, Error> {
    let name = thread.thread().name().unwrap_or_default().to_owned();
    thread.join().unwrap_or_else(|panic| {
        Err(Failure::from_panic(panic).blame(Code::OperatorFailed, format_args!("thread `{name}`")))
    })
}

/// Watches and steers a [`Session`] from any thread. After the session has ended, requests do nothing.
#[derive(Clone)]
pub struct Control {
    requests: Arc<Requests>,
    ledger: Arc<Ledger>,
}

impl Control {
    /// The report so far, also after a failure. It waits for no operator, and so its counts are not
    /// all of the same instant.
    pub fn report(&self) -> Report {
        self.ledger.report()
    }

    /// Ends every source. What they have sent is still processed.
    pub fn request_completion(&self) {
        self.requests.request_completion();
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

    pub(crate) fn step(&self) -> Stepped {
        self.requests.step()
    }

    pub(crate) fn transcript(&self) -> Vec<Page> {
        self.ledger.transcript.as_ref().map(Transcript::pages).unwrap_or_default()
    }
}

opaque_debug!([] Control);
