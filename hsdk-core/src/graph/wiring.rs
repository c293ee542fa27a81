//! Indexes a graph's edges by port, and puts its operators in order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use index_vec::{IndexVec, index_vec};

use super::ids::{EdgeId, RegionId};
use super::model::{Graph, PortId, Region};
use crate::operator::OperatorId;

type ByOperator<T> = IndexVec<OperatorId, T>;

/// Whatever is on a cycle, or after one, is missing from the orders.
pub(crate) struct Wiring {
    /// Producers come before their consumers. Ties keep the order of the `let`s.
    pub(crate) order: Vec<OperatorId>,
    /// The order of `setup` and `start`: as `depends_on` demands, and otherwise the same.
    pub(crate) start_order: Vec<OperatorId>,
    pub(crate) region_of: ByOperator<Option<RegionId>>,
    /// Whether it is restartable or depends, directly or not, on an operator that is.
    pub(crate) may_restart: ByOperator<bool>,
    /// Those whose `depends_on` names it.
    pub(crate) dependents: ByOperator<Vec<OperatorId>>,
    into: ByOperator<Vec<Option<EdgeId>>>,
    out_of: ByOperator<Vec<Vec<EdgeId>>>,
}

impl Wiring {
    pub(crate) fn of(graph: &Graph) -> Self {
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
            region.chain.iter().for_each(|&member| region_of[member] = Some(id));
        }

        let lets: Vec<_> = graph.operators.indices().collect();
        let order = sorted(&consumers, &lets);
        let start_order = sorted(&dependents, if order.len() == count { &order } else { &lets });
        let mut may_restart: ByOperator<_> =
            graph.operators.iter().map(|it| it.restartable).collect();
        for &id in &start_order {
            may_restart[id] |= graph.operators[id].depends_on.iter().any(|&on| may_restart[on]);
        }
        Self { order, start_order, region_of, may_restart, dependents, into, out_of }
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

    /// A region's ingress and its egress.
    pub(crate) fn boundaries(&self, Region { chain, .. }: &Region) -> [Option<EdgeId>; 2] {
        [self.incoming(&chain[..1]).next(), self.outgoing(&chain[chain.len() - 1..]).next()]
    }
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
