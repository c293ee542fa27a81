//! Runs a graph a step at a time, under a clock that the test moves.

use std::time::{Duration, Instant};

use super::results::Results;
use crate::base::{Clock, Code, Error};
use crate::graph::Graph;
use crate::operator::Stepped;
use crate::plan::Options;
use crate::session::{Control, Session};

/// A started graph that runs only when it is told to, and whose time moves only when it is moved.
///
/// That time drives `on_clock`, `latest_within`, `on_aligned`, `max_start_delay`, capture times and
/// [`Activation::time`](crate::Activation::time). Partitions take turns, so a test always runs the
/// same way. The call in which the run fails returns its error. Once the run has ended, stepping
/// does nothing.
#[derive(Debug)]
pub struct Stepper {
    /// `None` once the run has ended.
    session: Option<Session>,
    control: Control,
    clock: Clock,
}

impl Stepper {
    /// Compiles and starts a graph, but activates nothing yet.
    pub fn start(graph: Graph, mut options: Options) -> Result<Self, Error> {
        let clock = Clock::manual(Instant::now());
        options.clock = clock.clone();
        let session = super::start(graph, options)?;
        Ok(Self { control: session.control(), session: Some(session), clock })
    }

    /// The time that the graph sees.
    pub fn now(&self) -> Instant {
        self.clock.now()
    }

    /// Activates each operator that is due once, and waits for the GPU. Time stands still.
    ///
    /// Within a partition producers come first, so one step takes a frame through it, unless a region
    /// has several slots to fill first.
    pub fn step(&mut self) -> Result<(), Error> {
        self.take_step().map(drop)
    }

    /// Moves time on, stopping at each tick on the way and at the end until nothing is due.
    ///
    /// An `on_clock` operator is due at once, so the first period holds two of its ticks. A graph
    /// that is still busy after 10,000 steps at one instant is an error ([`Code::TimedOut`]).
    pub fn advance(&mut self, time: Duration) -> Result<(), Error> {
        let end = self.after(time)?;
        loop {
            let next = match self.settle()? {
                Stepped::IdleUntil(tick) => tick.min(end),
                _ => end,
            };
            if self.now() == end {
                return Ok(());
            }
            self.clock.set(next);
        }
    }

    /// Moves time on at once, as if the threads had been held up. Before and after that, it runs until
    /// nothing is due.
    pub fn jump(&mut self, time: Duration) -> Result<(), Error> {
        let end = self.after(time)?;
        self.settle()?;
        self.clock.set(end);
        self.settle().map(drop)
    }

    /// What has been emitted so far, and the report so far.
    pub fn results(&self) -> Results {
        Results::new(self.control.report(), &self.control)
    }

    /// A handle for requests, which take effect at the next step.
    pub fn control(&self) -> Control {
        self.control.clone()
    }

    /// Stops the run, if it has not ended, and tears it down.
    pub fn stop(mut self) -> Result<Results, Error> {
        let report =
            self.session.take().map_or_else(|| Ok(self.control.report()), Session::stop)?;
        Ok(Results::new(report, &self.control))
    }

    fn after(&self, time: Duration) -> Result<Instant, Error> {
        /// A sample's time has 64 bits of nanoseconds.
        const LONGEST: Duration = Duration::from_hours(100 * 365 * 24);

        let end = self.now().checked_add(time).filter(|&end| end - Instant::now() <= LONGEST);
        end.ok_or_else(|| Error::new(Code::LimitExceeded, "a manual clock runs for 100 years"))
    }

    fn take_step(&mut self) -> Result<Stepped, Error> {
        let stepped = self.control.step();
        self.session.take_if(|_| stepped == Stepped::Ended).map(Session::wait).transpose()?;
        Ok(stepped)
    }

    /// A step that activates nothing can still make room in a queue, so it takes two to be sure.
    fn settle(&mut self) -> Result<Stepped, Error> {
        const STEPS: usize = 10_000;

        let mut last = Stepped::Busy;
        for _ in 0..STEPS {
            let previous = std::mem::replace(&mut last, self.take_step()?);
            if previous != Stepped::Busy && last != Stepped::Busy {
                return Ok(last);
            }
        }
        let cure = "use `step` for a source that is due so often";
        Err(Error::new(
            Code::TimedOut,
            format!("the graph is still busy after {STEPS} steps; {cure}"),
        ))
    }
}
