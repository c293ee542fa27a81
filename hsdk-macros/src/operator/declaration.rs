//! Generates the body of `Declared::declaration`: an operator's ports and options as values.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, Ident};

use super::syntax::{Operator, Select, Trigger};
use crate::options::variant;
use crate::paths::PRIVATE;

pub(super) fn expand(operator: &Operator) -> TokenStream {
    let common = |name: &Ident, ty: &syn::Type| {
        let (name, hidden) = (name.unraw().to_string(), PRIVATE.at(ty.span()));
        quote_spanned!(ty.span()=> name: #name, payload: #hidden::Probe::<#ty>::NEW.payload())
    };
    let inputs = operator.inputs.iter().map(|port| {
        let (common, options) = (common(&port.name, &port.ty), &port.options);
        let (depth, optional) = (number(options.queue_depth.as_ref(), 1), options.optional);
        let history = number(options.history.as_ref(), 0);
        let select = match options.select {
            None => quote!(Oldest),
            Some((_, Select::Latest(_))) => quote!(Latest),
            Some((_, Select::All)) => quote!(All),
        };
        quote!(#PRIVATE::InputDeclaration {
            #common,
            queue_depth: #depth,
            history: #history,
            optional: #optional,
            select: #PRIVATE::Select::#select,
        })
    });
    let outputs = operator.outputs.iter().map(|port| {
        let (common, options) = (common(&port.name, &port.ty), &port.options);
        let max_emits = number(options.max_emits.as_ref(), 1);
        let (retry, keep_contents) = (options.retry.is_some(), options.keep_contents);
        let storage = match (options.pass_through, options.foreign) {
            (Some(_), _) => quote!(PassThrough),
            (_, Some(_)) => quote!(Foreign),
            _ => quote!(Pool),
        };
        quote!(#PRIVATE::OutputDeclaration {
            #common,
            max_emits: #max_emits,
            storage: #PRIVATE::OutputStorage::#storage,
            retry: #retry,
            keep_contents: #keep_contents,
        })
    });

    let on_violation = operator.options.on_violation.as_ref();
    let on_violation = on_violation.map_or(Ident::new("Report", Span::call_site()), variant);
    let firing = match operator.trigger() {
        None | Some(Trigger::AnyInput) => quote!(PerSample),
        Some(Trigger::Each(port)) => {
            let index = operator.input_index(port).unwrap_or_default();
            quote!(Each(#index))
        }
        Some(Trigger::All) => quote!(All),
        Some(Trigger::Aligned(_)) => quote!(Aligned),
        Some(Trigger::Spin(None)) => quote!(Spin),
        Some(_) => quote!(Paced),
    };
    let has_start_delay = operator.options.max_start_delay.is_some();
    quote! {
        #PRIVATE::Declaration {
            inputs: ::std::vec![#(#inputs),*],
            outputs: ::std::vec![#(#outputs),*],
            on_violation: #PRIVATE::Violation::#on_violation,
            firing: #PRIVATE::Firing::#firing,
            has_start_delay: #has_start_delay,
        }
    }
}

fn number(option: Option<&Expr>, default: usize) -> TokenStream {
    option.map_or(quote!(#default), |number| quote!(#number))
}
