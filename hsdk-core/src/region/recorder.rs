//! Calls the `record` of a region's members, on views of its slots.

use std::collections::HashMap;

use super::control::add_decisions;
use super::verdict::VerdictWord;
use super::writes::{MemberOutput, check_writes};
use crate::base::{Code, Error, Failure, Result};
use crate::command::{
    Command, Fault, Fingerprint, Operation, Origin, Recorded, Recording, Step, passes,
};
use crate::edge::{Content, Overrides};
use crate::gpu::{Gpu, HasOperand};
use crate::graph::{PortId, Region};
use crate::operator::{Operators, ViewedInput, ViewedOutput, Views};
use crate::plan::Blueprint;
use crate::submit::Submitter;
use crate::tensor::{Batch, MemoryKind, Operand, ScratchPool, Serial, View};

/// The slots of each ingress and egress, by the output that writes them.
pub(crate) type Boundaries = HashMap<PortId, Vec<View>>;

/// One set of a region's slots.
pub(crate) struct SlotSet {
    members: Vec<MemberViews>,
    /// Where the GPU tells what it has decided, under `until` or `only_if`.
    pub(super) verdict: Option<VerdictWord>,
}

struct MemberViews {
    inputs: Vec<ViewedInput>,
    outputs: Vec<ViewedOutput>,
}

fn operand_of(content: &Content) -> Option<&Operand> {
    content.view().map(|view| &view.operand)
}

impl SlotSet {
    /// Tensors between members get storage, but no memory yet.
    pub(crate) fn new(
        plan: &Blueprint,
        region: &Region,
        boundaries: &Boundaries,
        slot: usize,
        submitter: &Submitter,
    ) -> Self {
        let boundary = |id: PortId| {
            Some(Content::tensor(
                boundaries.get(&id)?[slot].clone(),
                &plan.output(id).tensor?.ty,
                None,
            ))
        };
        let mut members: Vec<MemberViews> = Vec::new();
        for &operator in &region.chain {
            let inputs = plan.wiring.edges_into(operator).iter().map(|edge| {
                let view = edge.map(|edge| &plan.edges[edge]).and_then(|edge| {
                    let internal = || Some(members.last()?.outputs[edge.from.port].content.clone());
                    Some(boundary(edge.from).or_else(internal)?.retyped(edge.widened_to.as_ref()))
                });
                view.into_iter().collect()
            });
            let outputs =
                plan.operators[operator].outputs.iter().enumerate().map(|(port, output)| {
                    let id = PortId { operator, port };
                    let content = boundary(id).unwrap_or_else(|| {
                        let spec =
                            output.tensor.as_ref().expect("`compile` admits only tensor outputs");
                        let storage = submitter.new_slot(
                            plan.operators[operator].declaration.outputs[port].name,
                            spec,
                            output.placement.memory(spec),
                        );
                        Content::tensor(spec.view(storage, spec.extents), &spec.ty, None)
                    });
                    let is_connected = !plan.wiring.edges_out_of(id).is_empty();
                    ViewedOutput { is_connected, ..content.into() }
                });
            members.push(MemberViews { inputs: inputs.collect(), outputs: outputs.collect() });
        }
        Self { members, verdict: region.options.decides().then(|| VerdictWord::new(submitter)) }
    }

    /// What the members write.
    pub(crate) fn outputs(&self) -> impl Iterator<Item = &Operand> {
        self.members
            .iter()
            .flat_map(|member| &member.outputs)
            .filter_map(|it| operand_of(&it.content))
    }

    /// Every tensor, in an order that all sets of the region share.
    pub(crate) fn tensors(&self) -> impl Iterator<Item = &Operand> {
        let ingress = self.members[0].inputs.iter().flat_map(|input| &input.current);
        ingress
            .filter_map(operand_of)
            .chain(self.outputs())
            .chain(self.verdict.as_ref().map(HasOperand::operand))
    }

    /// The tensors from one member to the next.
    pub(crate) fn links(&self) -> impl Iterator<Item = &Operand> {
        let inputs = self.members[1..].iter().flat_map(|member| &member.inputs);
        inputs.flat_map(|input| &input.current).filter_map(operand_of)
    }

    /// The outputs that each launch has to write anew.
    pub(super) fn rewritten<'a>(
        &'a self,
        plan: &'a Blueprint,
        region: &'a Region,
    ) -> impl Iterator<Item = MemberOutput<'a>> {
        self.members.iter().zip(&region.chain).enumerate().flat_map(|(position, (member, &id))| {
            let outputs = member.outputs.iter().zip(&plan.operators[id].declaration.outputs);
            let outputs = outputs.filter(|(_, declared)| !declared.keep_contents);
            outputs.filter_map(move |(it, _)| {
                Some(MemberOutput {
                    position,
                    is_connected: it.is_connected,
                    operand: operand_of(&it.content)?,
                })
            })
        })
    }

    /// Calls each member's `record` for each iteration, and then `after` with its position and its iteration.
    /// Returns the metadata that they set on the way to the egress.
    ///
    /// The parameters that a call sets are held back until `after` lets go of its batch.
    pub(super) fn call_members(
        &self,
        plan: &Blueprint,
        region: &Region,
        operators: &Operators,
        (operations, scratch): (&mut Vec<Operation<'static>>, &mut ScratchPool),
        mut after: impl FnMut([usize; 2], &mut Vec<Operation<'static>>, Batch) -> Result<()>,
    ) -> Result<Overrides, Fault> {
        let iterations = region.options.repeat;
        for iteration in 0..iterations {
            scratch.begin_iteration();
            for (position, MemberViews { inputs, outputs }) in self.members.iter().enumerate() {
                let operator = operators[plan.operators[region.chain[position]].place].as_capture();
                let operator = operator.expect("`graph!` admits only capture-eligible members");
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
        let outputs =
            self.members.iter().flat_map(|member| &member.outputs).filter(|it| it.is_connected);
        Ok(outputs.fold(Overrides::default(), |all, it| it.overrides.take().or(all)))
    }

    /// The members' work, its fingerprint, and the metadata that they set.
    pub(super) fn record(
        &self,
        plan: &Blueprint,
        region: &Region,
        operators: &Operators,
    ) -> Result<(Recording, Fingerprint, Overrides), Fault> {
        let (mut operations, mut origins, mut fingerprint) =
            (Vec::new(), Vec::new(), Fingerprint::default());
        let (mut is_idle, began) = (vec![true; self.members.len()], Serial::next());
        let note = |[position, iteration]: [usize; 2], all: &mut Vec<_>, _sets: Batch| {
            fingerprint.add(&Recorded { operations: &all[origins.len()..], began });
            is_idle[position] &= all.len() == origins.len();
            origins.resize(all.len(), Origin::new(position, iteration));
            Ok(())
        };
        let overrides = self.call_members(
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
        fingerprint.state = passes::made_state(&recording, began);
        let recording = passes::renew_made_buffers(recording, began);
        check_writes(&recording, self.rewritten(plan, region))?;
        Ok((
            add_decisions(recording, &region.options, self.verdict.as_ref())?,
            fingerprint,
            overrides,
        ))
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
