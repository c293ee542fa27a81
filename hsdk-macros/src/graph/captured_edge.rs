//! The rules on an edge that a `cuda_graph` region captures.

use std::collections::{HashMap, HashSet};

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Ident;

use super::locals::{link, local, node};
use super::model::{EdgeId, Model, OperatorId, Region};
use super::region_rules::member_trigger;
use super::syntax;
use crate::assertion::{Assertion, failure};
use crate::diagnostics::Underline;
use crate::paths::{CORE, PRIVATE};
use crate::rule::Rule;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Ingress,
    /// From the output of an ingress to an operator outside.
    Sibling,
    Internal,
    Egress,
}

struct CapturedEdge<'a> {
    region: &'a Region<'a>,
    id: EdgeId,
    syntax: &'a syntax::Edge,
    role: Role,
    link: Ident,
    /// The edge of its region from which a bad type would have come: another from its output, or the first into its producer.
    previous: Option<(EdgeId, Role)>,
    /// Whether it is the first from its output, which is judged with it.
    is_first: bool,
}

/// Region by region, each after its previous one.
fn captured_edges<'a>(model: &'a Model<'a>) -> Vec<CapturedEdge<'a>> {
    // An edge from one region into another is judged once, as the stricter ingress.
    let mut taken: HashSet<_> = model.layouts().flat_map(|it| it.1.edges()).collect();
    let ingresses: HashSet<_> = model.layouts().flat_map(|it| &it.1.ingresses).collect();
    let (mut all, mut judged_outputs) = (Vec::new(), HashSet::new());
    for (region, layout) in model.layouts() {
        let siblings = layout.ingresses.iter().flat_map(|&it| model.siblings(it));
        let siblings: Vec<_> = siblings.filter(|&it| taken.insert(it)).collect();
        let egresses = layout.egresses.iter().filter(|it| !ingresses.contains(it));
        let edges = (layout.ingresses.iter().map(|&it| (it, Role::Ingress)))
            .chain(siblings.into_iter().map(|it| (it, Role::Sibling)))
            .chain(layout.internal.iter().map(|&it| (it, Role::Internal)))
            .chain(egresses.map(|&it| (it, Role::Egress)));
        let mut roles = HashMap::new();
        for (id, role) in edges.filter(|&(id, _)| model.is_clear(id)) {
            let feeders = model.operators[model.edges[id].from].incoming.iter().copied();
            let mut earlier = model.siblings(id).chain(feeders);
            let previous = earlier.find_map(|it| Some((it, *roles.get(&it)?)));
            let is_first = judged_outputs.insert(model.siblings(id).next());
            let syntax = model.edges[id].syntax;
            all.push(CapturedEdge { region, id, syntax, role, link: link(id), previous, is_first });
            roles.insert(id, role);
        }
    }
    all
}

/// The edges that have a region's fixed slots.
pub(super) fn all<'a>(model: &'a Model<'a>) -> impl Iterator<Item = EdgeId> {
    captured_edges(model).into_iter().map(|edge| edge.id)
}

