//! The rules on process groups.

use std::collections::HashMap;

use syn::Ident;
use syn::ext::IdentExt;

use super::model::{Model, OperatorId, Region};
use crate::assertion::Assertion;
use crate::diagnostics::Diagnostics;
use crate::rule::Rule;

/// By operator, its group's name and its token in its partition.
type Homes<'a> = HashMap<OperatorId, [&'a Ident; 2]>;

pub(super) fn check(model: &mut Model<'_>, diagnostics: &mut Diagnostics) {
    if model.processes.is_empty() || model.partitions.iter().any(|it| it.is_suspect) {
        return;
    }
    let Some(groups) = groups_of_partitions(model, diagnostics) else { return };
    let mut homes = Homes::new();
    for partition in &model.partitions {
        let name = partition.name.unraw();
        let Some(&group) = groups.get(&name) else {
            let fault = format!("partition `{name}` is in no process group, although others are");
            return diagnostics.report(Rule::Misplaced, partition.name, fault, "add it to one");
        };
        homes.extend(partition.members.iter().map(|&(id, token)| (id, [group, token])));
    }
    if model.member_faults.is_empty() {
        let faults: Vec<_> =
            model.regions.iter().filter_map(|it| split_boundary(model, it, &homes)).collect();
        model.member_faults = faults;
    }
}

/// By a partition's name, that of its group. `None` after a fault.
fn groups_of_partitions<'a>(
    model: &Model<'a>,
    diagnostics: &mut Diagnostics,
) -> Option<HashMap<Ident, &'a Ident>> {
    let mut groups = HashMap::new();
    for (place, group) in model.processes.iter().enumerate() {
        let name = group.name.unraw();
        let mut refuse = |rule, token: &Ident, fault: String, help: &str| {
            diagnostics.report(rule, token, fault, help);
            None
        };
        if model.processes[..place].iter().any(|it| it.name.unraw() == name) {
            return refuse(
                Rule::BadName,
                &group.name,
                format!("there are two process groups named `{name}`"),
                "rename one of them",
            );
        }
        if group.members.is_empty() {
            return refuse(
                Rule::Malformed,
                &group.name,
                format!("process group `{name}` is empty"),
                "list its partitions, or remove it",
            );
        }
        for token in &group.members {
            let member = token.unraw();
            if model.partitions.iter().all(|it| it.name.unraw() != member) {
                let fault = format!("there is no partition named `{member}` in this graph");
                return refuse(
                    Rule::BadName,
                    token,
                    fault,
                    "a process group lists partitions: `partition NAME { a, b }`",
                );
            }
            if let Some(earlier) = groups.insert(member.clone(), &group.name) {
                let fault = format!(
                    "process group `{name}`: partition `{member}` is already in `{}`",
                    earlier.unraw()
                );
                return refuse(Rule::Misplaced, token, fault, "keep it in one group");
            }
        }
    }
    Some(groups)
}

/// The fault, and the members that it is about.
fn split_boundary(
    model: &Model<'_>,
    region: &Region<'_>,
    homes: &Homes<'_>,
) -> Option<(Assertion, Vec<OperatorId>)> {
    let layout = region.layout.as_ref()?;
    let &[home, member] = layout.members.iter().find_map(|it| homes.get(it))?;
    let feeders = layout.ingresses.iter().map(|&it| (model.edges[it].from, "feeds it"));
    let fed = layout.egresses.iter().map(|&it| (model.edges[it].to, "it feeds"));
    let mut neighbours = feeders.chain(fed).filter_map(|(id, how)| Some((*homes.get(&id)?, how)));
    let ([other, stray], how) = neighbours.find(|([other, _], _)| *other != home)?;
    let [home, other, name] = [home, other, stray].map(IdentExt::unraw);
    let texts = [
        &format!(
            "{} is in process group `{home}`, but `{name}`, which {how}, is in `{other}`",
            region.title()
        ),
        "apart from the region",
        "its slots are fixed in one process; put a `Duplicate` between them, in the region's group",
    ];
    Some((
        Assertion::new(Rule::SplitBoundary, stray, texts).citing("TheRegion", member),
        layout.members.clone(),
    ))
}
