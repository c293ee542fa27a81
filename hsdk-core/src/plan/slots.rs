//! Counts the slots that each output needs, so that none is short while its queues have room.

use index_vec::IndexVec;

use super::outputs::{OutputPlan, Placement};
use crate::base::{Code, Error, limits};
use crate::edge::{Overflow, Select};
use crate::graph::{Edge, Graph, PortId, WhenFull, Wiring};
use crate::operator::OperatorId;

impl Edge {
    pub(crate) fn overflow(&self, max_emits: usize) -> Overflow {
        match self.when_full {
            WhenFull::Wait => Overflow::Wait { max_emits },
            WhenFull::DropOldest => Overflow::DropOldest,
            WhenFull::DropNewest => Overflow::DropNewest,
        }
    }
}

pub(super) fn count(
    graph: &Graph,
    wiring: &Wiring,
    outputs: &mut IndexVec<OperatorId, Vec<OutputPlan>>,
) -> Result<(), Error> {
    // By operator and output, how many of its samples can be under way at once.
    let mut under_way = index_vec::index_vec![Vec::new(); outputs.len()];
    for &operator in wiring.order.iter().rev() {
        for (port, output) in outputs[operator].iter_mut().enumerate() {
            let id = PortId { operator, port };
            let max_emits = graph.operators[operator].declaration.outputs[port].max_emits;
            let edges = wiring.edges_out_of(id).iter().map(|&edge| &graph.edges[edge]);
            let samples = edges.map(|edge| held_behind(graph, edge, max_emits, &under_way));
            let samples = samples.fold(max_emits, usize::saturating_add);
            under_way[operator].push(samples);

            output.slots = match output.placement {
                Placement::Pooled if output.tensor.is_some() => samples,
                Placement::Pooled | Placement::PassThrough | Placement::Foreign => 0,
                Placement::Boundary | Placement::Internal => {
                    let consumers =
                        wiring.edges_out_of(id).iter().map(|&it| graph.edges[it].to.operator);
                    let region = consumers.chain([operator]).find_map(|it| wiring.region_of[it]);
                    region.map_or(1, |region| graph.regions[region].options.slots)
                }
            };
            if output.slots > limits::SLOTS {
                let path = graph.output_path(id);
                let message = format!("output `{path}` needs more than {} slots", limits::SLOTS);
                return Err(Error::new(Code::LimitExceeded, message));
            }
        }
    }
    Ok(())
}

/// What a consumer's queue, history and hand can hold, and those to whom it passes samples on.
fn held_behind(
    graph: &Graph,
    edge: &Edge,
    max_emits: usize,
    under_way: &IndexVec<OperatorId, Vec<usize>>,
) -> usize {
    let consumer = &graph.operators[edge.to.operator].declaration;
    let input = &consumer.inputs[edge.to.port];
    let in_hand = match input.select {
        Select::All => edge.overflow(max_emits).capacity(edge.queue_depth),
        Select::Oldest | Select::Latest => 1,
    };
    let outputs = consumer.outputs.iter().zip(&under_way[edge.to.operator]);
    let passed_on = outputs.filter(|(output, _)| output.passes_through(input));
    // One of those is the sample in hand.
    let passed_on = passed_on.map(|(_, samples)| samples - 1);
    let spare = graph.operators[edge.to.operator].hosted.spare_samples();
    passed_on.chain([edge.queue_depth, input.history, in_hand]).fold(spare, usize::saturating_add)
}
