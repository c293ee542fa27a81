//! Flattens embedded graphs into the graph that holds them.

use std::any::TypeId;
use std::collections::HashMap;

use super::model::{Edge, Graph, PartId, PortId, Terminal, WhenFull, Wire};
use crate::base::Code;

impl Graph {
    /// Takes in the body of the embedded graph `name`. Returns the wires that end at its ports.
    pub(super) fn splice(
        &mut self,
        name: &str,
        embedded: PartId,
        owner: TypeId,
        body: Self,
    ) -> Vec<Wire> {
        self.note_faults(name, owner, &body);
        self.excess = self.excess.or(body.excess);
        let offset = self.operators.len();
        let shift = |port: PortId| PortId { operator: port.operator + offset, ..port };
        // What a boxed stage holds has no name of its own.
        let nested = |inner: &str| match inner.chars().next() {
            None | Some('/') => format!("{name}{inner}"),
            Some(_) => format!("{name}/{inner}"),
        };
        for mut operator in body.operators {
            (operator.name, operator.partition) = (nested(&operator.name), None);
            operator.depends_on.iter_mut().for_each(|id| *id += offset);
            self.operators.push(operator);
        }
        for edge in body.edges {
            self.edges.push(Edge { from: shift(edge.from), to: shift(edge.to), ..edge });
        }
        for mut region in body.regions.into_iter().filter(|it| it.options.branching) {
            region.name = nested(&region.name);
            region.members.iter_mut().for_each(|id| *id += offset);
            self.regions.push(region);
        }
        for mut constraint in body.constraints {
            constraint.name = nested(&constraint.name);
            constraint.members.iter_mut().for_each(|id| *id += offset);
            self.constraints.push(constraint);
        }

        let outside = |terminal, own: fn(PartId, usize) -> Terminal| match terminal {
            Terminal::Port(port) => Terminal::Port(shift(port)),
            Terminal::Own(port) => own(embedded, port),
            Terminal::Entry(..) | Terminal::Exit(..) => unreachable!("a finished graph is flat"),
        };
        let wires =
            body.boundary.filter(|it| it.owner == owner).into_iter().flat_map(|it| it.wires);
        let wires = wires.map(|wire| Wire {
            from: outside(wire.from, Terminal::Entry),
            to: outside(wire.to, Terminal::Exit),
            is_inner: true,
            ..wire
        });
        wires.collect()
    }

    /// `graph!` reports these itself, but only a body that names `self` looks embedded to it.
    fn note_faults(&mut self, name: &str, owner: TypeId, body: &Self) {
        let mut note = |code, fault: &str| {
            let place =
                if name.is_empty() { String::new() } else { format!("embedded graph `{name}`: ") };
            self.faults.push((code, place + fault));
        };
        body.faults.iter().for_each(|(code, fault)| note(*code, fault));
        for region in body.regions.iter().filter(|it| !it.options.branching) {
            let fault = format!("it declares the CUDA Graph region `{}`", region.name);
            note(
                Code::Embedded,
                &format!("{fault}; declare it `branching`, or move it to the outermost graph"),
            );
        }
        if body.auto_partition || !(body.partitions.is_empty() && body.processes.is_empty()) {
            note(Code::Misplaced, "it declares partitions; place it whole, in the outermost graph");
        }
        if body.boundary.as_ref().is_some_and(|boundary| boundary.owner != owner) {
            note(Code::Malformed, "`compose` returns the body of another type; embed that instead");
        }
    }

    /// Follows each wire back through the ports of embedded graphs, to where its samples come from.
    pub(super) fn join(&mut self, wires: &[Wire]) {
        let is_passage = |terminal| matches!(terminal, Terminal::Entry(..) | Terminal::Exit(..));
        let (passages, last): (Vec<&Wire>, Vec<_>) = wires.iter().partition(|it| is_passage(it.to));
        let feeders: HashMap<_, _> = passages.iter().map(|&wire| (wire.to, wire)).collect();
        for wire in last {
            let path = std::iter::successors(Some(wire), |wire| feeders.get(&wire.from).copied());
            // The bound ends a loop of bare passages, which then leaves its consumer unconnected.
            let path: Vec<_> = path.take(wires.len()).collect();
            let by_rank = || path.iter().filter(|wire| !wire.is_inner).chain(&path);
            let joined = Wire {
                from: path[path.len() - 1].from,
                queue_depth: by_rank().find_map(|wire| wire.queue_depth),
                when_full: by_rank().find_map(|wire| wire.when_full),
                widened_to: path.iter().find_map(|wire| wire.widened_to),
                ..*wire
            };
            if !is_passage(joined.from) {
                self.add(joined);
            }
        }
    }

    fn add(&mut self, wire: Wire) {
        if let (Terminal::Port(from), Terminal::Port(to)) = (wire.from, wire.to) {
            let input = &self.operators[to.operator].declaration.inputs[to.port];
            self.edges.push(Edge {
                from,
                to,
                queue_depth: wire.queue_depth.unwrap_or(input.queue_depth),
                when_full: wire.when_full.unwrap_or(WhenFull::Wait),
                widened_to: wire.widened_to,
            });
        } else if let Some(boundary) = &mut self.boundary {
            boundary.wires.push(wire);
        }
    }
}
