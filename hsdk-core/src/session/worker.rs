//! A partition's thread: it does the supervisor's jobs, and between them runs its scheduler.

use std::cell::Cell;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use super::affinity::keep_to;
use super::notice::Notice;
use crate::base::{Code, Error, Failure};
use crate::edge::{Ports, SessionLink};
use crate::graph::{PartitionId, PortId};
use crate::observe::{Metrics, Monitor, Phase, ThreadStatus};
use crate::operator::{Hook, Lifecycle, OperatorId, Operators, Requests, Stepped};
use crate::order::{Timeline, Timelines};
use crate::plan::{Blueprint, Options, blame_operator};
use crate::region::Boundaries;
use crate::schedule::{PartitionState, Scheduler, SharedState, Task, TaskWait};
use crate::submit::{Attachment, Spans, Submitter};
use crate::sync::Alert;

thread_local! {
    static SESSION: Cell<*const Requests> = const { Cell::new(std::ptr::null()) };
}

/// Whether the calling thread is one of this session's partitions.
pub(super) fn works_for(session: &Arc<Requests>) -> bool {
    SESSION.get() == Arc::as_ptr(session)
}

/// What all threads of a session share.
#[derive(Clone)]
pub(super) struct Shared {
    pub(super) plan: Arc<Blueprint>,
    pub(super) requests: Arc<Requests>,
    pub(super) timelines: Timelines,
    pub(super) monitor: Arc<Monitor>,
    pub(super) metrics: Arc<Metrics>,
    pub(super) state: Arc<SharedState>,
    pub(super) link: Arc<SessionLink>,
    pub(super) spans: Option<Spans>,
    pub(super) notices: mpsc::Sender<Notice>,
}

pub(super) type Job = Box<dyn FnOnce(&mut Worker) + Send>;

pub(super) struct Worker {
    /// From recording until tear-down.
    scheduler: Option<Scheduler>,
    running: bool,
    finished: bool,
    notices: mpsc::Sender<Notice>,
    state: PartitionState,
}

impl Worker {
    /// The thread's whole life, which ends when `jobs` is closed. `has_job` is raised after each is sent.
    pub(super) fn live(
        Shared {
            plan,
            requests,
            timelines,
            monitor,
            metrics,
            state: shared_state,
            link,
            spans,
            notices,
        }: Shared,
        id: PartitionId,
        attachment: Option<Attachment>,
        operators: Operators,
        jobs: &mpsc::Receiver<Job>,
        has_job: &Alert,
    ) -> Result<(), Error> {
        SESSION.set(Arc::as_ptr(&requests));
        let (own, signal) = (&plan.partitions[id], Arc::clone(&requests.signals[id.index()]));
        let (Options { backend, kernels, .. }, main) = (&plan.options, plan.streams.main(id));
        let submitter = (own.binding.cpus.as_deref().map_or(Ok(()), keep_to))
            .and_then(|()| {
                Submitter::open(*backend, attachment, kernels, timelines.clone(), main, &signal)
            })
            .map_err(|error| error.within(format_args!("partition `{}`", own.name)))?;
        let (status, running_since, awake_since) =
            (Arc::clone(&monitor.statuses[id]), Instant::now(), Instant::now());
        shared_state.listen(&plan, id, &status, &metrics);
        let state = PartitionState {
            plan,
            requests,
            timelines,
            monitor,
            status,
            metrics,
            shared_state,
            link,
            spans,
            id,
            signal,
            running_since,
            awake_since,
            operators,
            submitter,
        };
        let mut worker = Self { scheduler: None, running: false, finished: false, notices, state };
        loop {
            worker.state.status.begin(Phase::Idle);
            if !worker.running || worker.state.requests.is_stopping() {
                let Ok(job) = jobs.recv() else { return worker.drop_operators() };
                job(&mut worker);
            } else if let Ok(job) = jobs.try_recv() {
                job(&mut worker);
            } else if let Err(error) = worker.run_until(has_job) {
                worker.fail(error);
            }
        }
    }

