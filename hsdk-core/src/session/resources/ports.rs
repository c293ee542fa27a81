//! Creates the queues and slots that a plan calls for.

use std::collections::HashMap;
use std::sync::Arc;

use index_vec::IndexVec;

use super::contexts::Contexts;
use crate::base::{Allocation, Error};
use crate::edge::{
    Causes, ForeignStore, Inbox, Listeners, Outbox, Popper, Ports, Skips, Stamp, Store, queue,
};
use crate::graph::{EdgeId, PartitionId, PortId};
use crate::observe::Metrics;
use crate::operator::OperatorId;
use crate::order::{Timelines, Usage};
use crate::plan::{Blueprint, OutputPlan, Placement, TaskPlan};
use crate::region::Boundaries;
use crate::report::Counters;
use crate::sync::Waker;
use crate::tensor::{Pool, Releaser, SharedMemory, TensorSpec};

/// Which of a region's own tensors need memory is known only once it has been fused.
pub(crate) fn check_fit(plan: &Blueprint, contexts: &Contexts) -> Result<(), Error> {
    let bounds = plan.memory_bounds_of(|placement| placement != Placement::Internal);
    let mut fits =
        bounds.iter().map(|it| contexts.allocator(it.device).check_free(it.memory, it.bytes));
    fits.try_for_each(|fits| fits.map_err(|error| error.within("the graph's slots do not fit")))
}

/// Makes each task's ports in turn.
struct PortMaker<'a> {
    plan: &'a Blueprint,
    contexts: &'a Contexts,
    timelines: &'a Timelines,
    wakers: &'a IndexVec<OperatorId, Waker>,
    metrics: &'a Metrics,
    /// The ends of the queues whose producers have their ports.
    poppers: IndexVec<EdgeId, Option<Popper>>,
    /// By join, those of the regions that have their ports.
    skips: HashMap<OperatorId, Vec<Arc<Skips>>>,
    boundaries: Boundaries,
}

pub(crate) type AllPorts = IndexVec<PartitionId, Vec<Ports>>;

pub(crate) fn allocate(
    plan: &Blueprint,
    contexts: &Contexts,
    timelines: &Timelines,
    wakers: &IndexVec<OperatorId, Waker>,
    metrics: &Metrics,
) -> Result<(AllPorts, Boundaries), Error> {
    let (poppers, boundaries) = (plan.edges.iter().map(|_| None).collect(), Boundaries::new());
    let mut maker = PortMaker {
        plan,
        contexts,
        timelines,
        wakers,
        metrics,
        poppers,
        skips: HashMap::new(),
        boundaries,
    };
    let mut ports: AllPorts = plan.partitions.iter().map(|_| Vec::new()).collect();
    for head in plan.heads() {
        ports[plan.operators[head].partition].push(maker.ports(plan.task_of(head))?);
    }
    Ok((ports, maker.boundaries))
}

