//! Finds the outputs whose tensors pass between processes without a copy.

use super::operators::Policy;
use super::outputs::Placement;
use super::processes::Outputs;
use crate::base::{Features, Profile};
use crate::graph::{Graph, PortId, Wiring};
use crate::operator::OperatorId;
use crate::tensor::MemoryKind;

pub(super) fn settle(
    graph: &Graph,
    wiring: &Wiring,
    policies: &index_vec::IndexVec<OperatorId, Policy>,
    features: Features,
    outputs: &mut Outputs,
) {
    let is_shareable = |memory| {
        memory != MemoryKind::Managed
            && (memory != MemoryKind::Device || features.shared_device_memory)
    };
    for (operator, outputs) in outputs.iter_mut_enumerated() {
        for (port, output) in
            outputs.iter_mut().enumerate().filter(|it| it.1.placement == Placement::Pooled)
        {
            let Some(spec) =
                output.tensor.filter(|it| !it.ty.strided && is_shareable(it.ty.memory))
            else {
                continue;
            };
            let shares = |id: OperatorId| {
                graph.operators[id].hosted.endpoint().is_some_and(|it| it.shares(spec.info()))
            };
            let mut edges = wiring.edges_out_of(PortId { operator, port }).iter();
            output.has_shared_slots = edges.any(|&it| shares(graph.edges[it].to.operator));
            // These admit no foreign memory.
            let is_bound = || {
                policies[operator].profile == Profile::RealTime
                    || graph
                        .constraints
                        .iter()
                        .any(|it| it.bounded_memory && it.members.contains(&operator))
            };
            output.emits_in_place = shares(operator) && !is_bound();
        }
    }
}
