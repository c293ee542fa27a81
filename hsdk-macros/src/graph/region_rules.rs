//! The rules on the types of a region's members.

use std::collections::HashSet;

use proc_macro2::TokenStream;
use quote::quote;
use syn::Ident;
use syn::ext::IdentExt;

use super::edge_rules::{look_up, sole_port};
use super::locals::{Side, kind, local, node};
use super::model::{LayoutFault, Member, Model, Region};
use crate::assertion::{Assertion, failure};
use crate::paths::PRIVATE;
use crate::rule::Rule;

/// Refuses the embedded members of chains, and then reports the faults that the macro has found.
pub(super) fn faults(model: &Model<'_>) -> TokenStream {
    let flat = local("flat", 0);
    let regions = model.regions.iter().filter(|it| it.layout.is_some() || it.fault.is_some());
    let regions = regions.map(|region| {
        let members = if region.is_branching() { &[] } else { &region.members[..] };
        let proofs = members.iter().map(|&member| is_flat(region, member));
        let nodes: Vec<_> = members.iter().map(|&(id, _)| node(id)).collect();
        let fault = region.fault.as_ref().map(|fault| layout_fault(model, fault, &flat));
        quote! {
            let #flat = #PRIVATE::Proof;
            #(let #flat = (#proofs).unlocks(#flat);)*
            #(let #nodes = #flat.unlocks(#nodes);)*
            #fault
        }
    });
    let members = model.member_faults.iter().map(|(fault, members)| {
        let kinds = members.iter().map(|&id| kind(id));
        fault.passes(&kinds.fold(failure(), |fact, kind| quote!(#kind.as_member(#fact))))
    });
    quote!(#(#regions)* #(#members)*)
}

fn is_flat(region: &Region<'_>, (id, token): Member<'_>) -> TokenStream {
    let texts = [
        "is an embedded graph",
        "`{A}` is `#[operator(embedded)]`",
        "declare the region `cuda_graph(branching)`, or wire the operators in this graph",
    ];
    let kind = kind(id);
    about_member(region, token, Rule::Embedded, texts).proves(&quote!(#kind.is_flat()))
}

fn layout_fault(model: &Model<'_>, fault: &LayoutFault, flat: &Ident) -> TokenStream {
    let failure = failure();
    let Some(edge) = fault.unnamed.map(|edge| &model.edges[edge]) else {
        return fault.assertion.passes(&quote!(#flat.unlocks(#failure)));
    };
    let (node, end) = (node(edge.from), &edge.syntax.from);
    let port = look_up(&quote!(#flat.unlocks(#node)), end, Side::Output);
    let ambiguous = sole_port(end, Side::Output, &port);
    let shared = fault.assertion.passes(&quote!(#port.is_no_port()));
    quote!(#ambiguous #shared)
}

pub(super) fn members(model: &Model<'_>) -> TokenStream {
    let members = model.layouts().flat_map(|(region, _)| {
        region.members.iter().map(move |&member| member_rules(model, region, member))
    });
    let (pools, paces) = (pool_rules(model), model.layouts().map(|it| pace_rules(model, it.0)));
    quote!(#(#pools)* #(#members)* #(#paces)*)
}

fn about_member(region: &Region<'_>, member: &Ident, rule: Rule, texts: [&str; 3]) -> Assertion {
    let subject = format_args!("{}: member `{}`", region.title(), member.unraw());
    Assertion::new(rule, member, texts).about(subject)
}

pub(super) fn member_trigger(region: &Region<'_>, member: &Ident) -> Assertion {
    let help = if region.is_branching() {
        "leave `trigger` out, or use `on_all`, `on_any_input` or `on_each`"
    } else {
        "leave `trigger` out, or use `on_any_input`, or `on_each` of the connected input"
    };
    let texts =
        ["has a trigger that the region cannot follow", "must run once for each sample", help];
    about_member(region, member, Rule::MemberTrigger, texts)
}

/// An operator that cannot be a member is the one mistake, whatever its options and edges are.
fn member_rules(model: &Model<'_>, region: &Region<'_>, (id, token): Member<'_>) -> TokenStream {
    let (node, about) = (node(id), |rule, texts| about_member(region, token, rule, texts));
    let eligible = [
        "is not capture eligible",
        "`{A}` needs `#[operator(capture_eligible)]`",
        "a member implements `Capture`, whose `record` runs only once; an operator that must run \
        at every activation belongs outside the region",
    ];
    let emits = [
        "has an output with `max_emits = {N}`",
        "must be 1",
        "each launch fills an output once; remove `max_emits` from the `#[output]`",
    ];
    let selector = [
        "has an input with a selector",
        "has `select`",
        "a member reads each sample once; select at an operator before the region",
    ];
    let start_delay = [
        "has a `max_start_delay`",
        "never starts by itself",
        "members are launched together; remove it, and time them with a `latency_budget` region",
    ];
    let embeds = region.is_branching().then(|| quote!(.or(#node.kind().composes())));
    let eligible =
        about(Rule::NotCaptureEligible, eligible).proves(&quote!(#node.kind().captures() #embeds));
    let conduct = quote!(#node.conduct());
    let rules = [
        about(Rule::MaxEmits, emits).counts(&quote!(#conduct.max_emits()), &[1]),
        about(Rule::Selector, selector).passes(&quote!(#conduct.selector())),
        about(Rule::StartDelay, start_delay).passes(&quote!(#conduct.start_delay())),
    ];
    let trigger = match (model.operators[id].incoming.is_empty(), region.is_branching()) {
        (true, _) => Some(quote!(#conduct.trigger())),
        (false, true) => Some(quote!(#conduct.follows_inputs())),
        // That depends on the input, and is judged with its edge.
        (false, false) => None,
    };
    let trigger = trigger.map(|fact| member_trigger(region, token).passes(&fact));
    quote!(let #node = (#eligible).unlocks(#node); #trigger #(#rules)*)
}

/// A launch waits for at most one trigger, beside its samples.
fn pace_rules(model: &Model<'_>, region: &Region<'_>) -> TokenStream {
    let mut sources =
        region.members.iter().filter(|(id, _)| model.operators[*id].incoming.is_empty());
    let Some(first) = sources.next().map(|&(id, _)| node(id)) else { return quote!() };
    let (so_far, mut rules) = (local("unpaced", 0), quote!());
    for &(id, token) in sources {
        let texts = [
            "has a trigger of its own, and so has another source among the members",
            "a second trigger",
            "one launch runs both; give one of them a plain `on_spin`",
        ];
        let node = node(id);
        let (own, rule) = (
            quote!(#node.conduct().unpaced()),
            about_member(region, token, Rule::MemberTrigger, texts),
        );
        rules.extend(rule.passes(&quote!(#so_far.or(#own))));
        rules.extend(quote!(let #so_far = #so_far.and(#own);));
    }
    if rules.is_empty() { rules } else { quote!(let #so_far = #first.conduct().unpaced(); #rules) }
}

/// An operator in several regions that need pools is judged once, at the first.
fn pool_rules(model: &Model<'_>) -> Vec<TokenStream> {
    let (mut judged, mut rules) = (HashSet::new(), Vec::new());
    for region in model.constraints.iter().filter(|region| !region.is_suspect) {
        let demand = match region.syntax.constraint("bounded_memory") {
            Some(_) => "`bounded_memory`",
            None if region.syntax.is_real_time() => "the `real_time` profile",
            None => continue,
        };
        let label = format!("not admitted by {demand}");
        let texts = [
            "has an output with `pass_through` or `foreign` storage",
            &label,
            "only a pool has a known size; use `storage = pool`, or take it out of the region",
        ];
        for &(id, token) in region.members.iter().filter(|(id, _)| judged.insert(*id)) {
            let (node, assertion) =
                (node(id), about_member(region, token, Rule::NotAdmitted, texts));
            rules.push(assertion.passes(&quote!(#node.conduct().pooled())));
        }
    }
    rules
}
