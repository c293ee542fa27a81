//! Indexes a graph's edges by port, and puts its operators in order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

use index_vec::{IndexVec, index_vec};

use super::ids::{EdgeId, RegionId};
use super::model::{Graph, PortId, Region};
use crate::operator::{Firing, OperatorId};

type ByOperator<T> = IndexVec<OperatorId, T>;

/// Whatever is on a cycle, or after one, is missing from the orders.
pub(crate) struct Wiring {
    /// Producers come before their consumers. A region's members stay together, and ties keep the order of the `let`s.
    pub(crate) order: Vec<OperatorId>,
    /// The order of `setup` and `start`: as `depends_on` demands, and otherwise the same.
    pub(crate) start_order: Vec<OperatorId>,
    pub(crate) region_of: ByOperator<Option<RegionId>>,
    /// Whether it is restartable or depends, directly or not, on an operator that is.
    pub(crate) may_restart: ByOperator<bool>,
    /// Those whose `depends_on` names it.
    pub(crate) dependents: ByOperator<Vec<OperatorId>>,
    /// A region that a path leaves and comes back to.
    pub(super) reentered: Option<RegionId>,
    /// Whether both its ends are members of one region.
    is_internal: IndexVec<EdgeId, bool>,
    into: ByOperator<Vec<Option<EdgeId>>>,
    out_of: ByOperator<Vec<Vec<EdgeId>>>,
}

impl Wiring {
    /// Also puts each region's members in order.
    pub(crate) fn of(graph: &mut Graph) -> Self {
        let count = graph.operators.len();
        let declarations = || graph.operators.iter().map(|operator| &operator.declaration);
        let mut into: ByOperator<_> =
            declarations().map(|it| vec![None; it.inputs.len()]).collect();
        let mut out_of: ByOperator<_> =
            declarations().map(|it| vec![Vec::new(); it.outputs.len()]).collect();
        let (mut consumers, mut dependents) =
            (index_vec![Vec::new(); count], index_vec![Vec::new(); count]);
        for (id, edge) in graph.edges.iter_enumerated() {
            into[edge.to.operator][edge.to.port] = Some(id);
            out_of[edge.from.operator][edge.from.port].push(id);
            consumers[edge.from.operator].push(edge.to.operator);
        }
        for (id, operator) in graph.operators.iter_enumerated() {
            operator.depends_on.iter().for_each(|&needed| dependents[needed].push(id));
        }
        let mut region_of = index_vec![None; count];
        for (id, region) in graph.regions.iter_enumerated() {
            region.members.iter().for_each(|&member| region_of[member] = Some(id));
        }

        let lets: Vec<_> = graph.operators.indices().collect();
        let mut order = sorted(&consumers, &lets);
        let mut is_reentered = false;
        if order.len() == count {
            sort_members(graph, &order, &into);
            let together = with_regions_whole(graph, &region_of, &order);
            is_reentered = together.len() < count;
            order = if is_reentered { order } else { together };
        }
        let start_order = sorted(&dependents, if order.len() == count { &order } else { &lets });
        let mut may_restart: ByOperator<_> =
            graph.operators.iter().map(|it| it.restartable).collect();
        for &id in &start_order {
            may_restart[id] |= graph.operators[id].depends_on.iter().any(|&on| may_restart[on]);
        }
        let is_internal = graph.edges.iter().map(|edge| {
            let [from, to] = [edge.from, edge.to].map(|end| region_of[end.operator]);
            from.is_some() && from == to
        });
        let (is_internal, reentered) = (is_internal.collect(), None);
        let this = Self {
            order,
            start_order,
            region_of,
            may_restart,
            dependents,
            reentered,
            is_internal,
            into,
            out_of,
        };
        // A chain is on such a path only with a `branching` region, or by breaking another rule.
        let mut suspects = graph.regions.iter_enumerated().filter(|it| it.1.options.branching);
        let reentered = suspects.find(|(_, region)| {
            is_reentered && this.behind(graph, region).contains(&region.members[0])
        });
        Self { reentered: reentered.map(|it| it.0), ..this }
    }

    /// The operators that wait, directly or not, for a launch of the region.
    pub(super) fn behind(&self, graph: &Graph, region: &Region) -> HashSet<OperatorId> {
        let (mut reached, mut ahead) = (HashSet::new(), self.egresses(region).collect::<Vec<_>>());
        while let Some(edge) = ahead.pop() {
            let consumer = &graph.edges[edge].to.operator;
            if !reached.contains(consumer) {
                let task = self.region_of[*consumer]
                    .map_or(std::slice::from_ref(consumer), |it| &graph.regions[it].members);
                reached.extend(task);
                ahead.extend(self.outgoing(task));
            }
        }
        reached
    }

