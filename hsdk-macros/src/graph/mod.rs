//! `graph!`: parse, resolve names, check the topology, and expand with the checks on types.

mod branching;
mod captured_edge;
mod chain;
mod edge_rules;
mod expand;
mod layout;
mod lifecycle;
mod locals;
mod model;
mod operator_rules;
mod option_rules;
mod overlap;
mod parse;
mod placement;
mod processes;
mod region_options;
mod region_rules;
mod resolve;
mod setting;
mod syntax;
#[cfg(test)]
mod tests;
mod topology;

use proc_macro2::TokenStream;
use syn::ext::IdentExt;

use crate::diagnostics::Diagnostics;
use crate::nesting;
use crate::rule::{MAX_OPERATORS, Rule};

pub(crate) fn expand(input: TokenStream) -> TokenStream {
    let mut diagnostics = Diagnostics::default();
    if !nesting::admit(&input, &mut diagnostics) {
        return expand::lets_only(&syntax::Graph::default(), &diagnostics);
    }
    let syntax = parse::graph(input, &mut diagnostics);
    if syntax.is_garbled {
        return expand::lets_only(&syntax, &diagnostics);
    }
    if let Some(syntax::Let { name, .. }) = syntax.lets.get(MAX_OPERATORS) {
        diagnostics.report(
            Rule::LimitExceeded,
            name,
            format_args!(
                "`{}` is one operator more than the limit of {MAX_OPERATORS}",
                name.unraw()
            ),
            "merge operators, or split the graph",
        );
        return expand::lets_only(&syntax, &diagnostics);
    }
    let mut model = resolve::graph(&syntax, &mut diagnostics);
    topology::check(&mut model, &mut diagnostics);
    expand::graph(&syntax, &model, &diagnostics)
}
