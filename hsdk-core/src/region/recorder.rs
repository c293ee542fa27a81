//! Calls the `record` of a region's members, on views of its slots.

use std::collections::HashMap;
use std::sync::Arc;

use super::shared_buffers::check_shared_buffers;
use super::slot_set::SlotSet;
use super::writes::{MemberOutput, check_writes};
use crate::base::{Code, Error, Failure, Result};
use crate::command::{
    Command, Fault, Fingerprint, Operation, Origin, Recorded, Recording, Step, passes,
};
use crate::edge::{Content, Overrides};
use crate::gpu::Gpu;
use crate::graph::{PortId, Region};
use crate::operator::{OperatorId, Operators, ViewedInput, ViewedOutput, Views};
use crate::plan::{Blueprint, Placement, RegionShape, TaskPlan};
use crate::tensor::{Batch, MemoryKind, ScratchPool, Serial};

/// What a region's members see of its first set of slots, in one shape.
pub(super) struct Members {
    members: Vec<MemberViews>,
    /// By egress.
    pub(super) lineages: Vec<Lineage>,
}

struct MemberViews {
    inputs: Vec<ViewedInput>,
    outputs: Vec<ViewedOutput>,
}

/// The way by which an egress gets its metadata: along the first connected input of each member.
pub(super) struct Lineage {
    /// Each is a member's position and one of its outputs, from the egress backwards.
    outputs: Vec<(usize, usize)>,
    /// The ingress at which it begins, unless a member is its source.
    pub(super) ingress: Option<usize>,
}

/// What recording again must give.
pub(super) struct Baseline {
    pub(super) fingerprint: Fingerprint,
    /// By egress.
    pub(super) overrides: Vec<Overrides>,
}

impl Lineage {
    fn of(
        plan: &Blueprint,
        task: &TaskPlan,
        positions: &HashMap<OperatorId, usize>,
        egress: PortId,
    ) -> Self {
        let (mut outputs, mut next, mut ingress) = (Vec::new(), Some(egress), None);
        while let Some((&position, output)) =
            next.and_then(|it| Some((positions.get(&it.operator)?, it)))
        {
            outputs.push((position, output.port));
            let edge = plan.wiring.incoming(&[output.operator]).next().map(|it| &plan.edges[it]);
            ingress = edge.and_then(|edge| task.inputs.iter().position(|&it| it == edge.to));
            next = edge.map(|it| it.from);
        }
        Self { outputs, ingress }
    }
}

impl Members {
    pub(super) fn new(
        plan: &Blueprint,
        region: &Region,
        shape: &RegionShape,
        set: &SlotSet,
    ) -> Self {
        let content = |id: PortId| {
            let spec = plan.output(id).tensor.expect("`compile` admits only tensors");
            Content::tensor(spec.view(Arc::clone(&set.tensors[&id]), shape[&id]), &spec.ty, None)
        };
        let members = region.members.iter().map(|&operator| {
            let edges =
                plan.wiring.edges_into(operator).iter().map(|it| it.map(|it| &plan.edges[it]));
            let inputs = edges.map(|edge| {
                edge.map(|it| content(it.from).retyped(it.widened_to.as_ref()))
                    .into_iter()
                    .collect()
            });
            let outputs = plan.outputs_of(operator).map(|id| {
                let is_connected = !plan.wiring.edges_out_of(id).is_empty();
                ViewedOutput { is_connected, ..content(id).into() }
            });
            MemberViews { inputs: inputs.collect(), outputs: outputs.collect() }
        });
        let positions = region.members.iter().copied().zip(0..).collect();
        let task = plan.task_of(region.members[0]);
        let lineages = task.outputs.iter().map(|&it| Lineage::of(plan, task, &positions, it));
        Self { members: members.collect(), lineages: lineages.collect() }
    }

