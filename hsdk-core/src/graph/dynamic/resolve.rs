//! Turns a builder's names into indices, and notes the mistakes that `graph!` would find in doing so.

use std::any::TypeId;
use std::collections::{HashMap, HashSet};

use super::statements::{CudaGraphRegion, EdgeOptions, Group, OtherRegion};
use crate::base::Code;
use crate::edge::Payload;
use crate::graph::builder::Builder;
use crate::graph::model::{Graph, PartId};
use crate::graph::node::{Embeds, Wirable};
use crate::operator::Declaration;
use crate::tensor::{DynTensor, TensorType};

type Ports = Vec<(String, Payload)>;

pub(super) struct Part {
    pub(super) id: PartId,
    /// Where edges can begin, and where they can end.
    pub(super) sides: [Ports; 2],
}

pub(super) struct Resolver {
    pub(super) builder: Builder,
    pub(super) parts: HashMap<String, Part>,
    /// The names of regions and partitions, each with that word.
    taken: HashSet<(&'static str, String)>,
    /// Each is reported once.
    pub(super) unknown: HashSet<String>,
    /// By input, where its edge begins.
    producers: HashMap<(PartId, usize), String>,
    is_miswired: bool,
}

pub(super) fn sides(Declaration { inputs, outputs, .. }: &Declaration) -> [Ports; 2] {
    [
        outputs.iter().map(|it| (it.name.into(), it.payload)).collect(),
        inputs.iter().map(|it| (it.name.into(), it.payload)).collect(),
    ]
}

impl Resolver {
    pub(super) fn new() -> Self {
        let (parts, taken, unknown, producers, is_miswired) = Default::default();
        Self { builder: Builder::empty(), parts, taken, unknown, producers, is_miswired }
    }

    pub(super) fn enter<O: Embeds>(&mut self) {
        self.builder.inside::<O>();
        let [outputs, inputs] = sides(&O::declaration());
        self.parts.insert("self".into(), Part { id: Builder::SELF, sides: [inputs, outputs] });
    }

    pub(super) fn add<O: Wirable>(&mut self, name: &str, operator: O) {
        let id = self.builder.add(name, operator);
        let mut sides =
            self.builder.lone_operator(id).map_or_else(|| sides(&O::declaration()), sides);
        sides.iter_mut().flatten().for_each(|it| it.1 = self.builder.known_inside(id, it.1));
        self.name(name, Part { id, sides });
    }

    pub(super) fn name(&mut self, name: &str, part: Part) {
        let is_new = self.parts.insert(name.into(), part).is_none();
        self.check_name("operator", name, is_new);
    }

    fn check_name(&mut self, kind: &str, name: &str, is_new: bool) {
        let fault = if name.is_empty() || name.contains(['.', '/', ':', '\0']) {
            format!("the {kind} name {name:?} is empty, or holds a `.`, a `/`, a `:` or a NUL")
        } else if is_new {
            return;
        } else {
            format!("there are two {kind}s named `{name}`; rename one of them")
        };
        self.unknown.insert(name.into());
        self.builder.note(Code::BadName, fault);
    }

    fn look_up(&mut self, name: &str) -> Option<&Part> {
        if !self.parts.contains_key(name) && self.unknown.insert(name.into()) {
            let fault = format!("there is no operator named `{name}` in this graph");
            self.builder.note(Code::BadName, fault);
        }
        self.parts.get(name).filter(|_| !self.unknown.contains(name))
    }

    pub(super) fn part(&mut self, name: &str) -> Option<PartId> {
        let id = self.look_up(name)?.id;
        if id == Builder::SELF {
            self.builder.note(Code::BadName, "`self` can stand only at the end of an edge".into());
        }
        (id != Builder::SELF).then_some(id)
    }

    /// `side` is 0 where an edge begins, and 1 where it ends.
    pub(super) fn port(&mut self, path: &str, side: usize) -> Option<((PartId, usize), Payload)> {
        if self.unknown.contains(path) {
            return None;
        }
        let (name, wanted) = path.split_once('.').map_or((path, None), |it| (it.0, Some(it.1)));
        let part = self.look_up(name)?;
        let ports = &part.sides[side];
        let index = match wanted {
            Some(wanted) => ports.iter().position(|it| it.0 == wanted),
            None => (ports.len() == 1).then_some(0),
        };
        if let Some(index) = index {
            return Some(((part.id, index), ports[index].1));
        }
        let kind = ["output", "input"][side ^ usize::from(part.id == Builder::SELF)];
        let names: Vec<_> = ports.iter().map(|it| format!("`{name}.{}`", it.0)).collect();
        let help = match &names[..] {
            [] => "the edge may be reversed".into(),
            _ => format!("write {}", names.join(" or ")),
        };
        let (code, fault) = match wanted {
            Some(wanted) => (Code::BadName, format!("`{name}` has no {kind} named `{wanted}`")),
            None => (
                Code::NoSolePort,
                format!("`{name}` has {} {kind}s, and an edge names no port", names.len()),
            ),
        };
        self.builder.note(code, format!("{fault}; {help}"));
        None
    }

