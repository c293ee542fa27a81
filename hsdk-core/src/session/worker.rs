//! A partition's thread: it does the supervisor's jobs, and between them runs its scheduler.

use std::cell::Cell;
use std::ops::{Index, IndexMut};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use super::affinity::keep_to;
use super::direct;
use super::ledger::Ledger;
use super::naming::blame_operator;
use super::ports::{Boundaries, Ports};
use super::region::RecordedRegion;
use super::schedule::Schedule;
use super::scheduler::{Next, Scheduler};
use super::supervisor::Notice;
use super::task::Task;
use super::watch::{Duty, Post, Watch};
use crate::clock::Clock;
use crate::error::{Code, Error, Failure};
use crate::gpu::{Attachment, Lane, Spans};
use crate::graph::{OperatorId, PortId};
use crate::operator::hosted::{Hook, Hosted};
use crate::operator::{Lifecycle, Requests, Stepped};
use crate::plan::{Blueprint, Options};
use crate::sync::Signal;
use crate::tensor::{Timeline, Timelines};

thread_local! {
    static SESSION: Cell<*const Requests> = const { Cell::new(std::ptr::null()) };
}

/// Whether the calling thread is one of this session's partitions.
pub(super) fn works_for(session: &Arc<Requests>) -> bool {
    SESSION.get() == Arc::as_ptr(session)
}

/// A partition's operators, by their ids in the whole graph.
pub(super) struct Operators(pub(super) Vec<Option<Hosted>>);

/// Any that are left belong to a start-up that has failed, whose error a panic must not replace.
impl Drop for Operators {
    fn drop(&mut self) {
        for operator in self.0.drain(..).flatten() {
            let _ = Failure::catch_drop(|| drop(operator));
        }
    }
}

impl Index<OperatorId> for Operators {
    type Output = Hosted;

    #[inline]
    fn index(&self, id: OperatorId) -> &Hosted {
        self.0[id].as_ref().expect("an operator is run by its own partition")
    }
}

impl IndexMut<OperatorId> for Operators {
    #[inline]
    fn index_mut(&mut self, id: OperatorId) -> &mut Hosted {
        self.0[id].as_mut().expect("an operator is run by its own partition")
    }
}

/// What all threads of a session share.
#[derive(Clone)]
pub(super) struct Shared {
    pub(super) plan: Arc<Blueprint>,
    pub(super) requests: Arc<Requests>,
    pub(super) timelines: Timelines,
    pub(super) watch: Arc<Watch>,
    pub(super) ledger: Arc<Ledger>,
    pub(super) spans: Option<Spans>,
    pub(super) notices: mpsc::Sender<Notice>,
}

/// What a partition's tasks run on.
pub(super) struct Site {
    pub(super) plan: Arc<Blueprint>,
    pub(super) requests: Arc<Requests>,
    pub(super) timelines: Timelines,
    pub(super) watch: Arc<Watch>,
    pub(super) post: Arc<Post>,
    pub(super) ledger: Arc<Ledger>,
    pub(super) spans: Option<Spans>,
    pub(super) partition: usize,
    pub(super) running_since: Instant,
    pub(super) awake_since: Instant,
    pub(super) operators: Operators,
    /// Last, because it holds the context in which everything else is released.
    pub(super) lane: Lane,
}

impl Site {
    pub(super) fn clock(&self) -> &Clock {
        &self.plan.options.clock
    }

    pub(super) fn signal(&self) -> &Arc<Signal> {
        &self.requests.signals[self.partition]
    }
}

pub(super) type Job = Box<dyn FnOnce(&mut Worker) + Send>;

pub(super) struct Worker {
    /// From recording until tear-down.
    pub(super) scheduler: Option<Scheduler>,
    running: bool,
    finished: bool,
    notices: mpsc::Sender<Notice>,
    pub(super) site: Site,
}