    fn fail(&self, error: Error) {
        self.state.link.note_failure(&error);
        let _ = self.notices.send(Notice::Failed(error));
        self.state.requests.halt();
    }

    /// What each task waits for, once those that have been woken have had their turn.
    pub(super) fn survey(&mut self) -> Vec<TaskWait> {
        let Some(scheduler) =
            self.scheduler.as_mut().filter(|_| !self.state.requests.is_stopping())
        else {
            return Vec::new();
        };
        match if self.running { scheduler.round(&mut self.state) } else { Ok(()) } {
            Ok(()) => scheduler.survey(&self.state),
            Err(error) => {
                self.fail(error);
                Vec::new()
            }
        }
    }

    /// One round under a manual clock, with its GPU work.
    pub(super) fn step(&mut self) -> Result<Stepped, Error> {
        let Some(scheduler) = &mut self.scheduler else { return Ok(Stepped::Ended) };
        scheduler.round(&mut self.state)?;
        let stepped =
            if self.state.requests.is_stopping() { Stepped::Busy } else { scheduler.stepped() };
        if stepped != Stepped::Busy {
            self.state.awake_since = self.state.clock().now();
        }
        self.drain().map(|()| stepped)
    }

    /// Also returns when the run is halted.
    fn run_until(&mut self, has_job: &Alert) -> Result<(), Error> {
        let Some(scheduler) = &mut self.scheduler else { return Ok(()) };
        while !(has_job.take() || self.state.requests.is_stopping()) {
            scheduler.round(&mut self.state)?;
            if !scheduler.is_busy() {
                if scheduler.is_finished() && !std::mem::replace(&mut self.finished, true) {
                    let _ = self.notices.send(Notice::Finished);
                }
                scheduler.wait(&mut self.state)?;
            }
        }
        Ok(())
    }

    pub(super) fn run_hook(&mut self, operator: OperatorId, hook: Hook) -> Result<(), Error> {
        let PartitionState { plan, operators, submitter, status, .. } = &mut self.state;
        status.turn_to(operator);
        status.begin(match hook {
            Hook::Setup => Phase::SettingUp,
            Hook::Start => Phase::Starting,
            Hook::Stop => Phase::Stopping,
        });
        let declaration = &plan.operators[operator].declaration;
        let inputs = declaration.inputs.iter().enumerate().filter_map(|(port, input)| {
            Some((input.name, plan.input_spec(PortId { operator, port })?.extents))
        });
        let outputs = declaration.outputs.iter().zip(&plan.operators[operator].outputs);
        let outputs =
            outputs.filter_map(|(output, plan)| Some((output.name, plan.tensor?.extents)));
        let ports: Vec<_> = inputs.chain(outputs).collect();

        let _no_capture = submitter.hold_off_captures();
        let done = Failure::catch(|| {
            operators[plan.operators[operator].place]
                .run_hook(hook, &mut Lifecycle { submitter, ports: &ports })
        });
        done.map_err(|it| blame_operator(plan, operator, it, &format!(" in `{}`", hook.name())))
    }

    /// Makes the partition's tasks, which records and captures its regions.
    pub(super) fn prepare(
        &mut self,
        ports: Vec<Ports>,
        boundaries: &Boundaries,
    ) -> Result<(), Error> {
        let (plan, state) = (Arc::clone(&self.state.plan), &mut self.state);
        let tasks = plan.tasks[state.id].iter().cloned().zip(ports);
        let tasks = tasks.map(|(task, ports)| Task::new(state, task, ports, boundaries));
        let tasks = tasks.collect::<Result<_, _>>()?;
        if let Some(spans) = &state.spans {
            let place = format_args!("tracing partition `{}`", plan.partitions[state.id].name);
            state.submitter.attach_timers(spans).map_err(|error| error.within(place))?;
        }
        self.scheduler = Some(Scheduler::new(tasks, state)?);
        Ok(())
    }

