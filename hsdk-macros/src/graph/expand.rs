//! Generates the block that builds a graph.

use std::collections::HashSet;

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;

use super::locals::{Side, builder, link, local, port, wiring};
use super::model::{EdgeId, Member, Model, Region};
use super::{captured_edge, edge_rules, operator_rules, option_rules, region_rules, syntax};
use crate::diagnostics::Diagnostics;
use crate::options::{optional, variant};
use crate::paths::{CORE, PRIVATE};
use crate::tokens::braced;

/// For a graph that cannot be checked: what was parsed is kept, so that nothing seems unused.
pub(super) fn lets_only(syntax: &syntax::Graph, diagnostics: &Diagnostics) -> TokenStream {
    let names = syntax.lets.iter().map(|binding| &binding.name);
    block(syntax, diagnostics, &quote!(#(let _ = &#names;)*))
}

/// The steps come in the rules' order of precedence.
pub(super) fn graph(
    syntax: &syntax::Graph,
    model: &Model<'_>,
    diagnostics: &Diagnostics,
) -> TokenStream {
    let operators = (0..model.operators.len()).map(|id| operator_rules::admit(model, id));
    let (faults, wiring) = (region_rules::faults(model), wiring());

    // Types flow down the edges, so a generic operator's parameters are known before they are used.
    let edges = model.order.iter().flat_map(|&operator| &model.operators[operator].incoming);
    let edges: Vec<_> = edges.copied().filter(|&edge| model.is_clear(edge)).collect();
    let mut asked = HashSet::new();
    let connections = edges.iter().map(|&edge| {
        let ports = edge_rules::ports(model, edge, &mut asked);
        let connection = connect(model, edge);
        quote!(#ports #connection)
    });
    let (groups, payloads) = (groups(model), captured_edge::payloads(model));

    // These wait until inference knows all that it will.
    let captured: HashSet<_> = captured_edge::all(model).collect();
    let links = edges.iter().map(|&edge| edge_rules::linked(model, edge, captured.contains(&edge)));
    let inputs = (0..model.operators.len()).map(|id| operator_rules::inputs_connected(model, id));
    let (members, captured) = (region_rules::members(model), captured_edge::rules(model));
    let options = option_rules::rules(model);
    let steps = quote! {
        use #PRIVATE::HasKind as _;
        let #wiring = #PRIVATE::Proof;
        #(#operators)* #faults #(#connections)* #groups #payloads
        // Unreachable code is type-checked, and costs nothing after that.
        if false {
            loop {}
            #(#links)* #(#inputs)* #members #captured #options
        }
    };
    block(syntax, diagnostics, &steps)
}

/// The calls for regions, partitions and the lifecycle.
fn groups(model: &Model<'_>) -> TokenStream {
    let builder = builder();
    let ids = |members: &[Member<'_>]| members.iter().map(|&(id, _)| id).collect::<Vec<_>>();
    let name_and_profile = |region: &Region<'_>| {
        let profile = region.syntax.profile.as_ref().map(variant);
        let profile = optional(profile.map(|profile| quote!(#CORE::Profile::#profile)));
        (region.syntax.name.unraw().to_string(), profile)
    };
    let regions = model.regions.iter().filter_map(|region| {
        let ((name, profile), members) =
            (name_and_profile(region), &region.layout.as_ref()?.members);
        let options = region.syntax.options.expand();
        Some(quote!(cuda_graph(#name, &[#(#members),*], #options, #profile)))
    });
    let constraints = model.constraints.iter().map(|region| {
        let ((name, profile), members) = (name_and_profile(region), ids(&region.members));
        let is_bounded = region.syntax.constraint("bounded_memory").is_some();
        let budget = optional(region.syntax.latency_budget.as_ref());
        quote!(constraint(#name, &[#(#members),*], #is_bounded, #budget, #profile))
    });
    let partitions = model.partitions.iter().map(|partition| {
        let (name, members) = (partition.name.unraw().to_string(), ids(&partition.members));
        quote!(partition(#name, &[#(#members),*]))
    });
    let processes = model.processes.iter().filter(|it| !it.members.is_empty()).map(|it| {
        let (name, members) =
            (it.name.unraw().to_string(), it.members.iter().map(|it| it.unraw().to_string()));
        quote!(process(#name, &[#(#members),*]))
    });
    let calls = (regions.chain(constraints).chain(partitions).chain(processes))
        .chain(model.auto_partition.map(|_| quote!(auto_partition_remaining())))
        .chain(model.restartable.iter().map(|(id, _)| quote!(restartable(#id))))
        .chain(model.background.iter().map(|(id, _)| quote!(background(#id))))
        .chain(model.dependencies.iter().map(|[(id, _), (on, _)]| quote!(depends_on(#id, #on))));
    quote!(#(#builder.#calls;)*)
}

fn connect(model: &Model<'_>, id: EdgeId) -> TokenStream {
    let (edge, builder, link, depth) = (&model.edges[id], builder(), link(id), local("depth", id));
    let [output, input] = [Side::Output, Side::Input].map(|side| port(id, side));
    let [from, to] = [edge.from, edge.to].map(|id| {
        if model.is_boundary(id) { quote!(#PRIVATE::Builder::SELF) } else { quote!(#id) }
    });
    let written = edge.syntax.queue_depth.as_ref().map(braced);
    let count = written.as_ref().map(|it| quote!(let #depth = #PRIVATE::Count::<#it>::NEW;));
    let queue_depth = optional(written.map(|_| quote!(#depth.get())));
    let when_full = edge.syntax.when_full.as_ref().map(variant);
    let when_full = optional(when_full.map(|policy| quote!(#CORE::WhenFull::#policy)));
    quote! {
        #count
        let #link = #input.unlocks(#PRIVATE::Ends::new(&#output, &#input)).link();
        #builder.edge([#from, #to], &#link, #queue_depth, #when_full);
    }
}

fn block(syntax: &syntax::Graph, diagnostics: &Diagnostics, steps: &TokenStream) -> TokenStream {
    let builder = builder();
    let lets = syntax.lets.iter().map(|syntax::Let { mutability, name, ty, value }| {
        let ty = ty.iter();
        quote!(let #mutability #name #(: #ty)* = #value;)
    });
    quote! {{
        #diagnostics
        #(#lets)*
        #[allow(unused_mut)]
        let mut #builder = #PRIVATE::Builder::empty();
        #[allow(unused, non_camel_case_types, non_upper_case_globals, unreachable_pub)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery)]
        { #steps };
        #builder.finish()
    }}
}