impl Worker {
    /// The thread's whole life, which ends when `jobs` is closed.
    pub(super) fn live(
        Shared { plan, requests, timelines, watch, ledger, spans, notices }: Shared,
        partition: usize,
        attachment: Option<Attachment>,
        operators: Operators,
        jobs: &mpsc::Receiver<Job>,
    ) -> Result<(), Error> {
        SESSION.set(Arc::as_ptr(&requests));
        let own = &plan.partitions[partition];
        let lane = (own.binding.cpus.as_deref().map_or(Ok(()), keep_to))
            .and_then(|()| {
                let Options { backend, kernels, .. } = &plan.options;
                Lane::open(
                    *backend,
                    attachment,
                    kernels,
                    timelines.clone(),
                    partition,
                    &requests.signals[partition],
                )
            })
            .map_err(|error| error.within(format_args!("partition `{}`", own.name)))?;
        let (running_since, awake_since) = (Instant::now(), Instant::now());
        let site = Site {
            plan,
            requests,
            timelines,
            post: Arc::clone(&watch.posts[partition]),
            watch,
            ledger,
            spans,
            partition,
            running_since,
            awake_since,
            operators,
            lane,
        };
        let mut worker = Self { scheduler: None, running: false, finished: false, notices, site };
        loop {
            worker.site.post.begin(Duty::Idle);
            if !worker.running || worker.site.requests.is_stopping() {
                let Ok(job) = jobs.recv() else { return worker.drop_operators() };
                job(&mut worker);
            } else if let Ok(job) = jobs.try_recv() {
                job(&mut worker);
            } else if let Err(error) = worker.run_and_wait() {
                worker.site.watch.note_failure(&error);
                let _ = worker.notices.send(Notice::Failed(error));
                worker.site.requests.halt();
            }
        }
    }

    /// One round under a manual clock, with its GPU work.
    pub(super) fn step(&mut self) -> Result<Stepped, Error> {
        let Some(scheduler) = &mut self.scheduler else { return Ok(Stepped::Ended) };
        let stepped = match scheduler.round(&mut self.site)? {
            Next::Continue => Stepped::Busy,
            _ => scheduler.stepped(),
        };
        self.drain().map(|()| stepped)
    }

    fn run_and_wait(&mut self) -> Result<(), Error> {
        let Some(scheduler) = &mut self.scheduler else { return Ok(()) };
        let next = scheduler.round(&mut self.site)?;
        if next == Next::Finished && !std::mem::replace(&mut self.finished, true) {
            let _ = self.notices.send(Notice::Finished);
        }
        scheduler.wait(next, &mut self.site, |site| {
            if let Some(standstill) = Signal::standstill(&site.requests.signals) {
                let _ = self.notices.send(Notice::Standstill(standstill));
            }
        })
    }

    pub(super) fn run_hook(&mut self, operator: OperatorId, hook: Hook) -> Result<(), Error> {
        let Site { plan, operators, lane, post, .. } = &mut self.site;
        post.turn_to(operator);
        post.begin(if hook == Hook::Stop { Duty::Stopping } else { Duty::Starting });
        let declaration = &plan.operators[operator].declaration;
        let inputs = declaration.inputs.iter().enumerate().filter_map(|(port, input)| {
            Some((input.name, plan.input_spec(PortId { operator, port })?.extents))
        });
        let outputs = declaration.outputs.iter().zip(&plan.operators[operator].outputs);
        let outputs =
            outputs.filter_map(|(output, plan)| Some((output.name, plan.tensor?.extents)));
        let ports: Vec<_> = inputs.chain(outputs).collect();

        let _no_capture = lane.hold_off_captures();
        let done = Failure::catch(|| {
            operators[operator].run_hook(hook, &mut Lifecycle { lane, ports: &ports })
        });
        done.map_err(|it| blame_operator(plan, operator, it, &format!(" in `{}`", hook.name())))
    }