    pub(super) fn connect(&mut self, edge: &EdgeOptions) -> Option<()> {
        let EdgeOptions { from: begins, to: ends, .. } = edge;
        let was_miswired = std::mem::replace(&mut self.is_miswired, true);
        // A reversed edge is wrong at both ends, and is told at the first.
        let ((from, sent), (to, wanted)) = (self.port(begins, 0)?, self.port(ends, 1)?);
        if let Some(first) = self.producers.insert(to, begins.clone()) {
            let fault =
                format!("`{ends}` has two producers for one input: `{first}` and `{begins}`");
            self.builder.note(Code::TwoProducers, format!("{fault}; remove an edge"));
            return None;
        }
        let dynamic = sent.tensor.filter(|_| wanted.id == TypeId::of::<DynTensor>());
        let dynamic = dynamic.map(|it| TensorType::dynamic(it.element, it.memory));
        let wide = edge
            .widened
            .filter(|it| it.0 == wanted.id)
            .map(|it| it.1)
            .or(dynamic)
            .or(wanted.tensor);
        let fits = |wide: &TensorType| sent.tensor.is_some_and(|it| it.fits_in(wide));
        let widened_to = wide.filter(|wide| sent.id != wanted.id && fits(wide));
        if sent.id != wanted.id && widened_to.is_none() {
            let fault = format!("`{}` cannot feed `{}`", sent.name, wanted.name);
            let fault = format!("the ends of `{begins} -> {ends}` differ: {fault}");
            self.builder.note(Code::EdgeMismatch, fault);
            return None;
        }
        self.builder.connect([from, to], edge.queue_depth, edge.when_full, widened_to);
        self.is_miswired = was_miswired;
        Some(())
    }

    /// `None` if any name is bad.
    fn members(&mut self, kind: &'static str, group: &Group) -> Option<Vec<PartId>> {
        let is_new = self.taken.insert((kind, group.name.clone()));
        self.check_name(kind, &group.name, is_new);
        let mut listed = HashSet::new();
        if let Some(twice) = group.members.iter().find(|&it| !listed.insert(it)) {
            let fault = format!("{kind} `{}` lists `{twice}` twice; list it once", group.name);
            self.builder.note(Code::BadName, fault);
            return None;
        }
        let members: Vec<_> = group.members.iter().map(|name| self.part(name)).collect();
        members.into_iter().collect::<Option<_>>().filter(|_| is_new)
    }

    pub(super) fn cuda_graph(&mut self, region: CudaGraphRegion) {
        let CudaGraphRegion { group, options, profile } = region;
        if let Some(members) = self.members("region", &group) {
            self.builder.cuda_graph(&group.name, &members, options, profile);
        }
    }

    pub(super) fn region(&mut self, region: &OtherRegion) {
        let &OtherRegion { ref group, bounded_memory, latency_budget, profile } = region;
        let (Some(members), name) = (self.members("region", group), &group.name) else { return };
        if members.is_empty() {
            let fault = format!("region `{name}` is empty; list its members, or remove it");
            self.builder.note(Code::EmptyRegion, fault);
        } else if !bounded_memory && latency_budget.is_none() && profile.is_none() {
            let help = "give it `bounded_memory`, a `latency_budget` or a `profile`";
            self.builder.note(Code::Malformed, format!("region `{name}` demands nothing; {help}"));
        }
        self.builder.constraint(name, &members, bounded_memory, latency_budget, profile);
    }

    pub(super) fn partition(&mut self, group: &Group) {
        let Some(members) = self.members("partition", group) else { return };
        if members.is_empty() {
            let fault =
                format!("partition `{}` is empty; list its members, or remove it", group.name);
            self.builder.note(Code::Malformed, fault);
        }
        self.builder.partition(&group.name, &members);
    }

    pub(super) fn process(&mut self, Group { name, members }: &Group) {
        let is_new = self.taken.insert(("process group", name.clone()));
        self.check_name("process group", name, is_new);
        self.builder.process(name, members);
    }

    pub(super) fn finish(mut self) -> Graph {
        let own = self.parts.get("self").filter(|it| it.id == Builder::SELF && !self.is_miswired);
        for (port, (name, _)) in own.iter().flat_map(|it| it.sides[1].iter().enumerate()) {
            if !self.producers.contains_key(&(Builder::SELF, port)) {
                let fault =
                    format!("output `{name}` is not connected; end an edge at `self.{name}`");
                self.builder.note(Code::UnconnectedInput, fault);
            }
        }
        let mut graph = self.builder.finish();
        graph.is_built_outside = graph.boundary.is_none();
        graph
    }
}
