//! Leads the partitions through start-up, restarts and tear-down, in a fixed order.
//!
//! It is on no activation's path: while the graph runs, it sleeps until it is told something, and
//! ten times a second looks for a GPU fault or a stall.

use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};

use index_vec::IndexVec;

use super::control::Control;
use super::fault_poller::FaultPoller;
use super::notice::Notice;
use super::peers;
use super::resources::contexts::Contexts;
use super::resources::{ports, streams};
use super::restarts::Restarter;
use super::stalls::watch::StallWatch;
use super::worker::{Shared, Worker};
use super::workers::Workers;
use crate::base::{Code, Error, Failure, lock};
use crate::edge::{SessionLink, Thread};
use crate::observe::{Metrics, Monitor, Starvation, Trace};
use crate::operator::{Endings, Hook, OperatorId, Operators, Request, Requests, Stepped};
use crate::order::Timelines;
use crate::plan::{Blueprint, Plan, TaskPlan};
use crate::report::{Outcome, Report};
use crate::schedule::SharedState;
use crate::submit::Spans;
use crate::sync::{Signal, Waker};

/// What a session gets once its run has begun.
pub(super) type Started = (Control, Weak<Monitor>, Arc<SessionLink>);

pub(super) struct Supervisor {
    workers: Workers,
    restarter: Restarter,
    last_audits: Instant,
    notices: mpsc::Receiver<Notice>,
    shared: Shared,
}

impl Supervisor {
    /// Tears down whatever happens. The first error wins, and none in cleaning up replaces an outcome.
    pub(super) fn run(
        Plan { blueprint, hosted }: Plan,
        announce_start: impl FnOnce(Started),
    ) -> Result<Report, Error> {
        let (mut contexts, mut trace) = (Contexts::default(), None);
        let mut hosted: IndexVec<OperatorId, _> = hosted.into_iter().map(Some).collect();
        let share = |places: &IndexVec<_, _>| {
            Operators(places.iter().map(|&id: &OperatorId| hosted[id].take()).collect())
        };
        let operators = blueprint.places.iter().map(share).collect();
        let opened = contexts.open(&blueprint);
        let outcome = opened.and_then(|()| {
            Self::run_in(&contexts, &mut trace, blueprint, operators, announce_start)
        });
        let errors = contexts.close().into_iter().map(|error| error.within("cleaning up"));
        let errors = errors.chain(trace.and_then(|trace| trace.finish().err()));
        let errors = errors.inspect(|error| tracing::warn!(%error, "cleaning up failed"));
        match outcome {
            Ok(report) => {
                tracing::info!(outcome = %report.outcome, elapsed = ?report.elapsed, "ended");
                Ok(Report { cleanup_errors: errors.map(|it| it.to_string()).collect(), ..report })
            }
            Err(error) => {
                tracing::error!(%error, "failed");
                Err(error.followed_by(errors))
            }
        }
    }

    fn run_in(
        contexts: &Contexts,
        trace: &mut Option<Trace>,
        blueprint: Blueprint,
        operators: Vec<Operators>,
        announce_start: impl FnOnce(Started),
    ) -> Result<Report, Error> {
        let plan = Arc::new(blueprint);
        ports::check_fit(&plan, contexts)?;
        let (device, (attachments, timelines)) =
            (contexts.names()?, streams::create(&plan, contexts)?);
        tracing::info!(backend = %plan.options.backend, device, "starting");
        if let Some(file) = &plan.options.trace {
            *trace = Some(Trace::start(file, Arc::clone(&plan))?);
        }
        let spans = trace.as_ref().map(|trace| trace.spans.clone());
        let mut this = Self::new(plan, &operators, timelines, device, spans)?;

        let outcome = this.start_up(operators, contexts, attachments).and_then(|()| {
            let Shared { requests, metrics, monitor, link, .. } = &this.shared;
            let control = Control { requests: Arc::clone(requests), metrics: Arc::clone(metrics) };
            tracing::info!("running");
            metrics.begin();
            requests.end_background_if_due();
            announce_start((control, Arc::downgrade(monitor), Arc::clone(link)));
            this.workers.each(Worker::begin_running)?;
            this.supervise()
        });
        if let Err(error) = &outcome {
            this.shared.link.note_failure(error);
        }
        this.shared.requests.halt();
        let drained = this.workers.each(Worker::drain);
        let ended = Instant::now();
        let outcome = this
            .judge(outcome, drained)
            .and_then(|it| this.workers.each(Worker::audit_regions).map(|()| it));
        peers::tell_end(&this.shared, outcome.as_ref().copied());
        this.shared.metrics.keep_links();
        let torn_down = this.tear_down();

        let (outcome, metrics) =
            (outcome.and_then(|it| torn_down.map(|()| it)), &this.shared.metrics);
        metrics.end(*outcome.as_ref().unwrap_or(&Outcome::Failed), ended);
        outcome.map(|_| metrics.report())
    }

