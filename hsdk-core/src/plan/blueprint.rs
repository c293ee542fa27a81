//! All of a plan but the operators themselves, which a session's threads share.

use index_vec::IndexVec;

use super::green::SplitDevice;
use super::operators::OperatorPlan;
use super::options::Options;
use super::outputs::OutputPlan;
use super::partitions::PartitionPlan;
use super::processes::Processes;
use super::shapes::{self, Shapes};
use super::streams::StreamPlans;
use super::tasks::{TaskPlan, Tasks};
use crate::graph::{
    Constraint, ConstraintId, Edge, EdgeId, PartitionId, PortId, Region, RegionId, RegionOptions,
    Wiring,
};
use crate::operator::{OperatorId, PlaceId};
use crate::tensor::{Extents, TensorSpec};

pub(crate) struct Blueprint {
    pub(crate) operators: IndexVec<OperatorId, OperatorPlan>,
    pub(crate) edges: IndexVec<EdgeId, Edge>,
    pub(crate) regions: IndexVec<RegionId, Region>,
    pub(crate) shapes: Shapes,
    pub(crate) constraints: IndexVec<ConstraintId, Constraint>,
    pub(crate) partitions: IndexVec<PartitionId, PartitionPlan>,
    /// Each partition's operators, in the order of starting.
    pub(crate) places: IndexVec<PartitionId, IndexVec<PlaceId, OperatorId>>,
    pub(crate) tasks: Tasks,
    pub(crate) streams: StreamPlans,
    pub(crate) split_devices: Vec<SplitDevice>,
    /// That of the first partition that has one.
    pub(super) first_device: Option<usize>,
    pub(crate) processes: Processes,
    pub(crate) wiring: Wiring,
    pub(crate) options: Options,
}

impl Blueprint {
    pub(crate) fn output(&self, output: PortId) -> &OutputPlan {
        &self.operators[output.operator].outputs[output.port]
    }

    /// Whether a region has an `until` or an `only_if` that the back end cannot decide within a launch.
    pub(crate) fn is_decided_on_host(&self, region: &RegionOptions) -> bool {
        region.decides() && !self.options.backend.features().conditional_nodes
    }

    /// The operator's own, or its region's.
    pub(crate) fn task_of(&self, operator: OperatorId) -> &TaskPlan {
        let OperatorPlan { partition, task, .. } = self.operators[operator];
        &self.tasks[partition][task]
    }

    /// An egress queues all its slots. An ingress does not, so that a producer which waits for its next
    /// slot has no frame behind it that could have been launched.
    pub(crate) fn queue_depth(&self, edge: &Edge) -> usize {
        let is_egress = self.wiring.region_of[edge.from.operator].is_some();
        if is_egress { self.output(edge.from).slots } else { edge.queue_depth }
    }

    /// A partition's operators, producers first.
    pub(super) fn operators_in(&self, partition: PartitionId) -> impl Iterator<Item = OperatorId> {
        let mut operators = self.places[partition].raw.clone();
        operators.sort_unstable_by_key(|&id| self.operators[id].rank);
        operators.into_iter()
    }

    pub(crate) fn edge_into(&self, input: PortId) -> Option<&Edge> {
        Some(&self.edges[self.wiring.edges_into(input.operator)[input.port]?])
    }

    /// What the producer of an input sends, if it is connected and that is a tensor.
    pub(crate) fn input_spec(&self, input: PortId) -> Option<&TensorSpec> {
        self.output(self.edge_into(input)?.from).tensor.as_ref()
    }

    /// Those that each region which writes or reads the output has recorded.
    pub(crate) fn captured_extents(&self, output: PortId) -> Vec<Extents> {
        let consumers =
            self.wiring.edges_out_of(output).iter().map(|&it| self.edges[it].to.operator);
        let regions = [output.operator]
            .into_iter()
            .chain(consumers)
            .filter_map(|it| self.wiring.region_of[it]);
        let common = regions.map(|it| shapes::distinct(&self.shapes[it], output)).reduce(
            |mut common, own| {
                common.retain(|it| own.contains(it));
                common
            },
        );
        common.unwrap_or_default()
    }

    /// Every output, producers first.
    pub(crate) fn outputs(&self) -> impl Iterator<Item = PortId> {
        self.wiring.order.iter().flat_map(|&operator| self.outputs_of(operator))
    }

    pub(crate) fn outputs_of(&self, operator: OperatorId) -> impl Iterator<Item = PortId> + use<> {
        (0..self.operators[operator].outputs.len()).map(move |port| PortId { operator, port })
    }

    pub(crate) fn input_path(&self, input: PortId) -> String {
        let operator = &self.operators[input.operator];
        operator.declaration.input_path(&operator.name, input.port)
    }

    pub(crate) fn output_path(&self, output: PortId) -> String {
        let operator = &self.operators[output.operator];
        operator.declaration.output_path(&operator.name, output.port)
    }

    pub(crate) fn names(&self, operators: &[OperatorId]) -> Vec<&str> {
        operators.iter().map(|&id| &*self.operators[id].name).collect()
    }

    /// Whether the ends of an edge are on different streams, or one is on none.
    pub(crate) fn crosses_streams(&self, edge: &Edge) -> bool {
        let [from, to] = [edge.from, edge.to].map(|end| self.operators[end.operator].partition);
        self.streams.owner(from) != self.streams.owner(to)
    }
}
