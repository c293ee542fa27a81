//! Starts a plan, and waits for its end.

use std::sync::Arc;
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Mutex, Weak, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::control::Control;
use super::signals::Signals;
use super::supervisor::{Started, Supervisor};
use super::worker::works_for;
use super::workers::GRACE;
use crate::base::{Code, Error, Result, join, lock, opaque_debug, spawn, warn};
use crate::edge::{LONG_WAIT, SessionLink, Stuck, Thread};
use crate::observe::Monitor;
use crate::plan::Plan;
use crate::report::{Outcome, Report};

/// How often a waiting thread looks for a signal, or for a reason to give up.
const POLL_PERIOD: Duration = LONG_WAIT;

impl Plan {
    /// Allocates, runs the `setup` and `start` hooks, captures every region, and then lets the graph
    /// run in the background.
    ///
    /// If any of that fails, what was started is stopped again before this returns.
    pub fn start(self) -> Result<Session, Error> {
        self.start_and(|| ())
    }

    /// Calls `prepare` after the start-up, and before any activation.
    fn start_and(self, prepare: impl FnOnce() + Send + 'static) -> Result<Session, Error> {
        let processes = &self.blueprint.processes;
        if !(processes.groups.is_empty()
            || processes.own.is_some()
            || self.blueprint.options.one_process)
        {
            let help = "run it with `hsdk_net::Processes`, or whole with `Options::one_process`";
            return Err(Error::new(
                Code::Unsupported,
                format!("the graph has process groups; {help}"),
            ));
        }
        let (started, has_started) = mpsc::channel();
        let thread = spawn("hsdk".into(), move || {
            Supervisor::run(self, |handles| {
                prepare();
                let _ = started.send(handles);
            })
        })?;
        match has_started.recv() {
            Ok((control, monitor, link)) => {
                link.starter.get_or_init(Thread::current);
                Ok(Session {
                    control,
                    monitor,
                    link,
                    news: has_started.into(),
                    thread: Some(thread),
                })
            }
            Err(_) => Err(join(thread).expect_err("only a failure ends a run before it starts")),
        }
    }

    /// [`start`](Self::start), and then [`wait`](Session::wait).
    ///
    /// After the start-up, SIGINT and SIGTERM complete the run, whose outcome is then [`Outcome::Interrupted`]. If
    /// that gets nowhere for [`stall_timeout`](crate::Options::stall_timeout), it is stopped. The same signal again
    /// ends the process. A signal that the application handles or ignores is left alone.
    pub fn run(self) -> Result<Report, Error> {
        self.run_with(drop)
    }

    /// The same, and gives `started` the session's control.
    pub fn run_with(self, started: impl FnOnce(Control)) -> Result<Report, Error> {
        let ((sender, caught), timeout) = (mpsc::channel(), self.blueprint.options.stall_timeout);
        let session = self.start_and(move || _ = sender.send(Signals::catch()))?;
        let Ok(signals) = caught.recv() else { unreachable!("it has started") };
        started(session.control());
        let is_interrupted = || signals.have_come() || session.control.requests.is_interrupted();
        if !session.wait_until(is_interrupted, POLL_PERIOD) && is_interrupted() {
            if !session.control.requests.is_interrupted() {
                warn("interrupted; finishing the frames that are under way");
            }
            session.control.request_interruption();
            let mut last = (session.control.progress(), Instant::now());
            session.wait_until(
                || {
                    let progress = session.control.progress();
                    if progress != last.0 {
                        last = (progress, Instant::now());
                    }
                    last.1.elapsed() >= timeout
                },
                POLL_PERIOD,
            );
            session.control.request_stop();
        }
        let mut report = session.wait()?;
        if signals.have_come() && report.outcome != Outcome::Stopped {
            report.outcome = Outcome::Interrupted;
        }
        Ok(report)
    }
}

