//! The rules on how operators are wired and grouped, in their order of precedence.

use std::collections::{HashMap, HashSet, VecDeque};

use syn::ext::IdentExt;

use super::model::{EdgeId, Model, OperatorId, Region};
use super::{layout, lifecycle, overlap, placement, processes, syntax};
use crate::assertion::Assertion;
use crate::diagnostics::Diagnostics;
use crate::rule::Rule;

pub(super) fn check(model: &mut Model<'_>, diagnostics: &mut Diagnostics) {
    sort_and_find_cycles(model, diagnostics);
    find_second_producers(model, diagnostics);
    let has_sound_lifecycle = lifecycle::find_cycles(model, diagnostics);
    check_membership(model, diagnostics);
    check_kinds(model, diagnostics);
    layout::check(model);
    overlap::check(model, diagnostics);
    placement::check(model, diagnostics);
    processes::check(model, diagnostics);
    if has_sound_lifecycle {
        lifecycle::check_restarts(model, diagnostics);
    }
}

/// Orders the operators. Each cycle is reported, and its last written edge is then passed over.
fn sort_and_find_cycles(model: &mut Model<'_>, diagnostics: &mut Diagnostics) {
    let count = model.operators.len();
    let mut waiting: Vec<_> = model.operators.iter().map(|it| it.incoming.len()).collect();
    let mut passed = vec![false; model.edges.len()];
    let mut ready: VecDeque<_> = (0..count).filter(|&operator| waiting[operator] == 0).collect();

    while model.order.len() < count {
        let edges = if let Some(operator) = ready.pop_front() {
            model.order.push(operator);
            model.operators[operator].outgoing.clone()
        } else {
            let stuck = waiting.iter().position(|&edges| edges > 0).unwrap_or_default();
            vec![report_cycle(&cycle_above(stuck, model, &passed), model, diagnostics)]
        };
        for edge in edges {
            if !std::mem::replace(&mut passed[edge], true) {
                let consumer = model.edges[edge].to;
                waiting[consumer] -= 1;
                ready.extend((waiting[consumer] == 0).then_some(consumer));
            }
        }
    }
}

/// Walks up the edges that are not yet passed until it meets itself. Returns them in their direction.
fn cycle_above(start: OperatorId, model: &Model<'_>, passed: &[bool]) -> Vec<EdgeId> {
    let (mut path, mut visited, mut operator) = (Vec::new(), HashMap::new(), start);
    while !visited.contains_key(&operator) {
        visited.insert(operator, path.len());
        let edge = model.operators[operator].incoming.iter().find(|&&edge| !passed[edge]);
        let edge = *edge.expect("an operator that is not ready waits for an edge");
        path.push(edge);
        operator = model.edges[edge].from;
    }
    path.drain(visited[&operator]..).rev().collect()
}

/// Returns the edge that it blames.
fn report_cycle(cycle: &[EdgeId], model: &mut Model<'_>, diagnostics: &mut Diagnostics) -> EdgeId {
    let last = (0..cycle.len()).max_by_key(|&index| cycle[index]).unwrap_or_default();
    let tour = cycle.iter().cycle().skip(last).take(cycle.len() + 1);
    let tour: Vec<_> = tour.map(|&edge| model.edges[edge].to).collect();
    if !tour.iter().any(|&operator| model.operators[operator].is_suspect) {
        let names: Vec<_> = tour.iter().map(|&operator| model.name(operator).to_string()).collect();
        diagnostics.report(
            Rule::Cycle,
            model.edges[cycle[last]].syntax.underline(),
            format_args!("this edge closes the cycle `{}`", names.join(" -> ")),
            "remove it; an operator can keep state from one activation to the next in a `Buffer`",
        );
    }
    tour.into_iter().for_each(|operator| model.operators[operator].is_suspect = true);
    model.is_miswired = true;
    cycle[last]
}

