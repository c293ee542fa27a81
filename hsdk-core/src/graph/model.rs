//! The operators, edges and regions of a flat graph.

use std::any::TypeId;
use std::fmt;
use std::time::Duration;

use index_vec::IndexVec;

use super::ids::{ConstraintId, EdgeId, PartitionId, RegionId};
use super::region_options::RegionOptions;
use crate::base::{Code, Profile};
use crate::operator::{Declaration, Hosted, OperatorId};
use crate::tensor::TensorType;

/// Operators, the edges between them, and regions. [`graph!`](crate::graph!) makes one, and has
/// checked all that types can show. So does a [builder](Self::builder), which leaves more to `compile`.
#[must_use = "a graph does nothing until it is compiled and run"]
pub struct Graph {
    pub(crate) operators: IndexVec<OperatorId, NamedOperator>,
    pub(crate) edges: IndexVec<EdgeId, Edge>,
    pub(crate) regions: IndexVec<RegionId, Region>,
    pub(crate) constraints: IndexVec<ConstraintId, Constraint>,
    pub(crate) partitions: IndexVec<PartitionId, String>,
    pub(crate) auto_partition: bool,
    pub(crate) processes: Vec<ProcessGroup>,
    /// Set in the body of an embedded graph, until it is spliced into another.
    pub(super) boundary: Option<Boundary>,
    /// What building and splicing found. They cannot fail, so they wait for [`Graph::check_structure`].
    pub(super) faults: Vec<(Code, String)>,
    /// Whether it was begun by [`Graph::builder`], and so cannot name `self`.
    pub(super) is_built_outside: bool,
    /// Set if embedded graphs were left out, here or further in.
    pub(super) excess: Option<Excess>,
}

impl Graph {
    pub(crate) fn input_path(&self, input: PortId) -> String {
        let operator = &self.operators[input.operator];
        operator.declaration.input_path(&operator.name, input.port)
    }

    pub(crate) fn output_path(&self, output: PortId) -> String {
        let operator = &self.operators[output.operator];
        operator.declaration.output_path(&operator.name, output.port)
    }

    pub(crate) fn describe(&self, edge: &Edge) -> String {
        format!("`{} -> {}`", self.output_path(edge.from), self.input_path(edge.to))
    }

    pub(super) fn empty() -> Self {
        Self {
            operators: IndexVec::new(),
            edges: IndexVec::new(),
            regions: IndexVec::new(),
            constraints: IndexVec::new(),
            partitions: IndexVec::new(),
            auto_partition: false,
            processes: Vec::new(),
            boundary: None,
            faults: Vec::new(),
            is_built_outside: false,
            excess: None,
        }
    }
}

impl Region {
    /// How messages call it.
    pub(crate) fn title(&self) -> String {
        format!("CUDA Graph region `{}`", self.name)
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.operators.iter().map(|operator| &operator.name).collect();
        f.debug_struct("Graph").field("operators", &names).finish_non_exhaustive()
    }
}

pub(crate) struct NamedOperator {
    pub(crate) name: String,
    pub(crate) declaration: Declaration,
    pub(crate) hosted: Hosted,
    pub(crate) partition: Option<PartitionId>,
    pub(crate) restartable: bool,
    pub(crate) background: bool,
    pub(crate) depends_on: Vec<OperatorId>,
}

/// An input or an output, by its index among its operator's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PortId {
    pub(crate) operator: OperatorId,
    pub(crate) port: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub(crate) from: PortId,
    pub(crate) to: PortId,
    pub(crate) queue_depth: usize,
    pub(crate) when_full: WhenFull,
    /// The consumer's tensor type, where it has `Dyn` for one of the producer's `Fixed` axes.
    pub(crate) widened_to: Option<TensorType>,
}

/// What an emit does to an edge whose queue is full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenFull {
    /// The producer waits for room.
    Wait,
    /// The oldest queued sample makes room.
    DropOldest,
    /// The new sample is dropped.
    DropNewest,
}

/// Partitions that run in one process.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProcessGroup {
    /// As the graph declares it.
    pub name: String,
    /// Their names.
    pub partitions: Vec<String>,
}

/// A `cuda_graph` region.
pub(crate) struct Region {
    pub(crate) name: String,
    /// Never empty. Once there is a `Wiring`, producers come first, and the very first has the region's trigger.
    pub(crate) members: Vec<OperatorId>,
    pub(crate) options: RegionOptions,
    pub(crate) profile: Option<Profile>,
}

/// Any other region. These may overlap each other and `cuda_graph` regions.
pub(crate) struct Constraint {
    pub(crate) name: String,
    pub(crate) members: Vec<OperatorId>,
    pub(crate) bounded_memory: bool,
    pub(crate) latency_budget: Option<Duration>,
    pub(crate) profile: Option<Profile>,
}

/// Operators and embedded graphs, numbered in the order in which they were added.
pub(super) type PartId = usize;

/// One end of a [`Wire`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Terminal {
    Port(PortId),
    /// An input of an embedded graph.
    Entry(PartId, usize),
    /// An output of an embedded graph.
    Exit(PartId, usize),
    /// `self.PORT`.
    Own(usize),
}

/// An edge as it was written. Those that meet at a port of an embedded graph become one [`Edge`].
#[derive(Clone, Copy)]
pub(super) struct Wire {
    pub(super) from: Terminal,
    pub(super) to: Terminal,
    pub(super) queue_depth: Option<usize>,
    pub(super) when_full: Option<WhenFull>,
    pub(super) widened_to: Option<TensorType>,
    /// Whether it was written in an embedded graph, so that its options give way to the outer ones.
    pub(super) is_inner: bool,
}

/// The loose ends of an embedded graph's body.
pub(super) struct Boundary {
    /// The type whose ports they are.
    pub(super) owner: TypeId,
    pub(super) wires: Vec<Wire>,
}

/// Why embedded graphs were left out.
#[derive(Clone, Copy)]
pub(super) enum Excess {
    Operators,
    Depth,
}
