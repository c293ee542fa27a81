//! Puts every operator in a partition, and gives each partition its binding.

use std::collections::{HashMap, HashSet};

use index_vec::IndexVec;

use super::options::{Binding, Options};
use crate::base::{Code, Error};
use crate::graph::{Graph, PartitionId};
use crate::operator::OperatorId;

pub(crate) struct PartitionPlan {
    pub(crate) name: String,
    /// Whether the graph names it, or the planner has formed it.
    pub(crate) declared: bool,
    pub(crate) binding: Binding,
    /// Its Green Context, if its device is split.
    pub(crate) green: Option<GreenGrant>,
}

/// What a partition has of a split device.
#[derive(Clone, Copy)]
pub(crate) struct GreenGrant {
    /// The context's place among those of the device.
    pub(crate) context: usize,
    pub(crate) sms: u32,
    pub(crate) is_residual: bool,
}

/// The partitions, and each operator's own.
pub(super) fn form(
    graph: &Graph,
    options: &Options,
    errors: &mut Vec<Error>,
) -> (IndexVec<PartitionId, PartitionPlan>, IndexVec<OperatorId, PartitionId>) {
    let mut names = graph.partitions.clone();
    let mut placed: IndexVec<OperatorId, _> =
        graph.operators.iter().map(|operator| operator.partition).collect();
    for region in &graph.regions {
        let home = region.members.iter().find_map(|&member| placed[member]);
        region.members.iter().for_each(|&member| placed[member] = placed[member].or(home));
    }
    if graph.auto_partition {
        place_connected_groups(graph, &mut placed, &mut names);
    }
    if names.is_empty() {
        names.push("main".into());
    }

    let plan = |(index, name)| PartitionPlan {
        name,
        declared: index < graph.partitions.len(),
        binding: Binding::new(),
        green: None,
    };
    let mut partitions: IndexVec<PartitionId, _> =
        names.into_iter().enumerate().map(plan).collect();
    bind(&mut partitions, options, errors);
    (partitions, placed.into_iter().map(|home| home.unwrap_or(PartitionId::new(0))).collect())
}

/// Unplaced operators that edges link share a thread, which also keeps each region whole.
fn place_connected_groups(
    graph: &Graph,
    placed: &mut IndexVec<OperatorId, Option<PartitionId>>,
    names: &mut IndexVec<PartitionId, String>,
) {
    let mut neighbours: IndexVec<OperatorId, _> = index_vec::index_vec![Vec::new(); placed.len()];
    for edge in &graph.edges {
        neighbours[edge.from.operator].push(edge.to.operator);
        neighbours[edge.to.operator].push(edge.from.operator);
    }
    for first in placed.indices() {
        if placed[first].is_some() {
            continue;
        }
        let mut group: Vec<OperatorId> = vec![first];
        while let Some(operator) = group.pop() {
            if placed[operator].is_none() {
                placed[operator] = Some(names.next_idx());
                group.extend(&neighbours[operator]);
            }
        }
        // No identifier has a colon, so this is no declared partition's name.
        names.push(format!("auto:{}", graph.operators[first].name));
    }
}

fn bind(
    partitions: &mut IndexVec<PartitionId, PartitionPlan>,
    options: &Options,
    errors: &mut Vec<Error>,
) {
    let ids: HashMap<_, _> =
        partitions.iter_enumerated().map(|(id, it)| (it.name.clone(), id)).collect();
    let mut bound = HashSet::new();
    for (name, binding) in &options.bindings {
        let fault = match ids.get(name) {
            _ if !bound.insert(name) => {
                format!("partition `{name}` is bound twice; give it one `Binding`")
            }
            Some(&partition) => {
                partitions[partition].binding = binding.clone();
                continue;
            }
            None => {
                let known: Vec<_> = partitions.iter().map(|partition| &*partition.name).collect();
                format!("there is no partition `{name}` to bind, only `{}`", known.join("`, `"))
            }
        };
        errors.push(Error::new(Code::BadBinding, fault));
    }
}