/// Binds what each edge carries, before a broken rule can silence that.
///
/// These statements must be reachable, because the rule on sizes fails only when it is built. A bad
/// size usually runs down the whole chain, so it is reported only where it begins.
pub(super) fn payloads(model: &Model<'_>) -> TokenStream {
    let size = |edge: EdgeId| {
        let carried = local("carried", edge);
        quote!(#carried.size())
    };
    let rules = captured_edges(model).into_iter().map(|edge| {
        let (carried, link) = (local("carried", edge.id), &edge.link);
        let previous =
            edge.previous.map_or_else(|| quote!(#PRIVATE::Fact::<()>::NEW), |it| size(it.0));
        let rule = edge.size_rule(&previous, &size(edge.id));
        quote!(let #carried = #link.carried(); #rule)
    });
    quote!(#(#rules)*)
}

pub(super) fn rules(model: &Model<'_>) -> TokenStream {
    let members: HashSet<OperatorId> =
        model.layouts().flat_map(|(_, layout)| layout.members.iter().copied()).collect();
    let rules = captured_edges(model).into_iter().map(|edge| {
        let (link, ends) = (&edge.link, [model.edges[edge.id].from, model.edges[edge.id].to]);
        let nodes = ends.into_iter().filter(|end| members.contains(end)).map(node);
        let (tensor, consumer) = (edge.tensor_rules(), edge.consumer_rules());
        // A member's outputs are judged with the member, connected or not.
        let producer =
            (edge.is_first && !members.contains(&ends[0])).then(|| edge.producer_rules());
        let (depth, policy) = (edge.depth_rule(), edge.policy_rule());
        quote! {
            #(let #link = #nodes.unlocks(#link);)*
            #tensor #depth #producer #consumer #policy
        }
    });
    quote!(#(#rules)*)
}

impl CapturedEdge<'_> {
    fn title(&self) -> String {
        let role = match self.role {
            Role::Ingress => "ingress",
            Role::Sibling => "the edge beside its ingress",
            Role::Internal => "internal edge",
            Role::Egress => "egress",
        };
        format!("{}: {role} `{}`", self.region.title(), self.syntax)
    }

    fn about(&self, rule: Rule, at: Underline, texts: [&str; 3]) -> Assertion {
        Assertion::new(rule, at, texts).about(self.title())
    }

    fn tensor_rules(&self) -> TokenStream {
        let (link, about) =
            (&self.link, |rule, texts| self.about(rule, self.syntax.underline(), texts));
        let carried = match self.previous.map(|(edge, role)| (role, local("carried", edge))) {
            None => quote!(#link.carried()),
            Some((Role::Internal, previous)) => quote!(#link.carried_after(#previous)),
            Some((_, boundary)) => quote!(#link.carried_after(#boundary.unless_pinned())),
        };
        let tensor = [
            "carries `{A}`, which is not a `Tensor`",
            "not a tensor",
            "a graph replays GPU work on fixed memory; keep plain values outside the region",
        ];
        let tensor = about(Rule::NotATensor, tensor).proves(&quote!(#carried.is_tensor()));
        let scalar = (self.role == Role::Ingress
            && !matches!(self.previous, Some((_, Role::Ingress))))
        .then(|| {
            let texts =
                ["carries a scalar", "has the shape `()`", "give the tensor the shape `Shape1<1>`"];
            about(Rule::ScalarIngress, texts).passes(&quote!(#carried.has_axes()))
        });
        let strided = [
            "has the layout `{Self}`",
            "not `Contiguous`",
            "make the tensor contiguous outside the region",
        ];
        let strided = about(Rule::StridedEdge, strided)
            .accepts(&quote!(#carried.layout()), &[quote!(#CORE::Contiguous)]);
        let memory = if self.role == Role::Internal {
            let help = "tensors between members live in `Device` memory; put `Upload` first, or \
                `Download` last";
            about(Rule::InternalMemory, ["is in `{Self}` memory", "not on the device", help])
                .accepts(&quote!(#carried.memory()), &[quote!(#CORE::Device)])
        } else {
            let help = "a graph needs memory that stays in place: use `Device` or `Pinned`";
            about(Rule::BoundaryMemory, ["is in `{Self}` memory", "may move", help]).accepts(
                &quote!(#carried.memory()),
                &[quote!(#CORE::Device), quote!(#CORE::Pinned)],
            )
        };
        quote!(let #link = (#tensor).unlocks(#link); #scalar #strided #memory)
    }

    fn producer_rules(&self) -> TokenStream {
        let (link, about) =
            (&self.link, |rule, texts| self.about(rule, self.syntax.from.underline(), texts));
        let emits = [
            "comes from an output with `max_emits = {N}`",
            "must be 1",
            "a captured edge has one fixed slot; remove `max_emits`, or put a `Duplicate` before \
            the region",
        ];
        let pooled = [
            "comes from an output with `pass_through` or `foreign` storage",
            "has no slot of its own",
            "a graph reads one fixed address; put a `Duplicate` before the region",
        ];
        let emits = about(Rule::MaxEmits, emits).counts(&quote!(#link.supply().max_emits()), &[1]);
        let pooled = about(Rule::PassThrough, pooled).passes(&quote!(#link.supply().pooled()));
        quote!(#emits #pooled)
    }

    fn consumer_rules(&self) -> TokenStream {
        let (link, at) = (&self.link, self.syntax.to.underline());
        let help = match self.role {
            Role::Egress => {
                "each launch overwrites the one fixed slot; put a `Duplicate` after the region"
            }
            Role::Sibling => {
                "each frame overwrites the one fixed slot; put a `Duplicate` on this edge"
            }
            _ => "each launch overwrites the one fixed slot; keep earlier frames in a `Buffer`",
        };
        let history = self.about(
            Rule::History,
            at,
            ["feeds an input with `history = {N}`", "must be 0", help],
        );
        let history = history.counts(&quote!(#link.intake().history()), &[0]);
        // A member's selectors are judged with the member, because they need no edge to be wrong.
        let selector = |place| {
            let help =
                format!("a selector holds on to the one fixed slot; put a `Duplicate` {place}");
            self.about(
                Rule::Selector,
                at,
                ["feeds an input with a selector", "has `select`", &help],
            )
            .passes(&quote!(#link.intake().selector()))
        };
        let activation = match self.role {
            Role::Egress => selector("after the region"),
            Role::Sibling => selector("on this edge"),
            _ if self.region.is_branching() => quote!(),
            _ => member_trigger(self.region, &self.syntax.to.operator)
                .passes(&quote!(#link.intake().trigger())),
        };
        quote!(#history #activation)
    }

    fn policy_rule(&self) -> Option<TokenStream> {
        let policy = self.syntax.when_full.as_ref().filter(|&policy| policy != "wait")?;
        let texts = [
            &format!("has `when_full = {policy}`"),
            "one slot leaves nothing to drop",
            "remove it, or put a `Duplicate` outside the region and drop on its other edge",
        ];
        let (link, failure) = (&self.link, failure());
        let assertion = self.about(Rule::DroppingEdge, policy.into(), texts);
        Some(assertion.passes(&quote!(#link.unlocks(#failure))))
    }

    /// A depth of zero has a rule of its own.
    fn depth_rule(&self) -> TokenStream {
        let (link, count) = (&self.link, local("depth", self.id));
        let assert = |at, fault, place, fact| {
            let help =
                format!("a captured edge has one fixed slot; remove `queue_depth` from {place}");
            self.about(Rule::QueueDepth, at, [fault, "must be 1", &help]).counts(&fact, &[0, 1])
        };
        let on_port = assert(
            self.syntax.to.underline(),
            "feeds an input with a queue depth of {N}",
            "the `#[input]`",
            quote!(#link.intake().port_depth()),
        );
        let on_edge = self.syntax.queue_depth.as_ref().map(|depth| {
            let fact = quote!(#link.intake().edge_depth(&#count));
            assert(Underline::of(depth), "has a queue depth of {N}", "the edge", fact)
        });
        quote!(#on_port #on_edge)
    }

    fn size_rule(&self, previous: &TokenStream, this: &TokenStream) -> TokenStream {
        let Underline(first, last) = self.syntax.underline();
        let fault = "has a zero extent, or a byte size that overflows; correct its `Fixed` extents";
        let message = Rule::BadTensorSize.message(format!("{} {fault}", self.title()));
        let panic = quote_spanned!(first=> ::core::panic);
        let panic = quote_spanned!(last=> #panic!(#message));
        let call = quote_spanned!(first=> check_size);
        let call = quote_spanned!(last=> #call(#previous, #this));
        quote! {{
            fn check_size<Previous, This>(_: Previous, _: This)
            where
                Previous: #PRIVATE::SizeFact,
                This: #PRIVATE::SizeFact,
            {
                const { if Previous::IS_VALID && !This::IS_VALID { #panic } }
            }
            #call;
        }}
    }
}