    fn new(
        plan: Arc<Blueprint>,
        operators: &[Operators],
        timelines: Timelines,
        device: String,
        spans: Option<Spans>,
    ) -> Result<Self, Error> {
        let signals =
            plan.tasks.iter().map(|tasks| Signal::new(tasks.len())).collect::<Result<Vec<_>, _>>();
        let signals = signals.map_err(|error| {
            Failure::from(error).blame(Code::LimitExceeded, "creating a partition's wake-up")
        })?;

        let (sender, notices) = mpsc::channel();
        let forward = sender.clone();
        let forward = move |request| _ = forward.send(Notice::Request(request));
        let link = SessionLink::new(plan.options.clock.clone());
        let endpoints = plan.operators.iter_enumerated().filter_map(|(id, it)| {
            let endpoint = operators[it.partition.index()][it.place].endpoint()?;
            endpoint.attach(&link, id.index());
            Some((id, Arc::downgrade(&endpoint)))
        });
        let (endpoints, endings): (Vec<_>, _) =
            (endpoints.collect(), Endings::new(plan.foreground(), plan.background().collect()));
        let wakers = plan
            .operators
            .iter()
            .map(|it| Waker::new(&signals[it.partition.index()], it.task.index()));
        let requests = Arc::new(Requests::new(
            wakers.collect(),
            plan.restarts(),
            endings,
            endpoints.clone(),
            signals,
            forward,
        ));
        let (metrics, state) = (Metrics::new(&plan, device, endpoints).into(), SharedState::new());
        let monitor = Arc::new(Monitor::new(&plan, &timelines));
        let shared = Shared {
            plan,
            requests,
            timelines,
            monitor,
            metrics,
            state,
            link,
            spans,
            notices: sender,
        };
        Ok(Self {
            workers: Workers::new(shared.clone()),
            restarter: Restarter::new(shared.clone()),
            last_audits: Instant::now(),
            notices,
            shared,
        })
    }

    fn start_up(
        &mut self,
        operators: Vec<Operators>,
        contexts: &Contexts,
        attachments: streams::Attachments,
    ) -> Result<(), Error> {
        let plan = Arc::clone(&self.shared.plan);
        for (attachment, operators) in attachments.into_iter().zip(operators) {
            self.workers.start_next(attachment, operators)?;
        }
        let threads = self.workers.ids().map(|it| self.workers.call(it, |_| Ok(Thread::current())));
        let threads = threads.collect::<Result<_, _>>()?;
        *lock(&self.shared.link.partitions) = threads;
        let (ports, boundaries) = ports::allocate(
            &plan,
            contexts,
            &self.shared.timelines,
            &self.shared.requests.wakers,
            &self.shared.metrics,
        )?;
        let order = &plan.wiring.start_order;
        order.iter().try_for_each(|&operator| self.workers.hook(operator, Hook::Setup))?;
        order.iter().try_for_each(|&operator| self.restarter.start(&mut self.workers, operator))?;
        let boundaries = Arc::new(boundaries);
        for (index, ports) in ports.into_iter_enumerated() {
            let boundaries = Arc::clone(&boundaries);
            self.workers.call(index, move |worker| worker.prepare(ports, &boundaries))?;
        }
        Ok(())
    }

    fn supervise(&mut self) -> Result<Outcome, Error> {
        let Shared { plan, requests, monitor, metrics, .. } = self.shared.clone();
        let (mut poller, mut starvation) = (FaultPoller::new(&monitor), Starvation::new(&plan));
        let (mut running, mut stalls) =
            (self.workers.ids().len(), StallWatch::new(self.shared.clone()));
        // Under a manual clock everything waits for the next step.
        let is_manual = plan.options.clock.is_manual();
        while running > 0 {
            let deadline = self
                .restarter
                .next_due()
                .filter(|_| !is_manual)
                .map_or(poller.next_look, |it| it.min(poller.next_look));
            match self.notices.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()
            {
                Some(Notice::Request(Request::Stop)) => return Ok(Outcome::Stopped),
                Some(Notice::Request(Request::Restart(name))) => self.restarter.request(name),
                Some(Notice::Request(Request::Recover(operator, error, done))) => {
                    self.restarter.note_failure(operator, error, done)?;
                }
                Some(Notice::Request(Request::Describe(reply))) => _ = reply.send(self.waits()?),
                Some(Notice::Request(Request::Step(reply))) => match self.step(&mut stalls)? {
                    Stepped::Ended => break,
                    stepped => _ = reply.send(stepped),
                },
                Some(Notice::Finished) => running -= 1,
                Some(Notice::Failed(error)) => return Err(error),
                Some(Notice::Gone(partition)) => {
                    return Err(self.workers.cause_of_death(partition));
                }
                None => {}
            }
            let has_looked =
                poller.look_if_due(&monitor).map_err(|fault| self.best_account_of(fault))?;
            if has_looked {
                peers::obey(&self.shared)?;
            }
            if !is_manual {
                self.restarter.advance(&mut self.workers)?;
                if has_looked {
                    starvation.look(&plan, &monitor, &metrics, &requests);
                    stalls.look(&self.workers)?;
                    self.ask_for_audits();
                }
            }
        }
        peers::await_all(&self.shared)?;
        Ok(match requests.is_stopping() {
            true => Outcome::Stopped,
            false if requests.is_interrupted() => Outcome::Interrupted,
            false if metrics.is_cut_short() => Outcome::CutShort,
            false => Outcome::Completed,
        })
    }

