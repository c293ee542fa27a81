//! The rules on wiring and grouping, asked again of the flat graph.
//!
//! `graph!` sees an embedded graph as one operator, so it cannot know what splicing brings together. A builder checks none.

use std::collections::HashSet;

use super::captured::Judged;
use super::model::{Graph, PortId};
use super::wiring::Wiring;
use crate::base::{Code, Error};
use crate::operator::OperatorId;

impl Graph {
    /// Without faults, the graph is a DAG whose regions keep every rule that needs no extents.
    pub(crate) fn check_structure(&self, wiring: &Wiring) -> Vec<Error> {
        if self.boundary.is_some() {
            let fault = "this is the body of an embedded graph, and nothing connects its \
                `self.PORT`s; wire the embedded operator into a `graph!`, and compile that";
            return vec![Error::new(Code::UnconnectedInput, fault)];
        }
        let faults = self.faults.iter().map(|(code, fault)| Error::new(*code, fault));
        let mut errors: Vec<_> =
            faults.chain(self.cycles(wiring)).chain(self.shared_members(wiring)).collect();
        if !errors.is_empty() {
            return errors;
        }
        errors.extend(self.unconnected_inputs(wiring));
        errors.extend(self.placement_faults());
        errors.extend(self.restartable_members(wiring));
        let (mut judged, mut is_sound) = (Judged::default(), true);
        for region in &self.regions {
            match self.check_topology(wiring, region) {
                Ok(()) => errors.extend(self.capture_faults(wiring, region, &mut judged)),
                Err(error) => {
                    is_sound = false;
                    errors.push(error.within(region.title()));
                }
            }
        }
        errors.extend(self.reentry(wiring).filter(|_| is_sound));
        errors
    }

    fn shared_members(&self, wiring: &Wiring) -> impl Iterator<Item = Error> {
        self.regions.iter_enumerated().filter_map(|(id, region)| {
            let mut homes = region.members.iter().map(|&it| (it, wiring.region_of[it]));
            let (member, home) = homes.find(|it| it.1 != Some(id))?;
            let (name, home) = (&self.operators[member].name, &self.regions[home?].name);
            let fault = format!("`{name}` is also a member of `{home}`; keep it in one region");
            Some(Error::new(Code::TwoRegions, fault).within(region.title()))
        })
    }

    fn cycles(&self, wiring: &Wiring) -> impl Iterator<Item = Error> {
        let producers =
            |id| wiring.incoming(&[id]).map(|it| self.edges[it].from.operator).collect();
        let edges = self.cycle("edges", &wiring.order, producers);
        let dependencies = |id: OperatorId| self.operators[id].depends_on.clone();
        edges.into_iter().chain(self.cycle("`depends_on`", &wiring.start_order, dependencies))
    }

    /// Whatever the order lacks comes after another that it lacks, so going back ends on a cycle.
    fn cycle(
        &self,
        what: &str,
        order: &[OperatorId],
        earlier: impl Fn(OperatorId) -> Vec<OperatorId>,
    ) -> Option<Error> {
        let (sorted, mut seen) = (order.iter().collect::<HashSet<_>>(), HashSet::new());
        let mut at = self.operators.indices().find(|id| !sorted.contains(id))?;
        while seen.insert(at) {
            at = earlier(at).into_iter().find(|id| !sorted.contains(id)).unwrap_or(at);
        }
        let name = &self.operators[at].name;
        Some(Error::new(Code::Cycle, format!("a cycle of {what} leads to `{name}` again")))
    }

    fn restartable_members(&self, wiring: &Wiring) -> impl Iterator<Item = Error> {
        self.regions.iter().filter_map(|region| {
            let name =
                &self.operators[*region.members.iter().find(|&&id| wiring.may_restart[id])?].name;
            let fault = format!("`{name}` is restartable, or depends on an operator that is");
            Some(Error::new(Code::RestartableMember, fault).within(region.title()))
        })
    }

    fn unconnected_inputs(&self, wiring: &Wiring) -> Vec<Error> {
        let mut errors = Vec::new();
        for (id, operator) in self.operators.iter_enumerated() {
            for (port, input) in operator.declaration.inputs.iter().enumerate() {
                if !input.optional && wiring.edges_into(id)[port].is_none() {
                    let path = self.input_path(PortId { operator: id, port });
                    let fault = format!(
                        "input `{path}` is not connected; give it an edge, or make it `optional`"
                    );
                    errors.push(Error::new(Code::UnconnectedInput, fault));
                }
            }
        }
        errors
    }

    fn placement_faults(&self) -> Vec<Error> {
        let must_cover = !self.partitions.is_empty() && !self.auto_partition;
        if let Some(stray) = self.operators.iter().find(|it| must_cover && it.partition.is_none()) {
            let help = "place it, or add `auto_partition_remaining;`";
            let fault = format!("`{}` is in no partition; {help}", stray.name);
            return vec![Error::new(Code::Misplaced, fault)];
        }
        let split = self.regions.iter().filter_map(|region| {
            let mut homes = region.members.iter().filter_map(|&id| self.operators[id].partition);
            let first = homes.next()?;
            let other = homes.find(|&home| home != first)?;
            let [first, other] = [first, other].map(|home| &self.partitions[home]);
            let fault = format!("its members are in `{first}` and `{other}`; use one partition");
            Some(Error::new(Code::SplitRegion, fault).within(region.title()))
        });
        split.collect()
    }
}
