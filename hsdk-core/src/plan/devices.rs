//! Refuses GPU work where there is no GPU, and device memory where another device would need it.

use index_vec::IndexVec;

use super::outputs::{OutputPlan, Placement};
use crate::base::{Code, Error};
use crate::graph::{Graph, PortId, Wiring};
use crate::operator::OperatorId;
use crate::tensor::MemoryKind;

/// `outputs` is empty for an operator whose outputs could not be settled.
pub(super) fn check(
    graph: &Graph,
    wiring: &Wiring,
    outputs: &IndexVec<OperatorId, Vec<OutputPlan>>,
    device_of: impl Fn(OperatorId) -> Option<usize>,
    errors: &mut Vec<Error>,
) {
    for id in graph.operators.indices().filter(|&id| device_of(id).is_none()) {
        let need = need_for_gpu(graph, id, &outputs[id]);
        errors.extend(need.map(|need| {
            Error::new(Code::Unsupported, format!("{need}, and its partition is bound to no GPU"))
        }));
    }
    for edge in &graph.edges {
        let spec = outputs[edge.from.operator].get(edge.from.port).and_then(|output| output.tensor);
        let (Some(from), Some(to)) = (device_of(edge.from.operator), device_of(edge.to.operator))
        else {
            continue;
        };
        if from == to || spec.is_none_or(|spec| spec.ty.memory != MemoryKind::Device) {
            continue;
        }
        let message = format!(
            "`{} -> {}` takes a device tensor from device {from} to device {to}; put a `Download` \
            and then an `Upload` on it",
            graph.output_path(edge.from),
            graph.input_path(edge.to),
        );
        errors.push(
            match wiring.region_of[edge.to.operator].or(wiring.region_of[edge.from.operator]) {
                Some(region) => {
                    Error::new(Code::BoundaryDevice, message).within(graph.regions[region].title())
                }
                None => Error::new(Code::CrossDevice, message),
            },
        );
    }
}

/// Why an operator cannot do without a GPU.
fn need_for_gpu(graph: &Graph, operator: OperatorId, outputs: &[OutputPlan]) -> Option<String> {
    let named = &graph.operators[operator];
    if named.hosted.as_capture().is_some() {
        return Some(format!("`{}` does nothing but GPU work", named.name));
    }
    // A sample is copied to the host on its producer's stream, which must reach the slot.
    let port = outputs.iter().position(|output| {
        output.placement != Placement::PassThrough
            && output.tensor.is_some_and(|spec| spec.ty.memory == MemoryKind::Device)
    })?;
    Some(format!("output `{}` lends device memory", graph.output_path(PortId { operator, port })))
}
