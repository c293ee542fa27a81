//! What is settled about each operator, and which profile and latency budget it is under.

use std::collections::HashSet;

use index_vec::{IndexVec, index_vec};

use super::ids::TaskId;
use super::outputs::OutputPlan;
use crate::base::{Code, Error, Profile};
use crate::graph::{ConstraintId, Graph, PartitionId, Wiring};
use crate::operator::{Declaration, OperatorId, PlaceId};

#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub(crate) struct OperatorPlan {
    pub(crate) name: String,
    pub(crate) declaration: Declaration,
    pub(crate) capture_eligible: bool,
    pub(crate) may_share_handles: bool,
    pub(crate) restartable: bool,
    pub(crate) background: bool,
    pub(crate) depends_on: Vec<OperatorId>,
    pub(crate) partition: PartitionId,
    pub(crate) place: PlaceId,
    /// Its position in the order in which producers come first.
    pub(super) rank: usize,
    /// Its own, or its region's.
    pub(crate) task: TaskId,
    pub(crate) policy: Policy,
    pub(crate) outputs: Vec<OutputPlan>,
}

#[derive(Clone, Copy)]
pub(crate) struct Policy {
    pub(crate) profile: Profile,
    /// Its region with a latency budget.
    pub(crate) budget: Option<ConstraintId>,
}

/// A `cuda_graph` region is launched whole, so what binds one member binds them all.
pub(super) fn policies(
    graph: &Graph,
    wiring: &Wiring,
    default: Profile,
    errors: &mut Vec<Error>,
) -> IndexVec<OperatorId, Policy> {
    let regions = graph.regions.iter().map(|it| (&it.name, &it.members, it.profile));
    let constraints = graph.constraints.iter().map(|it| (&it.name, &it.members, it.profile));
    let profiles = regions.chain(constraints).filter_map(|(name, ids, it)| Some((name, ids, it?)));
    let profiles = assign(graph, wiring, "profile", profiles, errors);

    let budgets = graph.constraints.iter_enumerated().filter(|(_, it)| it.latency_budget.is_some());
    let budgets = budgets.map(|(index, it)| (&it.name, &it.members, index));
    let budgets = assign(graph, wiring, "latency budget", budgets, errors);

    let policy =
        |(profile, budget): (Option<_>, _)| Policy { profile: profile.unwrap_or(default), budget };
    profiles.into_iter().zip(budgets).map(policy).collect()
}

/// Gives each operator the value of its region. Two regions that disagree are an error.
fn assign<'a, V: Copy + PartialEq>(
    graph: &Graph,
    wiring: &Wiring,
    what: &str,
    regions: impl Iterator<Item = (&'a String, &'a Vec<OperatorId>, V)>,
    errors: &mut Vec<Error>,
) -> IndexVec<OperatorId, Option<V>> {
    let mut assigned: IndexVec<OperatorId, _> = index_vec![None; graph.operators.len()];
    for (name, members, value) in regions {
        let mut regions = HashSet::new();
        let bound = members.iter().flat_map(|member| match wiring.region_of[*member] {
            Some(region) if regions.insert(region) => &graph.regions[region].members[..],
            Some(_) => &[],
            None => std::slice::from_ref(member),
        });
        let mut clashes = bound.filter_map(|&member| {
            let (other, earlier) = *assigned[member].get_or_insert((name, value));
            (earlier != value).then(|| (&graph.operators[member].name, other))
        });
        if let Some((member, other)) = clashes.next() {
            let message =
                format!("`{member}` gets a {what} from both `{other}` and `{name}`; keep one");
            errors.push(Error::new(Code::Malformed, message));
        }
    }
    assigned.into_iter().map(|entry| entry.map(|(_, value)| value)).collect()
}