impl PortMaker<'_> {
    /// Its producers must have theirs.
    fn ports(&mut self, task: &TaskPlan) -> Result<Ports, Error> {
        let (stamp, listeners) =
            (Stamp::new(self.plan.options.clock.clone()).into(), Listeners::default());
        let inputs = task.inputs.iter().map(|&input| self.inbox(task, input)).collect();
        let outputs = task.outputs.iter().map(|&output| self.outbox(output, &stamp, &listeners));
        let outputs = outputs.collect::<Result<_, _>>()?;
        let is_connected =
            task.outputs.iter().any(|&it| !self.plan.wiring.edges_out_of(it).is_empty());
        Ok(Ports {
            inputs,
            outputs,
            stamp,
            causes: Causes::None,
            may_meet_end: task.has_remote_edge
                || task.inputs.iter().any(|&it| self.plan.edge_into(it).is_none()),
            skips: self.skips.remove(&task.head).unwrap_or_default().into(),
            listeners: is_connected.then_some(listeners),
        })
    }

    /// Those of an egress, which the joins behind it then get too.
    fn skips(&mut self, output: PortId) -> Option<Arc<Skips>> {
        let region = &self.plan.regions[self.plan.wiring.region_of[output.operator]?];
        let joins = region.options.only_if.as_ref().map(|_| self.plan.joins_behind(output));
        let joins = joins.filter(|it| !it.is_empty())?;
        let own = Arc::new(Skips::new(joins.iter().map(|&it| self.wakers[it].clone()).collect()));
        joins
            .into_iter()
            .for_each(|join| self.skips.entry(join).or_default().push(Arc::clone(&own)));
        Some(own)
    }

    fn counters(&self, input: PortId) -> Arc<Counters> {
        Arc::clone(&self.metrics.operators[input.operator].counters)
    }

    fn inbox(&mut self, task: &TaskPlan, input: PortId) -> Inbox {
        let (plan, edge) = (self.plan, self.plan.edge_into(input));
        let queue = plan.wiring.edges_into(input.operator)[input.port]
            .and_then(|it| self.poppers[it].take());
        let declaration = &plan.operators[input.operator].declaration.inputs[input.port];
        let may_retry = task.may_retry;
        let mut inbox = Inbox::new(declaration, queue, may_retry, self.counters(input));
        inbox.optional &= task.region.is_none();
        inbox.shares_budget = edge
            .is_some_and(|it| plan.operators[it.from.operator].policy.budget == task.policy.budget);
        inbox
    }

    fn outbox(
        &mut self,
        output: PortId,
        stamp: &Arc<Stamp>,
        listeners: &Listeners,
    ) -> Result<Outbox, Error> {
        let (plan, edges) = (self.plan, self.plan.wiring.queues_of(output).collect::<Vec<_>>());
        let store = self.store(output);
        let store =
            store.map_err(|it| it.within(format_args!("output `{}`", plan.output_path(output))))?;
        let declaration = &plan.operators[output.operator].declaration.outputs[output.port];
        let pushers = edges.iter().map(|&id| {
            let edge = &plan.edges[id];
            let (pusher, popper) = queue(
                plan.queue_depth(edge),
                edge.overflow(declaration.max_emits),
                edge.widened_to,
                [edge.from, edge.to].map(|end| &self.wakers[end.operator]),
                Arc::clone(listeners),
                self.counters(edge.to),
            );
            self.poppers[id] = Some(popper);
            pusher
        });
        let mut outbox = Outbox::new(declaration, pushers.collect(), store, Arc::clone(stamp));
        outbox.skips = self.skips(output);
        let in_place = plan.output(output).tensor.filter(|_| plan.output(output).emits_in_place);
        outbox.beside_slots = in_place.map(|spec| self.foreign_store(output, spec)).transpose()?;
        // What a region's members write is checked once, when they are recorded.
        outbox.keeps_contents |= plan.wiring.region_of[output.operator].is_some();
        let mut consumers = edges.iter().map(|&edge| &plan.operators[plan.edges[edge].to.operator]);
        if consumers.any(|consumer| consumer.declaration.has_start_delay) {
            outbox.time_emits();
        }
        if plan.options.logs_emits {
            outbox.keep_emits();
        }
        Ok(outbox)
    }

    fn store(&mut self, output: PortId) -> Result<Store, Error> {
        let &OutputPlan { tensor, placement, slots, .. } = self.plan.output(output);
        Ok(match (placement, tensor) {
            (Placement::PassThrough, _) => {
                Store::PassThrough(tensor.map(|spec| spec.extents.into()))
            }
            (_, None) => Store::Values,
            (Placement::Foreign, Some(spec)) => Store::Foreign(self.foreign_store(output, spec)?),
            (Placement::Boundary, Some(spec)) => {
                let pool = self.pool(output, spec, slots)?;
                self.boundaries.insert(output, pool.storages().collect());
                Store::Captured(pool.into(), self.plan.captured_extents(output).into())
            }
            (_, Some(spec)) => Store::Slots(self.pool(output, spec, slots)?.into()),
        })
    }

    fn foreign_store(&self, output: PortId, spec: TensorSpec) -> Result<Box<ForeignStore>, Error> {
        let (plan, partition) = (self.plan, self.plan.operators[output.operator].partition);
        Ok(Box::new(ForeignStore {
            spec,
            device: self.contexts.allocator(plan.allocator_of(partition, spec.ty.memory)).id(),
            timelines: Arc::clone(self.timelines),
            streams: (plan.streams.main(partition), plan.streams_using(output)),
            releaser: Releaser::start(self.timelines)?,
        }))
    }

    fn pool(&self, output: PortId, spec: TensorSpec, slots: usize) -> Result<Pool, Error> {
        let (plan, memory) = (self.plan, spec.ty.memory);
        let (partition, users) =
            (plan.operators[output.operator].partition, plan.streams_using(output));
        let allocator = self.contexts.allocator(plan.allocator_of(partition, memory));
        let storages = (0..slots).map(|_| {
            let allocation = if plan.output(output).has_shared_slots {
                let shared = SharedMemory::new(
                    allocator.allocate_shared(memory, spec.bytes())?,
                    memory,
                    spec.bytes(),
                );
                Allocation { owner: shared.clone(), ..shared.allocation }
            } else {
                allocator.allocate(memory, spec.bytes())?
            };
            let storage = spec.storage(
                plan.operators[output.operator].declaration.outputs[output.port].name,
                memory,
                Usage::pooled(self.timelines, plan.streams.main(partition), &users),
            );
            storage.allocation.get_or_init(|| allocation);
            Ok(storage)
        });
        Ok(Pool::new(
            spec,
            storages.collect::<Result<_, Error>>()?,
            self.wakers[output.operator].clone(),
        ))
    }
}
