//! What a picture of a plan shows, whichever language draws it.

use std::collections::BTreeSet;

use super::tables::{cuda_graph, demands, when_full};
use crate::graph::{Edge, PartitionId, RegionId, WhenFull};
use crate::operator::OperatorId;
use crate::plan::blueprint::Blueprint;

/// Lines of plain text. Users' names appear only here, so only here do they need escaping.
pub(super) type Label = Vec<String>;

type Labels = index_vec::IndexVec<OperatorId, Label>;

pub(super) struct Drawing {
    pub(super) partitions: Vec<Partition>,
    pub(super) arrows: Vec<Arrow>,
}

pub(super) struct Partition {
    pub(super) label: Label,
    /// Those in no `cuda_graph` region.
    pub(super) nodes: Vec<Node>,
    pub(super) regions: Vec<Region>,
}

pub(super) struct Region {
    pub(super) index: RegionId,
    pub(super) label: Label,
    pub(super) nodes: Vec<Node>,
}

pub(super) struct Node {
    pub(super) id: OperatorId,
    pub(super) label: Label,
}

pub(super) struct Arrow {
    pub(super) from: OperatorId,
    pub(super) to: OperatorId,
    pub(super) label: Label,
    pub(super) may_drop: bool,
}

impl Drawing {
    pub(super) fn of(plan: &Blueprint) -> Self {
        // Other regions may overlap, which boxes cannot, so each member names them.
        let mut labels: Labels = plan.operators.iter().map(|it| vec![it.name.clone()]).collect();
        for region in &plan.constraints {
            let line = format!("{}: {}", region.name, demands(region));
            let members: BTreeSet<_> = region.members.iter().collect();
            members.into_iter().for_each(|&member| labels[member].push(line.clone()));
        }
        Self {
            partitions: plan
                .partitions
                .indices()
                .map(|it| Partition::of(plan, it, &labels))
                .collect(),
            arrows: plan.edges.iter().map(|edge| Arrow::of(plan, edge)).collect(),
        }
    }
}

impl Partition {
    fn of(plan: &Blueprint, index: PartitionId, labels: &Labels) -> Self {
        let partition = &plan.partitions[index];
        let place = match (partition.binding.device, partition.green) {
            (None, _) => "no GPU".to_owned(),
            (Some(device), None) => format!("device {device}"),
            (Some(device), Some(context)) => format!("{} SMs of device {device}", context.sms),
        };
        let process = plan.processes.group_of(&partition.name).map(|it| format!("process {it}"));
        let node = |id| Node { id, label: labels[id].clone() };
        let regions: BTreeSet<_> =
            plan.tasks[index].iter().filter_map(|task| task.region).collect();
        let regions = regions.into_iter().map(|index| {
            let region = &plan.regions[index];
            let label = vec![format!("{}: {}", region.name, cuda_graph(&region.options))];
            Region { index, label, nodes: region.members.iter().copied().map(node).collect() }
        });
        Self {
            label: process
                .into_iter()
                .chain([format!("partition {}: {place}", partition.name)])
                .collect(),
            nodes: plan
                .operators_in(index)
                .filter(|&id| plan.wiring.region_of[id].is_none())
                .map(node)
                .collect(),
            regions: regions.collect(),
        }
    }
}

impl Arrow {
    fn of(plan: &Blueprint, edge: &Edge) -> Self {
        let outputs = &plan.operators[edge.from.operator].declaration.outputs;
        let inputs = &plan.operators[edge.to.operator].declaration.inputs;
        let may_drop = edge.when_full != WhenFull::Wait;
        let lines = [
            (outputs.len() > 1).then(|| format!("from {}", outputs[edge.from.port].name)),
            Some(plan.payload(edge.from)),
            (edge.queue_depth > 1).then(|| format!("depth {}", edge.queue_depth)),
            may_drop.then(|| when_full(edge.when_full).to_owned()),
            (inputs.len() > 1).then(|| format!("to {}", inputs[edge.to.port].name)),
        ];
        let label = lines.into_iter().flatten().collect();
        Self { from: edge.from.operator, to: edge.to.operator, label, may_drop }
    }
}

/// Joins a label's lines, with each character that `is_plain` refuses written by `escape`.
pub(super) fn escaped(
    label: &Label,
    line_break: &str,
    is_plain: impl Fn(char) -> bool,
    escape: impl Fn(u32) -> String,
) -> String {
    let character = |it: char| if is_plain(it) { it.into() } else { escape(it.into()) };
    let lines: Vec<String> = label.iter().map(|it| it.chars().map(character).collect()).collect();
    lines.join(line_break)
}