    /// What the members write.
    pub(super) fn outputs<'a>(
        &'a self,
        plan: &'a Blueprint,
        region: &'a Region,
    ) -> impl Iterator<Item = MemberOutput<'a>> {
        self.members.iter().zip(&region.members).enumerate().flat_map(
            |(position, (member, &id))| {
                let operator = &plan.operators[id];
                member.outputs.iter().enumerate().filter_map(move |(port, it)| {
                    Some(MemberOutput {
                        position,
                        is_connected: it.is_connected,
                        is_internal: operator.outputs[port].placement == Placement::Internal,
                        keeps_contents: operator.declaration.outputs[port].keep_contents,
                        operand: &it.content.view()?.operand,
                    })
                })
            },
        )
    }

    /// By egress, the metadata that the latest calls have set on the way to it, and the position of its member.
    pub(super) fn overrides(&self) -> impl Iterator<Item = (Overrides, usize)> {
        self.lineages.iter().map(|Lineage { outputs, .. }| {
            let each =
                outputs.iter().map(|&(it, port)| self.members[it].outputs[port].overrides.get());
            (each.fold(Overrides::default(), Overrides::or), outputs[0].0)
        })
    }

    /// Calls each member's `record` for each iteration, and then `after` with its position and its iteration.
    ///
    /// The parameters that a call sets are held back until `after` lets go of its batch.
    pub(super) fn call_members(
        &self,
        plan: &Blueprint,
        region: &Region,
        operators: &Operators,
        (operations, scratch): (&mut Vec<Operation<'static>>, &mut ScratchPool),
        mut after: impl FnMut([usize; 2], &mut Vec<Operation<'static>>, Batch) -> Result<()>,
    ) -> Result<(), Fault> {
        self.members.iter().flat_map(|it| &it.outputs).for_each(|it| _ = it.overrides.take());
        let iterations = region.options.repeat;
        for iteration in 0..iterations {
            scratch.begin_iteration();
            for (position, MemberViews { inputs, outputs }) in self.members.iter().enumerate() {
                let operator =
                    operators[plan.operators[region.members[position]].place].as_capture();
                let operator = operator.expect("`compile` admits only capture-eligible members");
                let recorded = Failure::catch(|| {
                    let (sets, gpu) = (Batch::begin(), Gpu::recording(operations, scratch));
                    operator.record_on(
                        Views { inputs, outputs },
                        &mut gpu.in_iteration(iteration, iterations),
                    )?;
                    after([position, iteration], operations, sets)
                });
                recorded.map_err(|failure| Fault { suspects: vec![position], failure })?;
            }
        }
        Ok(())
    }

    /// The members' work, in their order.
    pub(super) fn record(
        &self,
        plan: &Blueprint,
        region: &Region,
        operators: &Operators,
    ) -> Result<(Recording, Baseline), Fault> {
        let (mut operations, mut origins, mut fingerprint) =
            (Vec::new(), Vec::new(), Fingerprint::default());
        let (mut is_idle, began) = (vec![true; self.members.len()], Serial::next());
        let note = |[position, iteration]: [usize; 2], all: &mut Vec<_>, _sets: Batch| {
            fingerprint.add(&Recorded { operations: &all[origins.len()..], began });
            is_idle[position] &= all.len() == origins.len();
            origins.resize(all.len(), Origin::new(position, iteration));
            Ok(())
        };
        self.call_members(
            plan,
            region,
            operators,
            (&mut operations, &mut ScratchPool::for_recording()),
            note,
        )?;
        if let Some(position) = is_idle.iter().position(|&is_idle| is_idle) {
            let message = "it recorded no work, so its outputs would never be written";
            let failure = Error::new(Code::EmptyRecording, message).into();
            return Err(Fault { suspects: vec![position], failure });
        }

        let commands = operations.into_iter().zip(origins);
        let recording: Recording =
            commands.map(|(operation, origin)| Step::Run(Command { operation, origin })).collect();
        recording.try_each(refuse_pageable)?;
        if region.options.branching {
            check_shared_buffers(plan, region, &recording)?;
        }
        fingerprint.kept =
            passes::kept_buffers(recording.commands().map(|it| &it.operation), began);
        let recording = passes::renew_made_buffers(recording, began);
        check_writes(&recording, self.outputs(plan, region))?;
        let overrides = self.overrides().map(|it| it.0).collect();
        Ok((recording, Baseline { fingerprint, overrides }))
    }
}

/// No edge of a region is pageable, but an imported tensor or a kept sample can be.
fn refuse_pageable(operation: &Operation<'_>) -> Result<()> {
    if operation.operands().all(|(operand, _)| operand.storage.memory != MemoryKind::Pageable) {
        return Ok(());
    }
    let message = "a copy of pageable memory cannot be replayed; copy it to a `Buffer` in `setup`";
    Err(Error::new(Code::UnreplayableNode, message).into())
}
