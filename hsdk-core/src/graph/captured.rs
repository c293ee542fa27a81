//! The rules on a `cuda_graph` region's members and edges, asked of their values.
//!
//! `graph!` cannot see those of an `impl Stage` or inside an embedded graph, and a builder sees none.

use std::collections::{BTreeSet, HashSet};

use super::ids::EdgeId;
use super::model::{Graph, PortId, Region, WhenFull};
use super::wiring::Wiring;
use crate::base::{Code, Error};
use crate::edge::Select;
use crate::operator::{Firing, OperatorId};
use crate::tensor::MemoryKind;

/// Each is one mistake, however many edges the output has.
const OF_THE_OUTPUT: [Code; 5] = [
    Code::StridedEdge,
    Code::InternalMemory,
    Code::BoundaryMemory,
    Code::MaxEmits,
    Code::PassThrough,
];

/// What an earlier edge or region has been judged with.
#[derive(Default)]
pub(super) struct Judged {
    edges: HashSet<EdgeId>,
    outputs: HashSet<(PortId, Code)>,
}

impl Graph {
    pub(super) fn capture_faults(
        &self,
        wiring: &Wiring,
        region: &Region,
        judged: &mut Judged,
    ) -> Vec<Error> {
        let is_ineligible = |id: &OperatorId| self.operators[*id].hosted.as_capture().is_none();
        let ineligible = region.members.iter().copied().filter(is_ineligible).map(|id| {
            let fault = format!("member `{}` is not capture eligible", self.operators[id].name);
            let help = "take it out, or declare it `capture_eligible` and implement `Capture`";
            Error::new(Code::NotCaptureEligible, format!("{fault}; {help}"))
        });
        let mut errors: Vec<_> = ineligible.collect();
        if errors.is_empty() {
            let siblings =
                wiring.ingresses(region).flat_map(|it| wiring.edges_out_of(self.edges[it].from));
            // An edge into another region is judged there, as its ingress.
            let edges = siblings.copied().chain(wiring.outgoing(&region.members)).filter(|&it| {
                let fed = wiring.region_of[self.edges[it].to.operator];
                fed.is_none() || fed == wiring.region_of[region.members[0]]
            });
            let edges: BTreeSet<_> = edges.filter(|&it| judged.edges.insert(it)).collect();
            for edge in edges {
                let is_new = |it: &Error| {
                    !OF_THE_OUTPUT.contains(&it.code())
                        || judged.outputs.insert((self.edges[edge].from, it.code()))
                };
                errors.extend(self.edge_faults(wiring, edge).filter(is_new));
            }
            errors.extend(
                region.members.iter().flat_map(|&it| self.member_faults(wiring, region, it)),
            );
            errors.extend(self.second_pace(wiring, region));
        }
        errors.into_iter().map(|error| error.within(region.title())).collect()
    }

    fn edge_faults(&self, wiring: &Wiring, id: EdgeId) -> impl Iterator<Item = Error> {
        let edge = &self.edges[id];
        let output = &self.operators[edge.from.operator].declaration.outputs[edge.from.port];
        let input = &self.operators[edge.to.operator].declaration.inputs[edge.to.port];
        // A member's outputs and selectors are judged with the member, connected or not.
        let [from_outside, to_outside] =
            [edge.from, edge.to].map(|end| wiring.region_of[end.operator].is_none());
        let rules = [
            // A depth of zero has a rule of its own.
            (edge.queue_depth.max(input.queue_depth) > 1, Code::QueueDepth, "queue_depth"),
            (from_outside && output.max_emits != 1, Code::MaxEmits, "max_emits"),
            (input.history != 0, Code::History, "history"),
            (!output.is_pooled(), Code::PassThrough, "storage"),
            (edge.when_full != WhenFull::Wait, Code::DroppingEdge, "when_full"),
            (to_outside && input.select != Select::Oldest, Code::Selector, "select"),
        ];
        let options = rules.into_iter().filter(|it| it.0).map(|(_, code, option)| {
            (code, format!("has one fixed slot; remove `{option}` from it"))
        });
        let layout = output.payload.tensor.filter(|it| it.strided).map(|_| {
            (
                Code::StridedEdge,
                "is `Strided`; make the tensor contiguous outside the region".into(),
            )
        });
        let memory = output.payload.tensor.and_then(|ty| {
            let (code, cure) = match (ty.memory, wiring.is_internal(id)) {
                (MemoryKind::Device, _) | (MemoryKind::Pinned, false) => return None,
                (_, true) => (Code::InternalMemory, "put `Upload` first, or `Download` last"),
                (_, false) => (Code::BoundaryMemory, "use `Device` or `Pinned`"),
            };
            Some((code, format!("is in {} memory; {cure}", ty.memory)))
        });
        let faults = layout.into_iter().chain(memory).chain(options);
        faults.map(|(code, fault)| Error::new(code, format!("{} {fault}", self.describe(edge))))
    }

    fn member_faults(
        &self,
        wiring: &Wiring,
        region: &Region,
        id: OperatorId,
    ) -> impl Iterator<Item = Error> {
        let (member, edges) = (&self.operators[id], wiring.edges_into(id));
        let (declaration, is_fed) = (&member.declaration, edges.iter().any(Option::is_some));
        let suits = match declaration.firing {
            Firing::PerSample => true,
            // A required input that is left open is reported as that.
            Firing::Each(port) => edges[port].is_some() || !declaration.inputs[port].optional,
            Firing::All => region.options.branching && is_fed,
            Firing::Aligned => false,
            Firing::Spin | Firing::Paced => !is_fed,
        };
        let rules = [
            (declaration.outputs.iter().any(|it| it.max_emits != 1), Code::MaxEmits, "max_emits"),
            (
                declaration.inputs.iter().any(|it| it.select != Select::Oldest),
                Code::Selector,
                "select",
            ),
            (!suits, Code::MemberTrigger, "trigger"),
            (declaration.has_start_delay, Code::StartDelay, "max_start_delay"),
        ];
        rules.into_iter().filter(|&(is_broken, ..)| is_broken).map(|(_, code, option)| {
            let fault = format!("member `{}` runs when the region is launched", member.name);
            Error::new(code, format!("{fault}; remove its `{option}`"))
        })
    }

    fn second_pace(&self, wiring: &Wiring, region: &Region) -> Option<Error> {
        let mut paced = region.members.iter().filter(|&&it| {
            self.operators[it].declaration.firing == Firing::Paced
                && wiring.incoming(&[it]).next().is_none()
        });
        let [first, second] = [paced.next()?, paced.next()?].map(|&it| &self.operators[it].name);
        let fault = format!("members `{first}` and `{second}` each have a trigger of their own");
        let help = "one launch runs both; give one of them a plain `on_spin`";
        Some(Error::new(Code::MemberTrigger, format!("{fault}; {help}")))
    }
}
