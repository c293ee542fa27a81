//! The rules that let a `branching` region be launched whole: it is connected, and no path comes back to it.

use std::collections::{HashMap, HashSet};

use syn::ext::IdentExt;

use super::model::{EdgeId, Layout, Model, OperatorId, Region};
use crate::assertion::Assertion;
use crate::rule::Rule;

pub(super) fn find_layout(model: &Model<'_>, region: &Region<'_>) -> Result<Layout, Assertion> {
    let members: HashSet<_> = region.members.iter().map(|&(member, _)| member).collect();
    let (first, token) = region.members[0];
    let (mut reached, mut ahead) = (HashSet::new(), vec![first]);
    while let Some(id) = ahead.pop() {
        if members.contains(&id) && reached.insert(id) {
            let operator = &model.operators[id];
            ahead.extend(operator.incoming.iter().map(|&edge| model.edges[edge].from));
            ahead.extend(operator.outgoing.iter().map(|&edge| model.edges[edge].to));
        }
    }
    if let Some(&(_, stray)) = region.members.iter().find(|(id, _)| !reached.contains(id)) {
        let texts = [
            &format!("no edges between members link `{}` and `{}`", token.unraw(), stray.unraw()),
            "apart from the others",
            "connect them, add the operators between them to the region, or make two regions",
        ];
        return Err(
            Assertion::new(Rule::Disconnected, stray, texts).citing("TheOtherMember", token)
        );
    }

    let order: Vec<_> = model.order.iter().copied().filter(|id| members.contains(id)).collect();
    let incoming = order.iter().flat_map(|&id| &model.operators[id].incoming).copied();
    let (internal, ingresses) = incoming.partition(|&it| members.contains(&model.edges[it].from));
    let outgoing = order.iter().flat_map(|&id| &model.operators[id].outgoing).copied();
    let egresses = outgoing.filter(|&it| !members.contains(&model.edges[it].to)).collect();
    Ok(Layout { members: order, ingresses, internal, egresses })
}

/// A path through another region goes on from any of that one's members, since they are launched together.
pub(super) fn check_reentry(model: &Model<'_>, layout: &Layout) -> Result<(), Assertion> {
    let others = model.layouts().map(|(_, it)| &it.members);
    let regions: HashMap<OperatorId, _> =
        others.flat_map(|all| all.iter().map(move |&id| (id, all))).collect();
    let mut reached = HashSet::new();
    for &egress in &layout.egresses {
        let mut ahead = vec![egress];
        while let Some(edge) = ahead.pop() {
            let consumer = &model.edges[edge].to;
            if layout.members.contains(consumer) {
                return Err(reentry(model, [egress, edge]));
            }
            let task = regions.get(consumer).map_or(std::slice::from_ref(consumer), |it| it);
            let new =
                task.iter().filter(|&&it| !model.operators[it].is_suspect && reached.insert(it));
            ahead.extend(new.flat_map(|&it| &model.operators[it].outgoing));
        }
    }
    Ok(())
}

fn reentry(model: &Model<'_>, edges: [EdgeId; 2]) -> Assertion {
    let [out, back] = edges.map(|edge| model.edges[edge].syntax);
    let texts = [
        &format!("a path leaves it by `{out}` and comes back by `{back}`"),
        "a launch would wait for its own result",
        "add the operators on that path to the region, or split the region there",
    ];
    Assertion::new(Rule::Reentry, back.underline(), texts).citing("TheWayOut", out.underline())
}