/// A running graph. Dropping it stops the graph, waits for its tear-down, and prints any error on standard error.
#[must_use = "dropping a session stops it"]
pub struct Session {
    control: Control,
    /// Weak, because tear-down has to release the streams.
    monitor: Weak<Monitor>,
    link: Arc<SessionLink>,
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
    ///
    /// After a stop or a failure it gives up on an activation that lasts for
    /// [`stall_timeout`](crate::Options::stall_timeout), with [`Code::TimedOut`]. The session's threads are then
    /// left behind, and tear down if that ever returns.
    pub fn wait(mut self) -> Result<Report, Error> {
        self.end(|stuck| stuck.is_in_activation)
    }

    fn end(&mut self, gives_up_on: fn(&Stuck) -> bool) -> Result<Report, Error> {
        let thread = self.thread.take().expect("whatever takes it ends the session");
        if works_for(&self.control.requests) {
            let message = "an operator cannot wait for its own session, which is now being stopped";
            return Err(Error::new(Code::Stalled, message));
        }
        let mut stuck = None;
        let is_stuck = || {
            stuck = lock(&self.link.stuck).clone().filter(gives_up_on);
            stuck.is_some()
        };
        if self.poll(is_stuck, POLL_PERIOD) {
            return join(thread);
        }
        let error = Error::new(Code::TimedOut, "the run does not stop");
        Err(stuck
            .into_iter()
            .flat_map(|it| it.phases)
            .fold(error, Error::noting)
            .followed_by(self.link.first_failure()))
    }

    /// Returns whether the run has ended before the condition held, and before an activation was found to be stuck.
    fn wait_until(&self, mut condition: impl FnMut() -> bool, first_look: Duration) -> bool {
        self.poll(
            || condition() || lock(&self.link.stuck).as_ref().is_some_and(|it| it.is_in_activation),
            first_look,
        )
    }

    /// Returns whether the run has ended before the condition held. The session knows that this thread is blocked.
    fn poll(&self, mut condition: impl FnMut() -> bool, first_look: Duration) -> bool {
        let (began, mut period, mut note) = (Instant::now(), first_look.min(POLL_PERIOD), None);
        while !self.ends_within(period) {
            if condition() {
                return false;
            }
            note.get_or_insert_with(|| self.link.note_wait(None, began));
            period = POLL_PERIOD;
        }
        true
    }

    /// Waits until [`wait`](Self::wait) would not, and returns true. It asks `is_patient` twenty times a second, and otherwise
    /// returns false.
    pub fn wait_while(&self, mut is_patient: impl FnMut() -> bool) -> bool {
        let mut has_given_up = false;
        let gives_up = || {
            has_given_up = !is_patient();
            has_given_up
        };
        self.wait_until(gives_up, POLL_PERIOD);
        !has_given_up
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
        let began = Instant::now();
        if self.poll(|| began.elapsed() >= timeout, timeout) {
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
        let monitor = self.monitor.upgrade();
        let phases =
            monitor.iter().flat_map(|it| it.phases().into_iter().chain(it.unfinished_work()));
        let stuck = timed_out("does not stop", phases.collect());
        Err(stuck.followed_by(self.link.first_failure()))
    }

    fn ends_within(&self, timeout: Duration) -> bool {
        matches!(lock(&self.news).recv_timeout(timeout), Err(RecvTimeoutError::Disconnected))
    }

    /// Stops the graph, discarding what is queued, and waits for it. Unlike [`wait`](Self::wait), it also gives up on a
    /// hook, a destructor or GPU work.
    pub fn stop(mut self) -> Result<Report, Error> {
        self.control.request_stop();
        self.end(|_| true)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.control.request_stop();
        // An operator may own its session, whose tear-down then waits for this very thread.
        if self.thread.is_some() && !works_for(&self.control.requests) {
            match self.end(|stuck| stuck.is_in_activation) {
                Ok(report) => report.cleanup_errors.iter().for_each(warn),
                Err(error) => warn(format_args!(
                    "a session was dropped without being asked for its error: {error}"
                )),
            }
        }
    }
}

opaque_debug!([] Session);