    /// By input. An optional one may have none.
    pub(crate) fn edges_into(&self, operator: OperatorId) -> &[Option<EdgeId>] {
        &self.into[operator]
    }

    pub(crate) fn edges_out_of(&self, output: PortId) -> &[EdgeId] {
        &self.out_of[output.operator][output.port]
    }

    /// The edges that end at these operators.
    pub(crate) fn incoming(&self, operators: &[OperatorId]) -> impl Iterator<Item = EdgeId> {
        operators.iter().flat_map(|&operator| self.into[operator].iter().flatten().copied())
    }

    /// The edges that begin at these operators.
    pub(crate) fn outgoing(&self, operators: &[OperatorId]) -> impl Iterator<Item = EdgeId> {
        operators.iter().flat_map(|&operator| self.out_of[operator].iter().flatten().copied())
    }

    /// Whether it links two members of one region, and so has no queue.
    pub(crate) fn is_internal(&self, edge: EdgeId) -> bool {
        self.is_internal[edge]
    }

    /// Those of an output's edges that have a queue.
    pub(crate) fn queues_of(&self, output: PortId) -> impl Iterator<Item = EdgeId> {
        self.edges_out_of(output).iter().copied().filter(|&it| !self.is_internal(it))
    }

    pub(crate) fn ingresses(&self, region: &Region) -> impl Iterator<Item = EdgeId> {
        self.incoming(&region.members).filter(|&it| !self.is_internal(it))
    }

    pub(crate) fn egresses(&self, region: &Region) -> impl Iterator<Item = EdgeId> {
        self.outgoing(&region.members).filter(|&it| !self.is_internal(it))
    }

    pub(super) fn internal_edges(&self, region: &Region) -> impl Iterator<Item = EdgeId> {
        self.incoming(&region.members).filter(|&it| self.is_internal(it))
    }
}

/// Follows `order`, but begins with the source, if there is any, whose trigger says most.
fn sort_members(graph: &mut Graph, order: &[OperatorId], into: &ByOperator<Vec<Option<EdgeId>>>) {
    let mut rank: ByOperator<_> = index_vec![0; order.len()];
    order.iter().enumerate().for_each(|(position, &operator)| rank[operator] = position);
    for Region { members, .. } in &mut graph.regions {
        members.sort_by_key(|&id| {
            let is_source = into[id].iter().all(Option::is_none);
            let has = |firing| is_source && graph.operators[id].declaration.firing == firing;
            (!has(Firing::Paced), !has(Firing::Spin), rank[id])
        });
    }
}

/// The order in which a region comes after all that feeds any of its members.
fn with_regions_whole(
    graph: &Graph,
    region_of: &ByOperator<Option<RegionId>>,
    order: &[OperatorId],
) -> Vec<OperatorId> {
    let head = |id: OperatorId| region_of[id].map_or(id, |it| graph.regions[it].members[0]);
    let mut consumers = index_vec![Vec::new(); order.len()];
    for [from, to] in graph.edges.iter().map(|it| [it.from, it.to].map(|end| head(end.operator))) {
        consumers[from].extend((from != to).then_some(to));
    }
    let mut whole = Vec::new();
    for id in sorted(&consumers, order).into_iter().filter(|&it| head(it) == it) {
        let members = region_of[id].map(|it| &graph.regions[it].members[..]);
        whole.extend(members.unwrap_or(&[id]).iter().filter(|&&it| head(it) == id));
    }
    whole
}

/// Puts each operator before its `successors`, and otherwise follows `preferred`, which has them all.
fn sorted(successors: &ByOperator<Vec<OperatorId>>, preferred: &[OperatorId]) -> Vec<OperatorId> {
    let mut rank: ByOperator<_> = index_vec![0; preferred.len()];
    let mut waiting = rank.clone();
    preferred.iter().enumerate().for_each(|(position, &operator)| rank[operator] = position);
    successors.iter().flatten().for_each(|&successor| waiting[successor] += 1);

    let first = preferred.iter().filter(|&&operator| waiting[operator] == 0);
    let mut ready: BinaryHeap<_> = first.map(|&operator| Reverse(rank[operator])).collect();
    let mut order = Vec::new();
    while let Some(Reverse(position)) = ready.pop() {
        order.push(preferred[position]);
        for &successor in &successors[preferred[position]] {
            waiting[successor] -= 1;
            ready.extend((waiting[successor] == 0).then_some(Reverse(rank[successor])));
        }
    }
    order
}
