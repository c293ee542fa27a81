//! Leads the partitions through start-up, restarts and tear-down, in a fixed order.
//!
//! It is on no activation's path: while the graph runs, it sleeps until it is told something.

use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, Instant};

use super::contexts::Contexts;
use super::crew::Crew;
use super::ledger::Ledger;
use super::ports::{self, Ports};
use super::sentry::Sentry;
use super::trace::Trace;
use super::watch::Watch;
use super::worker::{Operators, Shared, Worker};
use super::{Control, streams};
use crate::error::{Code, Error, Failure};
use crate::gpu::{Attachment, Spans};
use crate::graph::OperatorId;
use crate::operator::hosted::{Hook, Hosted};
use crate::operator::{Request, Requests, Stepped};
use crate::plan::{Blueprint, Plan};
use crate::report::{Outcome, Report};
use crate::sync::{Signal, Standstill};
use crate::tensor::Timelines;

/// What a session gets once its run has begun.
pub(super) type Started = (Control, Weak<Watch>);

pub(super) enum Notice {
    Request(Request),
    /// All tasks of one partition have finished.
    Finished,
    Standstill(Standstill),
    Failed(Error),
    /// This partition's thread has ended.
    Gone(usize),
}

pub(super) struct Supervisor {
    crew: Crew,
    /// By operator, whether it is owed a `stop`.
    started: Vec<bool>,
    /// Under a manual clock they wait for the next step.
    due_restarts: Vec<String>,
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
        let operators = Operators(hosted.into_iter().map(Some).collect());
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
        operators: Operators,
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
            let Shared { requests, ledger, watch, .. } = &this.shared;
            let control = Control { requests: Arc::clone(requests), ledger: Arc::clone(ledger) };
            tracing::info!("running");
            ledger.begin();
            announce_start((control, Arc::downgrade(watch)));
            this.crew.each(|worker| {
                worker.begin_running();
                Ok(())
            })?;
            this.supervise()
        });
        if let Err(error) = &outcome {
            this.shared.watch.note_failure(error);
        }
        this.shared.requests.halt();
        let drained = this.crew.each(Worker::drain);
        let ended = Instant::now();
        let outcome = this.judge(outcome, drained);
        let torn_down = this.tear_down();

        let (outcome, ledger) =
            (outcome.and_then(|it| torn_down.map(|()| it)), &this.shared.ledger);
        ledger.end(*outcome.as_ref().unwrap_or(&Outcome::Failed), ended);
        outcome.map(|_| ledger.report())
    }

    fn new(
        plan: Arc<Blueprint>,
        operators: &Operators,
        timelines: Timelines,
        device: String,
        spans: Option<Spans>,
    ) -> Result<Self, Error> {
        let signals = plan.partitions.iter().map(|_| Signal::new()).collect::<Result<_, _>>();
        let signals = signals.map_err(|error| {
            Failure::from(error).blame(Code::LimitExceeded, "creating a partition's wake-up")
        })?;

        let (sender, notices) = mpsc::channel();
        let forward = sender.clone();
        let forward = move |request| _ = forward.send(Notice::Request(request));
        let endpoints = operators.0.iter().flatten().filter_map(Hosted::endpoint);
        let endpoints = endpoints.map(|gate| Arc::downgrade(&gate)).collect();
        let requests = Arc::new(Requests::new(
            plan.operators.len(),
            plan.restarts(),
            endpoints,
            signals,
            forward,
        ));
        let (started, ledger) =
            (vec![false; plan.operators.len()], Ledger::new(&plan, device).into());
        let watch = Arc::new(Watch::new(&plan, &timelines));
        let shared = Shared { plan, requests, timelines, watch, ledger, spans, notices: sender };
        Ok(Self {
            crew: Crew::new(shared.clone()),
            started,
            due_restarts: Vec::new(),
            notices,
            shared,
        })
    }

    /// Moves out of `items`, which is by operator, what belongs to a partition.
    fn share<T: Default>(&self, items: &mut [T], partition: usize) -> Vec<T> {
        let owned = items.iter_mut().zip(&self.shared.plan.operators);
        owned
            .map(
                |(item, it)| {
                    if it.partition == partition { std::mem::take(item) } else { T::default() }
                },
            )
            .collect()
    }

    fn start_up(
        &mut self,
        mut operators: Operators,
        contexts: &Contexts,
        attachments: Vec<Option<Attachment>>,
    ) -> Result<(), Error> {
        let plan = Arc::clone(&self.shared.plan);
        for (index, attachment) in attachments.into_iter().enumerate() {
            self.crew.hire(attachment, Operators(self.share(&mut operators.0, index)))?;
        }
        self.crew.each(|_| Ok(()))?;

        let (mut ports, boundaries) = ports::allocate(
            &plan,
            contexts,
            &self.shared.timelines,
            &self.shared.requests.signals,
            &self.shared.ledger,
        )?;
        for hook in [Hook::Setup, Hook::Start] {
            plan.wiring.start_order.iter().try_for_each(|&operator| self.hook(operator, hook))?;
        }
        let boundaries = Arc::new(boundaries);
        for index in 0..self.crew.len() {
            let (ports, boundaries): (Vec<Ports>, _) =
                (self.share(&mut ports, index), Arc::clone(&boundaries));
            self.crew.call(index, move |worker| worker.prepare(ports, &boundaries))?;
        }
        Ok(())
    }

    fn supervise(&mut self) -> Result<Outcome, Error> {
        let (mut running, mut suspected) = (self.crew.len(), None::<Standstill>);
        let (mut sentry, mut last_step) = (Sentry::new(&self.shared.watch), None);
        while running > 0 {
            let patience = match suspected {
                Some(Standstill { awaits_slot: true, .. }) => {
                    self.shared.plan.options.stall_timeout
                }
                Some(_) => Duration::ZERO,
                None => Duration::MAX,
            };
            let notice = match sentry.receive(&self.shared.watch, &self.notices, patience) {
                Ok(notice) => notice,
                Err(fault) => return Err(self.best_account_of(fault)),
            };
            match notice {
                Some(Notice::Request(Request::Stop)) => return Ok(Outcome::Stopped),
                Some(Notice::Request(Request::Restart(name))) => {
                    self.due_restarts.push(name);
                    if !self.shared.plan.options.clock.is_manual() {
                        self.restart_those_due()?;
                    }
                }
                Some(Notice::Request(Request::Describe(reply))) => _ = reply.send(self.waits()?),
                Some(Notice::Request(Request::Step(reply))) => match self.step(&mut last_step)? {
                    Stepped::Ended => break,
                    stepped => _ = reply.send(stepped),
                },
                Some(Notice::Finished) => running -= 1,
                Some(Notice::Standstill(standstill)) => suspected = Some(standstill),
                Some(Notice::Failed(error)) => return Err(error),
                Some(Notice::Gone(partition)) => return Err(self.crew.cause_of_death(partition)),
                None => match Signal::standstill(&self.shared.requests.signals) {
                    now if now == suspected => return Err(self.stalled()?),
                    // Its notice may have come before that of an earlier standstill.
                    now => suspected = now,
                },
            }
        }
        Ok(if self.shared.requests.is_stopping() { Outcome::Stopped } else { Outcome::Completed })
    }

    /// `last` is what the steps before have given, and since when.
    fn step(&mut self, last: &mut Option<(Stepped, Instant)>) -> Result<Stepped, Error> {
        self.restart_those_due()?;
        let mut stepped = Stepped::Ended;
        for partition in 0..self.crew.len() {
            stepped = stepped.min(self.crew.call(partition, Worker::step)?);
        }
        let options = &self.shared.plan.options;
        let patience = match stepped {
            Stepped::Stuck => Duration::ZERO,
            Stepped::ShortOfSlots => options.stall_timeout,
            _ => Duration::MAX,
        };
        // One such step may still have made room in a queue, so it takes a second.
        match last.filter(|&(last, _)| last == stepped) {
            Some((_, since)) if options.clock.now() - since >= patience => {
                return Err(self.stalled()?);
            }
            Some(_) => {}
            None => *last = Some((stepped, options.clock.now())),
        }
        Ok(stepped)
    }

    /// An activation that was waiting for the faulty work knows more than the sentry does.
    fn best_account_of(&mut self, fault: Error) -> Error {
        self.shared.watch.note_failure(&fault);
        self.shared.requests.halt();
        let _ = self.crew.each(|_| Ok(()));
        match self.failures().next() {
            Some(failure) if failure.code() == fault.code() => failure,
            other => fault.followed_by(other),
        }
    }

    fn failures(&self) -> impl Iterator<Item = Error> {
        self.notices.try_iter().filter_map(|notice| match notice {
            Notice::Failed(error) => Some(error),
            _ => None,
        })
    }

    /// Adds what has gone wrong since the run was told to end.
    fn judge<T>(&self, outcome: Result<T, Error>, drained: Result<(), Error>) -> Result<T, Error> {
        // An activation that was under way may have failed too, even before a restart did.
        let (mut failures, watch) = (self.failures().collect::<Vec<_>>(), &self.shared.watch);
        let earliest = failures.extract_if(.., |it| outcome.is_ok() || watch.came_first(it)).next();
        let outcome = match earliest {
            Some(earliest) => Err(earliest.followed_by(outcome.err())),
            None => outcome,
        };
        let Err(fault) = drained else { return outcome };
        // A fault shows in whichever call comes next, on any thread, which is seldom the culprit's.
        let suspects = watch.unfinished_work();
        let first = suspects.into_iter().fold(outcome.err().unwrap_or(fault), Error::noting);
        Err(first.followed_by(failures))
    }

    fn stalled(&mut self) -> Result<Error, Error> {
        self.shared.requests.halt();
        let waits = self.waits()?.join("; ");
        Ok(Error::new(Code::Stalled, format!("the graph can make no more progress: {waits}")))
    }

    fn waits(&mut self) -> Result<Vec<String>, Error> {
        let mut waits = Vec::new();
        for index in 0..self.crew.len() {
            waits.extend(self.crew.call(index, |worker| Ok(worker.describe_waits()))?);
        }
        Ok(waits)
    }

    fn restart_those_due(&mut self) -> Result<(), Error> {
        std::mem::take(&mut self.due_restarts).iter().try_for_each(|name| self.restart(name))
    }

    /// Once the run is to end, nothing is started again, least of all an operator that has failed.
    fn restart(&mut self, name: &str) -> Result<(), Error> {
        let (plan, requests) = (Arc::clone(&self.shared.plan), Arc::clone(&self.shared.requests));
        if requests.is_stopping() {
            return Ok(());
        }
        let operators = requests.begin_restart(name);
        tracing::info!(operators = ?plan.names(operators), "restarting");
        for &operator in operators.iter().rev() {
            self.crew.call(plan.operators[operator].partition, Worker::drain)?;
            self.hook(operator, Hook::Stop)?;
        }
        for &operator in operators.iter().take_while(|_| !requests.is_stopping()) {
            self.hook(operator, Hook::Start)?;
            self.crew.call(plan.operators[operator].partition, move |worker| {
                worker.reschedule(operator)
            })?;
        }
        requests.resume(operators, plan.options.clock.now());
        Ok(())
    }

    /// The streams must have drained. It goes on after an error, and returns the first.
    fn tear_down(&mut self) -> Result<(), Error> {
        // After a failed start-up there are no tasks to do this.
        self.shared.requests.endpoints().for_each(|gate| gate.close());
        let mut result = self.crew.each(|worker| worker.finish_tasks().and(worker.drop_tasks()));
        for &operator in Arc::clone(&self.shared.plan).wiring.start_order.iter().rev() {
            if self.started[operator] {
                result = result.and(self.hook(operator, Hook::Stop));
            }
        }
        result = result.and(self.crew.each(Worker::drain));
        result.and(self.crew.dismiss())
    }

    fn hook(&mut self, operator: OperatorId, hook: Hook) -> Result<(), Error> {
        let partition = self.shared.plan.operators[operator].partition;
        let result = self.crew.call(partition, move |worker| worker.run_hook(operator, hook));
        self.started[operator] = hook == Hook::Start && result.is_ok();
        result
    }
}
