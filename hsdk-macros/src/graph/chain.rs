//! The rules that make a plain `cuda_graph` region one chain, with one way in and one way out.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use syn::ext::IdentExt;

use super::model::{EdgeId, Layout, LayoutFault, Model, Region};
use crate::assertion::Assertion;
use crate::rule::Rule;

const OR_BRANCHING: &str = "or declare the region `cuda_graph(branching)`";

/// The first two edges with the same key.
fn clash<K: Eq + Hash>(edges: &[EdgeId], key: impl Fn(EdgeId) -> K) -> Option<[EdgeId; 2]> {
    let mut seen = HashMap::new();
    edges.iter().find_map(|&edge| Some([seen.insert(key(edge), edge)?, edge]))
}

pub(super) fn find_layout(model: &Model<'_>, region: &Region<'_>) -> Result<Layout, Assertion> {
    let members: HashSet<_> = region.members.iter().map(|&(member, _)| member).collect();
    let (from, to) = (|edge: EdgeId| model.edges[edge].from, |edge: EdgeId| model.edges[edge].to);
    let edges_where = |ends: (bool, bool)| -> Vec<_> {
        let inside = |edge| (members.contains(&from(edge)), members.contains(&to(edge)));
        (0..model.edges.len()).filter(|&edge| inside(edge) == ends).collect()
    };
    let [internal, ingresses, egresses] =
        [(true, true), (false, true), (true, false)].map(edges_where);
    let refuse_pair = |pair: Option<[EdgeId; 2]>, rule, [what, label, help]: [&str; 3]| match pair {
        Some(pair) => {
            let [first, second] = pair.map(|edge| model.edges[edge].syntax);
            let fault = format!("`{first}` and `{second}` {what}");
            let help = format!("{help}, {OR_BRANCHING}");
            let assertion = Assertion::new(rule, second.underline(), [&fault, label, &help]);
            Err(assertion.citing("TheOtherEdge", first.underline()))
        }
        None => Ok(()),
    };

    refuse_pair(
        clash(&internal, |edge| (from(edge), to(edge))),
        Rule::ParallelEdges,
        ["link the same two members", "a second link", "members form one chain; pass one tensor"],
    )?;
    refuse_pair(
        clash(&internal, from),
        Rule::Branch,
        [
            "branch between members",
            "a second way on",
            "members form one chain; branch outside the region",
        ],
    )?;
    refuse_pair(
        clash(&internal, to),
        Rule::Join,
        [
            "join between members",
            "a second way in",
            "members form one chain; join outside the region",
        ],
    )?;

    let chain = follow_chain(model, region, &internal)?;
    refuse_pair(
        ingresses.first_chunk().copied(),
        Rule::SeveralBoundaries,
        ["both enter it", "a second ingress", "a chain has one ingress; join the two before it"],
    )?;
    refuse_pair(
        egresses.first_chunk().copied(),
        Rule::SeveralBoundaries,
        [
            "both leave it",
            "a second egress",
            "a chain has one egress; branch at an operator after it",
        ],
    )?;

    let (ingress, egress) = (ingresses.first().copied(), egresses.first().copied());
    let (first, last) = (chain.members[0], chain.members[chain.members.len() - 1]);
    let misplaced = |edge: EdgeId, verb, end, member| {
        let edge = model.edges[edge].syntax;
        let what = format!("`{edge}` must {verb} at the {end} member, `{}`", model.name(member));
        let help = &format!(
            "a chain is met only at its ends; split the region at this edge, {OR_BRANCHING}"
        );
        Err(Assertion::new(
            Rule::MisplacedBoundary,
            edge.underline(),
            [&what, "in the middle of the chain", help],
        ))
    };
    match (ingress, egress) {
        (Some(edge), _) if to(edge) != first => misplaced(edge, "enter", "first", first),
        (_, Some(edge)) if from(edge) != last => misplaced(edge, "leave", "last", last),
        _ => Ok(Layout { ingresses, egresses, ..chain }),
    }
}

/// Orders members that have no cycle, branch or join among them.
fn follow_chain(
    model: &Model<'_>,
    region: &Region<'_>,
    internal: &[EdgeId],
) -> Result<Layout, Assertion> {
    let onward: HashMap<_, _> =
        internal.iter().map(|&edge| (model.edges[edge].from, edge)).collect();
    let fed: HashSet<_> = internal.iter().map(|&edge| model.edges[edge].to).collect();
    let mut heads = region.members.iter().filter(|(member, _)| !fed.contains(member));
    let &(first, token) = heads.next().expect("members without a cycle have a first");
    if let Some(&(_, stray)) = heads.next() {
        let texts = [
            &format!("no chain of members links `{}` and `{}`", token.unraw(), stray.unraw()),
            "begins a second chain",
            "make two regions, or add the operators that link them, with `cuda_graph(branching)` if those fork or join",
        ];
        return Err(Assertion::new(Rule::Disconnected, stray, texts).citing("TheFirstChain", token));
    }
    let next = |edge: &EdgeId| onward.get(&model.edges[*edge].to).copied();
    let internal: Vec<_> = std::iter::successors(onward.get(&first).copied(), next).collect();
    let members = std::iter::once(first).chain(internal.iter().map(|&edge| model.edges[edge].to));
    Ok(Layout { members: members.collect(), ingresses: Vec::new(), internal, egresses: Vec::new() })
}

pub(super) fn check_unshared(model: &Model<'_>, ingress: EdgeId) -> Result<(), LayoutFault> {
    let port = |edge: EdgeId| model.edges[edge].syntax.from.port.as_ref().map(IdentExt::unraw);
    let rival = model.siblings(ingress).find(|&edge| edge != ingress);
    let Some(rival) = rival.filter(|&edge| !model.operators[model.edges[edge].to].is_suspect)
    else {
        return Ok(());
    };
    // Two regions that are fed by one output are one mistake, told at the first of them.
    let is_reported = |region: &Region<'_>| {
        region.is_suspect && region.members.iter().any(|&(id, _)| id == model.edges[rival].to)
    };
    if model.regions.iter().any(is_reported) {
        return Ok(());
    }
    let unnamed = [ingress, rival].into_iter().find(|&edge| port(edge).is_none());
    let [ingress, rival] = [ingress, rival].map(|edge| model.edges[edge].syntax);
    let texts: [&str; 3] = [
        &format!("the output of its ingress `{ingress}` also feeds `{}`", rival.to),
        "a second consumer",
        &format!("a chain has its ingress to itself; put a `Duplicate` before it, {OR_BRANCHING}"),
    ];
    let assertion = Assertion::new(Rule::SharedIngress, rival.underline(), texts);
    Err(LayoutFault { assertion: assertion.citing("TheIngress", ingress.underline()), unnamed })
}
