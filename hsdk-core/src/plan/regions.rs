//! Checks that a region's options fit each other and its boundaries.

use std::collections::HashSet;

use index_vec::IndexVec;

use super::operators::Policy;
use crate::base::{Backend, Code, Error, Profile, limits};
use crate::graph::{Edge, Graph, NamedOperator, Region, RegionId, Wiring};
use crate::operator::OperatorId;
use crate::tensor::MemoryKind;

pub(super) fn check(
    graph: &Graph,
    wiring: &Wiring,
    policies: &IndexVec<OperatorId, Policy>,
    backend: Backend,
    errors: &mut Vec<Error>,
) {
    let restartable = graph.operators.iter().find(|operator| operator.restartable);
    let mut blamed_pairs = HashSet::new();
    for (id, region) in graph.regions.iter_enumerated() {
        let sharer =
            sharer(graph, wiring, id).filter(|&it| blamed_pairs.insert((id.min(it), id.max(it))));
        let unequal = sharer.map(|it| &graph.regions[it]).map(|sharer| {
            format!(
                "it has `slots = {}`, and shares its ingress with region `{}`, which has {}; give \
                both the same, or put a `Duplicate` between them",
                region.options.slots, sharer.name, sharer.options.slots
            )
        });
        let profile = policies[region.members[0]].profile;
        let misfit = unequal.or_else(|| misfit(graph, wiring, region, profile, restartable));
        let is_lacking = region.options.resident && !backend.features().resident_regions;
        let lack = is_lacking.then(|| backend.lacks("`resident` regions; remove that option"));
        let error = lack
            .or_else(|| excess(region))
            .or_else(|| Some(Error::new(Code::RegionOptions, misfit?)));
        errors.extend(error.map(|it| it.within(region.title())));
    }
}

/// A region with another number of slots that feeds this one, or is the first that one of its ingresses' outputs feeds.
fn sharer(graph: &Graph, wiring: &Wiring, own: RegionId) -> Option<RegionId> {
    wiring.ingresses(&graph.regions[own]).find_map(|edge| {
        let from = graph.edges[edge].from;
        let consumers = wiring
            .edges_out_of(from)
            .iter()
            .filter_map(|&it| wiring.region_of[graph.edges[it].to.operator]);
        let other = wiring.region_of[from.operator].or_else(|| consumers.min())?;
        let [one, another] = [own, other].map(|it| &graph.regions[it]);
        (one.options.slots != another.options.slots && excess(another).is_none()).then_some(other)
    })
}

fn excess(Region { options, .. }: &Region) -> Option<Error> {
    let counts = [
        ("slots", options.slots, limits::REGION_SLOTS),
        ("repeat", options.repeat, limits::REGION_NODES),
        ("limit", options.limit.unwrap_or(1), u32::MAX as usize),
    ];
    counts.into_iter().find_map(|(option, count, limit)| match count {
        0 => Some(Error::new(Code::RegionOptions, format!("`{option}` must be at least 1"))),
        _ if count > limit => Some(Error::new(
            Code::LimitExceeded,
            format!("`{option}` is {count}, more than {limit}"),
        )),
        _ => None,
    })
}

fn misfit(
    graph: &Graph,
    wiring: &Wiring,
    region: &Region,
    profile: Profile,
    restartable: Option<&NamedOperator>,
) -> Option<String> {
    let slots = region.options.slots;
    if region.options.only_if.is_some() && slots > 1 {
        return Some("the flag of `only_if` stands for one frame at a time; remove `slots`".into());
    }
    if !region.options.resident {
        return None;
    }
    let is_unpinned = |edge: &&Edge| {
        let output = &graph.operators[edge.from.operator].declaration.outputs[edge.from.port];
        output.payload.tensor.is_some_and(|ty| ty.memory != MemoryKind::Pinned)
    };
    let (fault, cure) = if slots > 1 {
        ("has one set of slots".to_owned(), "remove `slots`")
    } else if region.options.decides() {
        ("is a conditional node already".to_owned(), "remove `until` and `only_if`")
    } else if region.options.shapes.is_some() {
        ("is one graph, for one shape".to_owned(), "remove `shapes`")
    } else if profile == Profile::Research {
        ("cannot be stepped through by the `research` profile".to_owned(), "choose another")
    } else if let Some(operator) = restartable {
        (
            format!("cannot wait on the GPU while `{}` restarts", operator.name),
            "remove `restartable`",
        )
    } else {
        let boundaries = wiring.ingresses(region).chain(wiring.egresses(region));
        let output =
            graph.output_path(boundaries.map(|it| &graph.edges[it]).find(is_unpinned)?.from);
        (
            format!("needs pinned boundaries, and `{output}` is on the device"),
            "begin the region with an `Upload`, and end it with a `Download`",
        )
    };
    Some(format!("a `resident` region {fault}; {cure}"))
}
