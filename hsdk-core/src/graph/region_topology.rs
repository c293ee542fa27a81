//! The rules on how a `cuda_graph` region's members are linked, to one another and to the rest, in their order of precedence.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::model::{Edge, Graph, Region};
use super::wiring::Wiring;
use crate::base::{Code, Error};

const OR_BRANCHING: &str = "or declare the region `branching`";

/// The first two edges with the same key.
fn clash<'a, K: Eq + Hash>(edges: &[&'a Edge], key: impl Fn(&Edge) -> K) -> Option<[&'a Edge; 2]> {
    let mut seen = HashMap::new();
    edges.iter().find_map(|&edge| Some([seen.insert(key(edge), edge)?, edge]))
}

impl Graph {
    pub(super) fn check_topology(&self, wiring: &Wiring, region: &Region) -> Result<(), Error> {
        let edges = |ids: &mut dyn Iterator<Item = _>| {
            let mut ids: Vec<_> = ids.collect();
            ids.sort_unstable();
            ids.into_iter().map(|id| &self.edges[id]).collect::<Vec<&Edge>>()
        };
        let internal = edges(&mut wiring.internal_edges(region));
        if region.options.branching {
            return self.check_connected(region, &internal, "");
        }
        let refuse = |pair: Option<[&Edge; 2]>, code, what: &str, help: &str| {
            let Some([first, second]) = pair.map(|it| it.map(|edge| self.describe(edge))) else {
                return Ok(());
            };
            Err(Error::new(code, format!("{first} and {second} {what}; {help}, {OR_BRANCHING}")))
        };
        let (from, to) = (|it: &Edge| it.from.operator, |it: &Edge| it.to.operator);
        let parallel = clash(&internal, |it| (from(it), to(it)));
        refuse(parallel, Code::ParallelEdges, "link the same two members", "pass one tensor")?;
        let (branch, join) = (clash(&internal, from), clash(&internal, to));
        refuse(branch, Code::Branch, "branch between members", "branch after the region")?;
        refuse(join, Code::Join, "join between members", "join before the region")?;
        self.check_connected(region, &internal, " (`branching` lets them fork and join)")?;

        let (ingresses, egresses) =
            (edges(&mut wiring.ingresses(region)), edges(&mut wiring.egresses(region)));
        let [entering, leaving] = [&ingresses, &egresses].map(|it| it.first_chunk().copied());
        refuse(entering, Code::SeveralBoundaries, "both enter it", "join before the region")?;
        refuse(leaving, Code::SeveralBoundaries, "both leave it", "branch after the region")?;

        let (first, last) = (region.members[0], region.members[region.members.len() - 1]);
        let inner = ingresses.iter().find(|it| to(it) != first);
        if let Some(edge) = inner.or(egresses.iter().find(|it| from(it) != last)) {
            let fault = format!("{} meets the middle of the chain", self.describe(edge));
            let message = format!("{fault}; split the region at this edge, {OR_BRANCHING}");
            return Err(Error::new(Code::MisplacedBoundary, message));
        }
        let shared = ingresses.first().and_then(|&ingress| {
            let mut siblings = wiring.edges_out_of(ingress.from).iter().map(|&id| &self.edges[id]);
            Some([ingress, siblings.find(|it| it.to != ingress.to)?])
        });
        let (what, help) =
            ("share the output of its ingress", "put a `Duplicate` before the region");
        refuse(shared, Code::SharedIngress, what, help)
    }

    fn check_connected(
        &self,
        region: &Region,
        internal: &[&Edge],
        note: &str,
    ) -> Result<(), Error> {
        let mut neighbours: HashMap<_, Vec<_>> = HashMap::new();
        for Edge { from, to, .. } in internal {
            neighbours.entry(from.operator).or_default().push(to.operator);
            neighbours.entry(to.operator).or_default().push(from.operator);
        }
        let (mut reached, mut ahead) = (HashSet::new(), vec![region.members[0]]);
        while let Some(member) = ahead.pop() {
            reached.insert(member);
            ahead.extend(neighbours.remove(&member).unwrap_or_default());
        }
        let Some(&stray) = region.members.iter().find(|it| !reached.contains(it)) else {
            return Ok(());
        };
        let [first, stray] = [region.members[0], stray].map(|it| &self.operators[it].name);
        let help = format!("add the operators that link them{note}, or make two regions");
        let message = format!("no edges between members link `{first}` and `{stray}`; {help}");
        Err(Error::new(Code::Disconnected, message))
    }

    /// A launch would wait for what only that launch can lead to.
    pub(super) fn reentry(&self, wiring: &Wiring) -> Option<Error> {
        let region = &self.regions[wiring.reentered?];
        let fault = "a path leaves it and comes back, so a launch would wait for its own result";
        let help = "add the operators on that path to the region, or split the region there";
        let mut ingresses = wiring.ingresses(region).map(|it| &self.edges[it]);
        let behind = wiring.behind(self, region);
        let edge = self.describe(ingresses.find(|it| behind.contains(&it.from.operator))?);
        Some(
            Error::new(Code::Reentry, format!("{fault}, at {edge}; {help}")).within(region.title()),
        )
    }
}