fn find_second_producers(model: &mut Model<'_>, diagnostics: &mut Diagnostics) {
    let edges = &model.edges;
    let port = |edge: EdgeId| edges[edge].syntax.to.port.as_ref().map(IdentExt::unraw);
    for operator in model.operators.iter_mut().filter(|operator| !operator.is_suspect) {
        let (mut producers, mut reported) = (HashMap::new(), HashSet::new());
        for &edge in &operator.incoming {
            if let Some(first) = port(edge).and_then(|name| producers.insert(name, edge))
                && reported.insert(port(edge))
            {
                diagnostics.conflict(&two_producers(edges[first].syntax, edges[edge].syntax));
                operator.is_suspect = true;
            }
        }
        if let [first, second, ..] = operator.incoming[..]
            && let Some(&unnamed) = operator.incoming.iter().find(|&&edge| port(edge).is_none())
            && !operator.is_suspect
        {
            operator.contested_by = Some([first, second.max(unnamed)]);
            operator.is_suspect = true;
        }
        model.is_miswired |= operator.is_suspect;
    }
}

pub(super) fn two_producers(first: &syntax::Edge, second: &syntax::Edge) -> Assertion {
    let texts = [
        &format!(
            "`{}` has two producers for one input: `{}` and `{}`",
            second.to, first.from, second.from
        ),
        "the second producer",
        "an input has one producer; remove an edge, or give the operator a second input",
    ];
    Assertion::new(Rule::TwoProducers, second.underline(), texts)
        .citing("TheFirstProducer", first.underline())
}

fn check_membership(model: &mut Model<'_>, diagnostics: &mut Diagnostics) {
    let mut homes = HashMap::new();
    for index in 0..model.regions.len() {
        let region = &model.regions[index];
        let has_suspect = region.members.iter().any(|&(id, _)| model.operators[id].is_suspect);
        let mut suspects = Vec::new();
        if region.is_suspect || has_suspect {
            suspects.push(index);
        } else if region.members.is_empty() {
            report_empty(region, diagnostics);
            suspects.push(index);
        }
        for &(member, token) in &region.members {
            let (home, first) = *homes.entry(member).or_insert((index, token));
            if home == index {
                continue;
            }
            if suspects.is_empty() {
                let (name, other) = (token.unraw(), model.regions[home].syntax.name.unraw());
                let texts = [
                    &format!("{}: `{name}` is already a member of `{other}`", region.title()),
                    "in a second region",
                    "an operator is recorded once; keep it in one region, or merge the two",
                ];
                diagnostics.conflict(
                    &Assertion::new(Rule::TwoRegions, token, texts).citing("TheFirstRegion", first),
                );
            }
            suspects.extend([home, index]);
        }
        suspects.into_iter().for_each(|region| model.regions[region].is_suspect = true);
    }
}

fn report_empty(region: &Region<'_>, diagnostics: &mut Diagnostics) {
    let (at, fault) = (region.syntax.name.span(), format!("{} is empty", region.title()));
    diagnostics.report(Rule::EmptyRegion, at, fault, "list its members, or remove it");
}

/// The rules on what kind of region is declared, and where.
fn check_kinds(model: &mut Model<'_>, diagnostics: &mut Diagnostics) {
    for region in model.regions.iter_mut().filter(|region| !region.is_suspect) {
        let title = region.title();
        if model.boundary.is_some() && !region.is_branching() {
            diagnostics.report(
                Rule::Embedded,
                region.syntax.name.span(),
                format_args!("{title} is declared inside an embedded graph"),
                "declare it `cuda_graph(branching)`, or wire its members in the outermost graph",
            );
            region.is_suspect = true;
        } else if let Some(other) = region.syntax.constraints.iter().find(|&it| it != "cuda_graph")
        {
            diagnostics.report(
                Rule::MixedConstraints,
                other.span(),
                format_args!("{title}: `cuda_graph` cannot be joined with `{other}`"),
                format_args!("declare a second region for `{other}`; it may have the same members"),
            );
        }
    }
    for region in &model.constraints {
        if region.members.is_empty() && !region.is_suspect {
            report_empty(region, diagnostics);
        }
    }
}