    /// Under a manual clock the thread only [`step`](Self::step)s.
    pub(super) fn begin_running(&mut self) -> Result<(), Error> {
        let now = self.state.clock().now();
        (self.state.running_since, self.state.awake_since) = (now, now);
        self.running = !self.state.clock().is_manual();
        // Writers of shared state are held back from their first frame.
        self.scheduler.iter_mut().try_for_each(|it| it.end_round(&self.state))
    }

    pub(super) fn ask_for_audits(&mut self) {
        self.scheduler.iter_mut().for_each(Scheduler::ask_for_audits);
    }

    /// Audits each region that has been launched, at the end of a run.
    pub(super) fn audit_regions(&mut self) -> Result<(), Error> {
        self.state.status.begin(Phase::Activating);
        let tasks = self.scheduler.iter_mut().flat_map(|scheduler| &mut scheduler.tasks);
        let mut launched = tasks
            .filter(|it| self.state.metrics.operators[it.plan.head].counters.activations.get() > 0);
        launched.try_for_each(|task| task.audit(&self.state))
    }

    pub(super) fn describe_waits(&mut self) -> Vec<String> {
        self.scheduler.as_mut().map(|it| it.describe_waits(&self.state)).unwrap_or_default()
    }

    /// Evaluates an operator's expressions again, after a restart's `start`.
    pub(super) fn reschedule(&mut self, operator: OperatorId) -> Result<(), Error> {
        let task = self.state.plan.operators[operator].task;
        self.scheduler.iter_mut().try_for_each(|it| it.tasks[task].restart(&self.state))
    }

    pub(super) fn drain(&mut self) -> Result<(), Error> {
        self.state.status.begin(Phase::Draining);
        let name = &self.state.plan.partitions[self.state.id].name;
        let drained = self
            .state
            .submitter
            .timelines()
            .iter()
            .map(Timeline::synchronize)
            .fold(Ok(()), Result::and);
        drained.and_then(|()| self.state.submitter.read_timers()).map_err(|error| {
            error.within(format_args!("the GPU work of partition `{name}` failed"))
        })
    }

    /// It goes on after an error, as do the two below, and returns the first.
    pub(super) fn finish_tasks(&mut self) -> Result<(), Error> {
        let PartitionState { plan, status, .. } = &self.state;
        let tasks = self.scheduler.iter_mut().flat_map(|scheduler| &mut scheduler.tasks);
        let finished = tasks.map(|it| dropping(plan, status, it.plan.head, || it.discard_all()));
        finished.fold(Ok(()), Result::and)
    }

    pub(super) fn drop_tasks(&mut self) -> Result<(), Error> {
        let PartitionState { plan, status, .. } = &self.state;
        let tasks = self.scheduler.take().into_iter().flat_map(|scheduler| scheduler.tasks);
        tasks.map(|it| dropping(plan, status, it.plan.head, || drop(it))).fold(Ok(()), Result::and)
    }

    pub(super) fn drop_operators(&mut self) -> Result<(), Error> {
        let PartitionState { plan, operators, submitter, status, id, .. } = &mut self.state;
        let _no_capture = submitter.hold_off_captures();
        let own = plan.places[*id].iter().zip(&mut operators.0).rev();
        let own = own.filter_map(|(&id, operator)| Some((id, operator.take()?)));
        let dropped = own.map(|(id, operator)| dropping(plan, status, id, || drop(operator)));
        let result = dropped.fold(Ok(()), Result::and);
        status.begin(Phase::Idle);
        result
    }
}

/// Runs users' destructors, of an operator or of what its ports hold.
fn dropping(
    plan: &Blueprint,
    status: &ThreadStatus,
    operator: OperatorId,
    destroy: impl FnOnce(),
) -> Result<(), Error> {
    status.turn_to(operator);
    status.begin(Phase::Dropping);
    let dropped = Failure::catch_drop(destroy);
    let place = format_args!("dropping `{}` or its samples", plan.operators[operator].name);
    dropped.map_err(|failure| failure.blame(Code::OperatorFailed, place))
}
