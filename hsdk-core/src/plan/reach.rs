//! Which operators lie behind, or before, others.

use std::collections::BTreeSet;

use index_vec::{IndexVec, index_vec};

use super::blueprint::Blueprint;
use super::operators::OperatorPlan;
use crate::edge::Select;
use crate::graph::{EdgeId, PortId, WhenFull};
use crate::operator::OperatorId;

/// By operator, whether it is in the set.
pub(crate) type OperatorSet = IndexVec<OperatorId, bool>;

impl Blueprint {
    /// These operators, and all that their samples can lead to.
    pub(crate) fn downstream(&self, from: impl IntoIterator<Item = OperatorId>) -> OperatorSet {
        self.reach(from, |id, ahead| {
            ahead.extend(self.wiring.outgoing(&[id]).map(|it| self.edges[it].to.operator));
        })
    }

    /// These operators, and all whose samples can lead to them.
    pub(crate) fn upstream(&self, from: impl IntoIterator<Item = OperatorId>) -> OperatorSet {
        self.reach(from, |id, ahead| {
            ahead.extend(self.wiring.incoming(&[id]).map(|it| self.edges[it].from.operator));
        })
    }

    /// Whether both get all that some operator sends their way, while neither lies behind the other.
    pub(crate) fn are_side_by_side(&self, one: OperatorId, other: OperatorId) -> bool {
        let is_lossless = |edge: &EdgeId| {
            let (edge, to) = (&self.edges[*edge], self.edges[*edge].to);
            let input = &self.operators[to.operator].declaration.inputs[to.port];
            edge.when_full == WhenFull::Wait && !input.optional && input.select == Select::Oldest
        };
        let [feeds_one, feeds_other] = [one, other].map(|it| {
            self.reach([it], |id, ahead| {
                ahead.extend(
                    self.wiring
                        .incoming(&[id])
                        .filter(is_lossless)
                        .map(|it| self.edges[it].from.operator),
                );
            })
        });
        feeds_one.iter().zip(&feeds_other).any(|(a, b)| a & b)
            && !self.downstream([one])[other]
            && !self.downstream([other])[one]
    }

    /// The operators that would wait in vain for a frame which this output leaves out, with others' samples of it
    /// at hand.
    pub(crate) fn joins_behind(&self, output: PortId) -> Vec<OperatorId> {
        let is_awaited = |&PortId { operator, port }: &PortId| {
            let input = &self.operators[operator].declaration.inputs[port];
            self.task_of(operator).region.is_some()
                || (!input.optional && input.select == Select::Oldest)
        };
        let is_join = |id: OperatorId| {
            let (task, declaration) = (self.task_of(id), &self.operators[id].declaration);
            task.inputs.iter().filter(|it| is_awaited(it)).count() > 1
                && (task.records || !declaration.fires_per_sample())
        };
        let consumer =
            |edge: EdgeId| Some(self.edges[edge].to).filter(is_awaited).map(|it| it.operator);
        // Any other could make up for the frame.
        let leaves_it_out = |id: OperatorId| {
            let OperatorPlan { capture_eligible, declaration, .. } = &self.operators[id];
            let follows = declaration.inputs.len() == 1 && declaration.fires_per_sample();
            (*capture_eligible || follows || is_join(id))
                && declaration.outputs.iter().all(|it| it.max_emits == 1)
        };
        let behind = self.reach(self.wiring.queues_of(output).filter_map(consumer), |id, ahead| {
            if leaves_it_out(id) {
                ahead.extend(self.wiring.outgoing(&[id]).filter_map(consumer));
            }
        });
        self.heads().filter(|&it| behind[it] && is_join(it)).collect()
    }

    /// A region is launched whole, so what reaches one member reaches them all.
    fn reach(
        &self,
        from: impl IntoIterator<Item = OperatorId>,
        add_neighbours: impl Fn(OperatorId, &mut Vec<OperatorId>),
    ) -> OperatorSet {
        let (mut reached, mut ahead) =
            (index_vec![false; self.operators.len()], Vec::from_iter(from));
        while let Some(id) = ahead.pop() {
            if !reached[id] {
                for &member in self.members_with(&id) {
                    reached[member] = true;
                    add_neighbours(member, &mut ahead);
                }
            }
        }
        reached
    }

    /// The operators of its task.
    pub(crate) fn members_with<'a>(&'a self, id: &'a OperatorId) -> &'a [OperatorId] {
        self.wiring.region_of[*id].map_or(std::slice::from_ref(id), |it| &self.regions[it].members)
    }

    /// The first operator of each task, producers first.
    pub(crate) fn heads(&self) -> impl DoubleEndedIterator<Item = OperatorId> {
        self.wiring.order.iter().copied().filter(|&id| self.task_of(id).head == id)
    }

    /// The first operator of each task that has a `background` one.
    pub(crate) fn background(&self) -> impl Iterator<Item = OperatorId> {
        self.operators
            .iter_enumerated()
            .filter(|(_, it)| it.background)
            .map(|(id, _)| self.task_of(id).head)
    }

    /// The first operators of the tasks that keep the run alive: the sources that are not `background`, and all
    /// that they feed.
    pub(crate) fn foreground(&self) -> OperatorSet {
        let background: BTreeSet<_> = self.background().collect();
        let behind = self
            .downstream(self.heads().filter(|it| self.is_source(*it) && !background.contains(it)));
        self.operators.indices().map(|id| behind[id] && self.task_of(id).head == id).collect()
    }

    /// Whether no edge leads to its task.
    pub(crate) fn is_source(&self, operator: OperatorId) -> bool {
        self.task_of(operator).inputs.iter().all(|&it| self.edge_into(it).is_none())
    }
}
