//! The rules on a `cuda_graph` region's options, asked again of their values.
//!
//! `graph!` cannot see those of an `impl Stage`, or of an operator inside an embedded graph.

use super::ids::EdgeId;
use super::model::{Edge, Graph, NamedOperator, Region, WhenFull};
use super::wiring::Wiring;
use crate::base::{Code, Error};
use crate::edge::Select;

impl Graph {
    pub(super) fn capture_faults(&self, wiring: &Wiring, region: &Region) -> Vec<Error> {
        let own = wiring.region_of[region.chain[0]];
        let as_written = |mut ids: Vec<EdgeId>| {
            ids.sort_unstable();
            ids.into_iter().map(|id| &self.edges[id])
        };
        let incoming = as_written(wiring.incoming(&region.chain).collect());
        let egresses = as_written(wiring.outgoing(&region.chain).collect());
        let egresses: Vec<_> =
            egresses.filter(|edge| wiring.region_of[edge.to.operator] != own).collect();

        let mut errors: Vec<_> =
            self.boundary_fault(wiring, region, &egresses).into_iter().collect();
        if errors.is_empty() {
            // An edge into another region is judged there, as its ingress.
            let egress =
                egresses.into_iter().filter(|edge| wiring.region_of[edge.to.operator].is_none());
            errors.extend(incoming.chain(egress).flat_map(|edge| self.edge_faults(wiring, edge)));
            for &member in &region.chain {
                let is_fed = wiring.edges_into(member).iter().any(Option::is_some);
                errors.extend(member_faults(&self.operators[member], is_fed));
            }
        }
        errors.into_iter().map(|error| error.within(region.title())).collect()
    }

    /// One edge at the port of an embedded graph may stand for several.
    fn boundary_fault(
        &self,
        wiring: &Wiring,
        region: &Region,
        egresses: &[&Edge],
    ) -> Option<Error> {
        if let [first, second, ..] = egresses {
            let [first, second] = [first, second].map(|edge| self.describe(edge));
            let fault = format!("{first} and {second} both leave it; branch after the region");
            return Some(Error::new(Code::SeveralBoundaries, fault));
        }
        let ingress = &self.edges[wiring.boundaries(region)[0]?];
        let mut siblings = wiring.edges_out_of(ingress.from).iter().map(|&id| &self.edges[id]);
        let rival = siblings.find(|it| it.to != ingress.to)?;
        let [ingress, rival] = [ingress, rival].map(|edge| self.describe(edge));
        let fault = format!("its ingress {ingress} shares an output with {rival}");
        Some(Error::new(
            Code::SharedIngress,
            format!("{fault}; put a `Duplicate` before the region"),
        ))
    }

    fn edge_faults(&self, wiring: &Wiring, edge: &Edge) -> impl Iterator<Item = Error> {
        let output = &self.operators[edge.from.operator].declaration.outputs[edge.from.port];
        let input = &self.operators[edge.to.operator].declaration.inputs[edge.to.port];
        // A member's outputs are judged with the member, connected or not.
        let is_outsider = wiring.region_of[edge.from.operator].is_none();
        let rules = [
            // A depth of zero has a rule of its own.
            (edge.queue_depth.max(input.queue_depth) > 1, Code::QueueDepth, "queue_depth"),
            (is_outsider && output.max_emits != 1, Code::MaxEmits, "max_emits"),
            (input.history != 0, Code::History, "history"),
            (output.pass_through, Code::PassThrough, "storage"),
            (edge.when_full != WhenFull::Wait, Code::DroppingEdge, "when_full"),
            (input.select != Select::Oldest, Code::Selector, "select"),
        ];
        rules.into_iter().filter(|&(is_broken, ..)| is_broken).map(move |(_, code, option)| {
            let edge = self.describe(edge);
            Error::new(code, format!("{edge} has one fixed slot; remove `{option}` from it"))
        })
    }

    fn describe(&self, edge: &Edge) -> String {
        format!("`{} -> {}`", self.output_path(edge.from), self.input_path(edge.to))
    }
}

fn member_faults(member: &NamedOperator, is_fed: bool) -> impl Iterator<Item = Error> {
    let emits_several = member.declaration.outputs.iter().any(|output| output.max_emits != 1);
    let rules = [
        (emits_several, Code::MaxEmits, "max_emits"),
        (is_fed && !member.declaration.fires_per_sample, Code::MemberTrigger, "trigger"),
        (member.declaration.has_start_delay, Code::StartDelay, "max_start_delay"),
    ];
    rules.into_iter().filter(|&(is_broken, ..)| is_broken).map(|(_, code, option)| {
        let fault = format!("member `{}` runs when the region is launched", member.name);
        Error::new(code, format!("{fault}; remove its `{option}`"))
    })
}