    /// Records and captures the partition's regions, and makes its tasks. `ports` is by operator.
    pub(super) fn prepare(
        &mut self,
        mut ports: Vec<Ports>,
        boundaries: &Boundaries,
    ) -> Result<(), Error> {
        let (site, mut tasks) = (&mut self.site, Vec::new());
        let (plan, partition) = (Arc::clone(&site.plan), site.partition);
        for &head in
            plan.wiring.order.iter().filter(|&&id| plan.operators[id].partition == partition)
        {
            let chain =
                plan.wiring.region_of[head].map(|index| (index, &plan.regions[index].chain[..]));
            let (region, tail) = match chain {
                Some((_, &[first, ..])) if first != head => continue,
                Some((index, &[.., tail])) => {
                    let region = RecordedRegion::record(
                        &plan,
                        index,
                        &site.operators,
                        boundaries,
                        &mut site.lane,
                    );
                    let (region, report) = region?;
                    site.ledger.enter_region(index, head, report);
                    (Some(region), tail)
                }
                _ => {
                    if let Some(operator) = site.operators[head].as_capture() {
                        Failure::catch(|| direct::rehearse(&plan, head, operator, &mut site.lane))
                            .map_err(|failure| blame_operator(&plan, head, failure, ""))?;
                    }
                    (None, head)
                }
            };
            let inputs = std::mem::take(&mut ports[head].inputs);
            let ports = Ports { inputs, ..std::mem::take(&mut ports[tail]) };
            tasks.push(Task::new(site, head, region, ports)?);
        }
        if let Some(spans) = &site.spans {
            let place = format_args!("tracing partition `{}`", plan.partitions[partition].name);
            site.lane.attach_probes(spans).map_err(|error| error.within(place))?;
        }
        self.scheduler = Some(Scheduler::new(tasks, site)?);
        Ok(())
    }

    /// Under a manual clock the thread only [`step`](Self::step)s.
    pub(super) fn begin_running(&mut self) {
        let now = self.site.clock().now();
        (self.site.running_since, self.site.awake_since) = (now, now);
        self.running = !self.site.clock().is_manual();
    }

    pub(super) fn describe_waits(&self) -> Vec<String> {
        self.scheduler.iter().flat_map(|it| it.describe_waits(&self.site)).collect()
    }

    /// Evaluates an operator's expressions again, after a restart's `start`.
    pub(super) fn reschedule(&mut self, operator: OperatorId) -> Result<(), Error> {
        let entries = self.scheduler.iter_mut().flat_map(|scheduler| &mut scheduler.entries);
        for task in entries.map(|entry| &mut entry.task).filter(|task| task.head == operator) {
            task.schedule = Schedule::evaluate(&self.site, operator, &mut task.ports)?;
            task.counts.restarts.add(1);
        }
        Ok(())
    }

    pub(super) fn drain(&mut self) -> Result<(), Error> {
        self.site.post.begin(Duty::Draining);
        let name = &self.site.plan.partitions[self.site.partition].name;
        let drained =
            self.site.lane.timelines().map(Timeline::synchronize).fold(Ok(()), Result::and);
        drained.and_then(|()| self.site.lane.read_probes()).map_err(|error| {
            error.within(format_args!("the GPU work of partition `{name}` failed"))
        })
    }

    /// It goes on after an error, as do the two below, and returns the first.
    pub(super) fn finish_tasks(&mut self) -> Result<(), Error> {
        let Site { plan, post, .. } = &self.site;
        let entries = self.scheduler.iter_mut().flat_map(|scheduler| &mut scheduler.entries);
        let finished = entries.map(|it| dropping(plan, post, it.task.head, || it.task.finish()));
        finished.fold(Ok(()), Result::and)
    }

    pub(super) fn drop_tasks(&mut self) -> Result<(), Error> {
        let Site { plan, post, .. } = &self.site;
        let entries = self.scheduler.take().into_iter().flat_map(|scheduler| scheduler.entries);
        entries.map(|it| dropping(plan, post, it.task.head, || drop(it))).fold(Ok(()), Result::and)
    }

    fn drop_operators(mut self) -> Result<(), Error> {
        let Site { plan, operators, lane, post, .. } = &mut self.site;
        let _no_capture = lane.hold_off_captures();
        let own = plan.wiring.start_order.iter().rev();
        let own = own.filter_map(|&id| Some((id, operators.0[id].take()?)));
        let dropped = own.map(|(id, operator)| dropping(plan, post, id, || drop(operator)));
        let result = dropped.fold(Ok(()), Result::and);
        post.begin(Duty::Idle);
        result
    }
}

/// Runs users' destructors, of an operator or of what its ports hold.
fn dropping(
    plan: &Blueprint,
    post: &Post,
    operator: OperatorId,
    destroy: impl FnOnce(),
) -> Result<(), Error> {
    post.turn_to(operator);
    post.begin(Duty::Dropping);
    let dropped = Failure::catch_drop(destroy);
    let place = format_args!("dropping `{}` or its samples", plan.operators[operator].name);
    dropped.map_err(|failure| failure.blame(Code::OperatorFailed, place))
}
