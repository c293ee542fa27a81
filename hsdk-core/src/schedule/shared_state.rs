//! Finds the state that a task writes and one downstream of it reads, and says whom the writer has to wait for.
//!
//! After each activation of such a writer, a marker follows its samples from task to task, up to the last reader. The
//! writer runs again only when the marker is through. So the state that a reader sees is that of its own frame.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use crate::base::lock;
use crate::graph::PartitionId;
use crate::observe::{Metrics, ThreadStatus};
use crate::operator::OperatorId;
use crate::plan::Blueprint;
use crate::tensor::{UseLog, log_uses_to};

/// What all partitions of a session know of that. Tasks go by their first operators.
pub(crate) struct SharedState {
    session: Arc<u64>,
    /// It grows with each change to what is known.
    pub(super) version: AtomicUsize,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// What has been noted, and has not been looked at.
    noted: Vec<Sharing>,
    by_writer: BTreeMap<OperatorId, (BTreeSet<OperatorId>, Option<Arc<Route>>)>,
}

pub(super) struct Sharing {
    pub(super) writer: OperatorId,
    pub(super) reader: OperatorId,
    /// Whether it came to light only in an activation, and may have overtaken a frame by then.
    is_late: bool,
    /// It stands for the buffer, if the reader only reads that, on a branch beside the writer's.
    pub(super) beside: Option<usize>,
    noted_by: PartitionId,
}

/// The way of one writer's marker.
pub(super) struct Route {
    /// The writer, and then each task up to its readers, producers first.
    pub(super) stops: Vec<Stop>,
    /// The stop that the marker is at. Only that stop's partition moves it on, and only the writer's back to the start.
    position: AtomicUsize,
    /// Whether the frames ahead of the marker were sent before the writer was held back.
    is_catching_up: AtomicBool,
}

pub(super) struct Stop {
    pub(super) head: OperatorId,
    /// Those of its task's inputs by which the writer's samples come.
    pub(super) inputs: Vec<usize>,
}

impl Route {
    /// `None` if none of the readers is downstream.
    pub(super) fn new(
        plan: &Blueprint,
        writer: OperatorId,
        readers: impl IntoIterator<Item = OperatorId>,
    ) -> Option<Self> {
        let (behind, before) = (plan.downstream([writer]), plan.upstream(readers));
        let stops = plan.heads().filter(|&it| behind[it] && before[it]).map(|head| {
            let inputs = &plan.task_of(head).inputs;
            let is_on_route = |&it: &usize| {
                plan.edge_into(inputs[it]).is_some_and(|edge| behind[edge.from.operator])
            };
            Stop { head, inputs: (0..inputs.len()).filter(is_on_route).collect() }
        });
        let stops: Vec<_> = stops.collect();
        (stops.len() > 1).then(|| Self { stops, position: 0.into(), is_catching_up: true.into() })
    }

    /// Where the marker is. `None` once it is through.
    pub(super) fn stop(&self) -> Option<&Stop> {
        self.stops.get(self.position.load(Acquire))
    }

    pub(super) fn advance(&self) {
        self.position.fetch_add(1, AcqRel);
    }

    pub(super) fn is_catching_up(&self) -> bool {
        self.is_catching_up.load(Relaxed)
    }

    pub(super) fn begin(&self) {
        self.is_catching_up.store(false, Relaxed);
        self.position.store(0, Release);
    }
}

impl SharedState {
    pub(crate) fn new() -> Arc<Self> {
        static SESSIONS: AtomicU64 = AtomicU64::new(1);
        Arc::new(Self {
            session: SESSIONS.fetch_add(1, Relaxed).into(),
            version: 0.into(),
            known: Mutex::default(),
        })
    }

    /// Has the calling thread note its uses of state as those of this partition.
    pub(crate) fn listen(
        self: &Arc<Self>,
        plan: &Arc<Blueprint>,
        partition: PartitionId,
        status: &Arc<ThreadStatus>,
        metrics: &Arc<Metrics>,
    ) {
        let (shared, plan, status) = (Arc::clone(self), Arc::clone(plan), Arc::clone(status));
        log_uses_to(Box::new(PartitionLog {
            shared,
            plan,
            partition,
            status,
            metrics: Arc::clone(metrics),
        }));
    }

    /// Makes routes of what has been noted, and returns them all. What has come to light late, or is shared between
    /// branches, is left for the partition that noted it, and is returned to that.
    pub(super) fn update(
        &self,
        plan: &Blueprint,
        partition: PartitionId,
    ) -> (Vec<Arc<Route>>, Vec<Sharing>) {
        let Known { noted, by_writer } = &mut *lock(&self.known);
        let (mut changed, mut late) = (BTreeSet::new(), Vec::new());
        for sharing in noted
            .extract_if(.., |it| !it.is_late && it.beside.is_none() || it.noted_by == partition)
        {
            if sharing.beside.is_some() {
                late.push(sharing);
                continue;
            }
            let (readers, route) = by_writer.entry(sharing.writer).or_default();
            let is_on_route =
                route.iter().flat_map(|it| &it.stops).any(|it| it.head == sharing.reader);
            if readers.insert(sharing.reader) && !is_on_route {
                changed.insert(sharing.writer);
                late.extend(sharing.is_late.then_some(sharing));
            }
        }
        for (&writer, (readers, route)) in by_writer.iter_mut().filter(|it| changed.contains(it.0))
        {
            *route = Route::new(plan, writer, readers.iter().copied()).map(Arc::new);
            self.version.fetch_add(1, Release);
        }
        (by_writer.values().filter_map(|(_, route)| route.clone()).collect(), late)
    }
}

struct PartitionLog {
    shared: Arc<SharedState>,
    plan: Arc<Blueprint>,
    partition: PartitionId,
    status: Arc<ThreadStatus>,
    metrics: Arc<Metrics>,
}

impl UseLog for PartitionLog {
    fn session(&self) -> &Arc<u64> {
        &self.shared.session
    }

    fn task(&self) -> usize {
        self.status.operator().index()
    }

    fn is_in_hook(&self) -> bool {
        self.status.is_in_hook()
    }

    fn has_run_before(&self) -> bool {
        self.metrics.operators[self.status.operator()].counters.activations.get() > 0
    }

    fn activation(&self) -> Option<NonZeroU64> {
        let task = self.status.activating().map(|_| self.status.operator())?;
        let earlier = self.metrics.operators[task].counters.activations.get();
        NonZeroU64::new((earlier + 1) << 16 | task.index() as u64)
    }

    fn note_sharing(
        &self,
        writer: usize,
        reader: usize,
        at_risk: bool,
        only_read: Option<usize>,
    ) -> bool {
        let [writer, reader] = [writer, reader].map(|it| self.plan.task_of(it.into()).head);
        let is_activating = self.status.activating().is_some();
        lock(&self.shared.known).noted.push(Sharing {
            writer,
            reader,
            is_late: at_risk && is_activating,
            beside: only_read.filter(|_| self.plan.are_side_by_side(writer, reader)),
            noted_by: self.partition,
        });
        self.shared.version.fetch_add(1, Release);
        is_activating && self.plan.downstream([writer])[reader]
    }

    fn note_writing(&self, state: usize) {
        let task = self.plan.task_of(self.task().into()).head;
        let own = |it: &&mut Sharing| (it.reader, it.beside) == (task, Some(state));
        lock(&self.shared.known).noted.iter_mut().filter(own).for_each(|it| it.beside = None);
    }
}
