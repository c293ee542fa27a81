//! The calls that `graph!` expands to.

use std::any::TypeId;
use std::ops::Range;
use std::time::Duration;

use super::link::Link;
pub use super::model::WhenFull;
use super::model::{
    Boundary, Constraint, Graph, NamedOperator, PartId, PortId, Region, Terminal, Wire,
};
pub use super::node::{Body, Embeds, Inside, Node, Wirable};
pub use super::region_options::RegionOptions;
use crate::base::{Code, Profile};
use crate::operator::OperatorId;

/// It trusts its caller for the types of edges, and for each `cuda_graph` region being a chain.
pub struct Builder {
    graph: Graph,
    parts: Vec<Part>,
    wires: Vec<Wire>,
}

struct Part {
    operators: Range<usize>,
    is_embedded: bool,
}

impl Builder {
    /// Stands for `self` in the body of an embedded graph.
    pub const SELF: PartId = PartId::MAX;

    pub fn empty() -> Self {
        Self { graph: Graph::empty(), parts: Vec::new(), wires: Vec::new() }
    }

    pub fn operator<O: Wirable>(&mut self, name: &str, operator: O) -> Node<O> {
        let first = self.graph.operators.len();
        let body = self.graph.surround(|| operator.into_body());
        let is_embedded = matches!(body, Body::Graph(_));
        match body {
            Body::Operator(hosted) => {
                _ = self.graph.operators.push(NamedOperator {
                    name: name.into(),
                    declaration: O::declaration(),
                    hosted,
                    partition: None,
                    restartable: false,
                    background: false,
                    depends_on: Vec::new(),
                });
            }
            Body::Graph(body) => {
                let (part, owner) = (self.parts.len(), TypeId::of::<O>());
                self.wires.extend(self.graph.splice(name, part, owner, body));
            }
        }
        self.parts.push(Part { operators: first..self.graph.operators.len(), is_embedded });
        Node::NEW
    }

    /// Makes this the body of the embedded graph `O`.
    pub fn inside<O: Embeds>(&mut self) -> Inside<O> {
        self.graph.boundary = Some(Boundary { owner: TypeId::of::<O>(), wires: Vec::new() });
        Inside::NEW
    }

    pub fn edge<Agrees, P, Supply, Intake>(
        &mut self,
        [from, to]: [PartId; 2],
        link: &Link<Agrees, P, Supply, Intake>,
        queue_depth: Option<usize>,
        when_full: Option<WhenFull>,
    ) {
        let wire = self.wire((from, link.output), (to, link.input), queue_depth, when_full);
        self.wires.push(Wire { widened_to: link.widened_to, ..wire });
    }

    /// An edge between two ports of the same type, each given by its part and its index.
    pub fn connect(
        &mut self,
        from: (PartId, usize),
        to: (PartId, usize),
        queue_depth: Option<usize>,
        when_full: Option<WhenFull>,
    ) {
        self.wires.push(self.wire(from, to, queue_depth, when_full));
    }

    pub fn cuda_graph(&mut self, name: &str, chain: &[PartId], profile: Option<Profile>) {
        if chain.iter().any(|&part| self.parts[part].is_embedded) {
            let fault = format!("CUDA Graph region `{name}`: a member is an embedded graph");
            self.graph.faults.push((Code::Embedded, fault));
        } else {
            let chain = self.operators_of(chain);
            let options = RegionOptions::default();
            self.graph.regions.push(Region { name: name.into(), chain, options, profile });
        }
    }

    pub fn region_options(&mut self, name: &str, options: RegionOptions) {
        if let Some(region) = self.graph.regions.iter_mut().rfind(|region| region.name == name) {
            region.options = options;
        }
    }

    pub fn constraint(
        &mut self,
        name: &str,
        members: &[PartId],
        bounded_memory: bool,
        latency_budget: Option<Duration>,
        profile: Option<Profile>,
    ) {
        let (name, members) = (name.into(), self.operators_of(members));
        let constraint = Constraint { name, members, bounded_memory, latency_budget, profile };
        self.graph.constraints.push(constraint);
    }

    pub fn partition(&mut self, name: &str, members: &[PartId]) {
        for id in self.operators_of(members) {
            let operator = &mut self.graph.operators[id];
            if operator.partition.replace(self.graph.partitions.next_idx()).is_some() {
                let fault = format!("`{}` is placed twice, last in `{name}`", operator.name);
                self.graph.faults.push((Code::Misplaced, fault));
            }
        }
        self.graph.partitions.push(name.into());
    }

    pub fn auto_partition_remaining(&mut self) {
        self.graph.auto_partition = true;
    }

    pub fn restartable(&mut self, part: PartId) {
        for id in self.operators_of(&[part]) {
            self.graph.operators[id].restartable = true;
        }
    }

    pub fn background(&mut self, part: PartId) {
        for id in self.operators_of(&[part]) {
            self.graph.operators[id].background = true;
        }
    }

    pub fn depends_on(&mut self, dependent: PartId, dependency: PartId) {
        for id in self.operators_of(&[dependent]) {
            let depends_on = &mut self.graph.operators[id].depends_on;
            depends_on.extend(self.parts[dependency].operators.clone().map(OperatorId::new));
            depends_on.sort_unstable();
            depends_on.dedup();
        }
    }

    pub fn finish(mut self) -> Graph {
        self.graph.join(&self.wires);
        self.graph
    }

    fn operators_of(&self, parts: &[PartId]) -> Vec<OperatorId> {
        parts
            .iter()
            .flat_map(|&part| self.parts[part].operators.clone())
            .map(OperatorId::new)
            .collect()
    }

    fn wire(
        &self,
        from: (PartId, usize),
        to: (PartId, usize),
        queue_depth: Option<usize>,
        when_full: Option<WhenFull>,
    ) -> Wire {
        let terminal = |(part, port), embedded: fn(PartId, usize) -> Terminal| match part {
            Self::SELF => Terminal::Own(port),
            _ if self.parts[part].is_embedded => embedded(part, port),
            _ => Terminal::Port(PortId { operator: self.parts[part].operators.start.into(), port }),
        };
        let (from, to) = (terminal(from, Terminal::Exit), terminal(to, Terminal::Entry));
        Wire { from, to, queue_depth, when_full, widened_to: None, is_inner: false }
    }
}