    fn ask_for_audits(&mut self) {
        const PERIOD: Duration = Duration::from_millis(250);
        if self.last_audits.elapsed() < PERIOD {
            return;
        }
        self.last_audits = Instant::now();
        let Shared { plan, metrics, .. } = &self.shared;
        let is_due = |it: &TaskPlan| {
            it.audits.are_periodic && metrics.operators[it.head].counters.is_unaudited()
        };
        for partition in self.workers.ids().filter(|&it| plan.tasks[it].iter().any(is_due)) {
            self.workers.post(partition, Worker::ask_for_audits);
        }
    }

    fn step(&mut self, stalls: &mut StallWatch) -> Result<Stepped, Error> {
        self.restarter.advance(&mut self.workers)?;
        let mut stepped = self.restarter.next_due().map_or(Stepped::Ended, Stepped::IdleUntil);
        for partition in self.workers.ids() {
            stepped = stepped.min(self.workers.call(partition, Worker::step)?);
        }
        if !matches!(stepped, Stepped::Busy | Stepped::Ended) {
            stalls.look_after_step(&mut self.workers)?;
        }
        Ok(stepped)
    }

    /// An activation that was waiting for the faulty work knows more than the poller does.
    fn best_account_of(&mut self, fault: Error) -> Error {
        self.shared.link.note_failure(&fault);
        self.shared.requests.halt();
        let _ = self.workers.each(|_| Ok(()));
        match self.failures().next() {
            Some(failure) if failure.code() == fault.code() => failure,
            other => fault.followed_by(other),
        }
    }

    fn failures(&self) -> impl Iterator<Item = Error> {
        self.notices.try_iter().filter_map(|notice| match notice {
            Notice::Failed(error) | Notice::Request(Request::Recover(_, error, _)) => Some(error),
            _ => None,
        })
    }

    /// Adds what has gone wrong since the run was told to end.
    fn judge<T>(&self, outcome: Result<T, Error>, drained: Result<(), Error>) -> Result<T, Error> {
        // An activation that was under way may have failed too, even before a restart did.
        let (mut failures, Shared { monitor, link, .. }) =
            (self.failures().collect::<Vec<_>>(), &self.shared);
        let earliest = failures.extract_if(.., |it| outcome.is_ok() || link.came_first(it)).next();
        let outcome = match earliest {
            Some(earliest) => Err(earliest.followed_by(outcome.err())),
            None => outcome,
        };
        let Err(fault) = drained else { return outcome };
        // A fault shows in whichever call comes next, on any thread, which is seldom the culprit's.
        let suspects = monitor.unfinished_work();
        let first = suspects.into_iter().fold(outcome.err().unwrap_or(fault), Error::noting);
        Err(first.followed_by(failures))
    }

    fn waits(&mut self) -> Result<Vec<String>, Error> {
        let mut waits = Vec::new();
        for index in self.workers.ids() {
            waits.extend(self.workers.call(index, |worker| Ok(worker.describe_waits()))?);
        }
        Ok(waits)
    }

    /// The streams must have drained. It goes on after an error, and returns the first.
    fn tear_down(&mut self) -> Result<(), Error> {
        // After a failed start-up there are no tasks to do this.
        self.shared.requests.endpoints().for_each(|(_, source)| source.close());
        let mut result = self.workers.each(|worker| worker.finish_tasks().and(worker.drop_tasks()));
        for &operator in Arc::clone(&self.shared.plan).wiring.start_order.iter().rev() {
            result = result.and(self.workers.hook(operator, Hook::Stop));
        }
        result = result.and(self.workers.each(Worker::drain));
        result.and(self.workers.join_all())
    }
}
