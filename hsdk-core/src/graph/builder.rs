//! The calls that `graph!` expands to.

use std::any::TypeId;
use std::ops::Range;
use std::time::Duration;

use super::link::Link;
use super::model::{
    Boundary, Constraint, Graph, NamedOperator, PartId, PortId, ProcessGroup, Region, Terminal,
    WhenFull, Wire,
};
pub use super::node::{Body, Embeds, Inside, Node, Wirable};
pub use super::region_options::RegionOptions;
use crate::base::{Code, Profile};
use crate::edge::Payload;
use crate::operator::{Declaration, OperatorId};
use crate::tensor::TensorType;

/// It trusts its caller for the types of edges.
pub struct Builder {
    graph: Graph,
    parts: Vec<Part>,
    wires: Vec<Wire>,
}

struct Part {
    operators: Range<usize>,
    is_embedded: bool,
    /// Whether it is one operator under its own name, as a boxed one is too.
    is_lone: bool,
}

impl Builder {
    /// Stands for `self` in the body of an embedded graph.
    pub const SELF: PartId = PartId::MAX;

    pub fn empty() -> Self {
        Self { graph: Graph::empty(), parts: Vec::new(), wires: Vec::new() }
    }

    pub fn operator<O: Wirable>(&mut self, name: &str, operator: O) -> Node<O> {
        self.add(name, operator);
        Node::NEW
    }

    pub(super) fn add<O: Wirable>(&mut self, name: &str, operator: O) -> PartId {
        let body = self.graph.surround(|| operator.into_body());
        self.add_body(name, body, O::declaration(), TypeId::of::<O>())
    }

    pub(super) fn add_body(
        &mut self,
        name: &str,
        body: Body,
        declaration: Declaration,
        owner: TypeId,
    ) -> PartId {
        let (first, is_embedded) = (self.graph.operators.len(), matches!(body, Body::Graph(_)));
        match body {
            Body::Operator(hosted) => {
                _ = self.graph.operators.push(NamedOperator {
                    name: name.into(),
                    declaration,
                    hosted,
                    partition: None,
                    restartable: false,
                    background: false,
                    depends_on: Vec::new(),
                });
            }
            Body::Graph(body) => {
                let part = self.parts.len();
                if let Some(open) = declaration.outputs.first().filter(|_| body.is_built_outside) {
                    let fault =
                        format!("embedded graph `{name}`: no edge ends at `self.{}`", open.name);
                    let help = "begin its body with `Graph::builder_inside`, and add one";
                    self.note(Code::UnconnectedInput, format!("{fault}; {help}"));
                }
                self.wires.extend(self.graph.splice(name, part, owner, body));
            }
        }
        let is_lone = matches!(&self.graph.operators.raw[first..], [only] if only.name == name);
        self.parts.push(Part {
            operators: first..self.graph.operators.len(),
            is_embedded,
            is_lone,
        });
        self.parts.len() - 1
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
        let ends = [(from, link.output), (to, link.input)];
        self.connect(ends, queue_depth, when_full, link.widened_to);
    }

    /// Each end is a part, and the index of one of its ports.
    pub(super) fn connect(
        &mut self,
        [from, to]: [(PartId, usize); 2],
        queue_depth: Option<usize>,
        when_full: Option<WhenFull>,
        widened_to: Option<TensorType>,
    ) {
        let terminal = |(part, port), embedded: fn(PartId, usize) -> Terminal| match part {
            Self::SELF => Terminal::Own(port),
            _ if self.parts[part].is_embedded => embedded(part, port),
            _ => Terminal::Port(PortId { operator: self.parts[part].operators.start.into(), port }),
        };
        let (from, to) = (terminal(from, Terminal::Exit), terminal(to, Terminal::Entry));
        self.wires.push(Wire { from, to, queue_depth, when_full, widened_to, is_inner: false });
    }

    pub fn cuda_graph(
        &mut self,
        name: &str,
        parts: &[PartId],
        options: RegionOptions,
        profile: Option<Profile>,
    ) {
        let mut members = self.operators_of(parts);
        members.sort_unstable();
        let region = Region { name: name.into(), members, options, profile };
        let title = region.title();
        if !region.options.branching && parts.iter().any(|&it| self.lone_operator(it).is_none()) {
            let help = "declare the region `branching`, or wire the operators in this graph";
            self.note(Code::Embedded, format!("{title}: a member is an embedded graph; {help}"));
        } else if region.members.is_empty() {
            self.note(
                Code::EmptyRegion,
                format!("{title} is empty; list its members, or remove it"),
            );
        }
        if !region.members.is_empty() {
            self.graph.regions.push(region);
        }
    }

    /// Keeps a mistake for `compile`.
    pub(super) fn note(&mut self, code: Code, fault: String) {
        self.graph.faults.push((code, fault));
    }

    /// That of a part which is one operator, boxed or not.
    pub(super) fn lone_operator(&self, part: PartId) -> Option<&Declaration> {
        let part = &self.parts[part];
        part.is_lone.then(|| &self.graph.operators[part.operators.start].declaration)
    }

    /// The type of an output of a part that is one operator.
    pub(super) fn output_type(&mut self, part: PartId, output: usize) -> &mut Option<TensorType> {
        let operator = &mut self.graph.operators[self.parts[part].operators.start];
        &mut operator.declaration.outputs[output].payload.tensor
    }

    /// The same payload as a port inside the part has it. A boxed stage does not know whether its own are tensors.
    pub(super) fn known_inside(&self, part: PartId, payload: Payload) -> Payload {
        let inside = self.graph.operators.raw[self.parts[part].operators.clone()].iter();
        let mut payloads = inside.map(|it| &it.declaration).flat_map(|it| {
            it.inputs.iter().map(|it| it.payload).chain(it.outputs.iter().map(|it| it.payload))
        });
        payloads.find(|it| it.id == payload.id && payload.tensor.is_none()).unwrap_or(payload)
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

    pub fn process(&mut self, name: &str, partitions: &[impl AsRef<str>]) {
        let partitions = partitions.iter().map(|it| it.as_ref().into()).collect();
        self.graph.processes.push(ProcessGroup { name: name.into(), partitions });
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
}
