//! Generates the `Settings` impl, in which the attributes' expressions are evaluated.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, ExprLit, Ident, Lit};

use super::ports::impl_generics;
use super::syntax::{Operator, OutputOptions, Port, Select, Trigger};
use crate::assertion::Assertion;
use crate::diagnostics::Underline;
use crate::paths::{CORE, PRIVATE};
use crate::rule::Rule;
use crate::tokens::{braced, find_use};

pub(super) fn expand(operator: &Operator) -> TokenStream {
    let shape = per_axis(operator, &quote!(declared_shape), |options| options.shape.as_ref());
    let strides = per_axis(operator, &quote!(declared_strides), |options| options.strides.as_ref());
    let trigger = trigger(operator);
    let complete_after = operator.options.complete_after.as_ref().map(|(_, it)| complete_after(it));
    let start_delay = operator.options.max_start_delay.as_ref().map(max_start_delay);
    let max_age = max_age(operator);

    let (owner, generics) = (operator.ty(), impl_generics(operator));
    let (parameters, _, where_clause) = generics.split_for_impl();
    quote! {
        impl #parameters #PRIVATE::Settings for #owner #where_clause {
            #shape
            #strides
            #trigger
            #complete_after
            #start_delay
            #max_age
        }
    }
}

fn receiver(expressions: impl ToTokens) -> Ident {
    let span = find_use(expressions.into_token_stream(), "self");
    Ident::new("self", span.unwrap_or_else(Span::call_site))
}

/// `declared_shape` or `declared_strides`, unless no output has that option.
fn per_axis(
    operator: &Operator,
    method: &TokenStream,
    option: impl Fn(&OutputOptions) -> Option<&Expr>,
) -> Option<TokenStream> {
    let outputs = operator.outputs.iter().enumerate();
    let outputs = outputs.filter_map(|(index, port)| Some((index, port, option(&port.options)?)));
    let (expressions, arms): (Vec<_>, Vec<_>) = outputs
        .map(|(index, output, expression)| {
            let inputs = operator.inputs.iter().enumerate().filter_map(|(index, input)| {
                let mut name = input.name.clone();
                name.set_span(find_use(expression.to_token_stream(), &name.unraw().to_string())?);
                let tensor = tensor(operator, input, (&name).into());
                Some(quote! {
                    #[allow(unused_variables)]
                    let #name = #tensor.typed(__inputs[#index]);
                })
            });
            let tensor = tensor(operator, output, Underline::of(expression));
            let arm = quote! {
                #index => {
                    #(#inputs)*
                    ::core::option::Option::Some(#tensor.erased(#expression))
                }
            };
            (expression, arm)
        })
        .unzip();

    let this = receiver(quote!(#(#expressions)*));
    (!arms.is_empty()).then(|| {
        quote! {
            fn #method(
                &#this,
                __output: ::core::primitive::usize,
                __inputs: #PRIVATE::InputExtents<'_>,
            ) -> #CORE::Result<::core::option::Option<#PRIVATE::Extents>> {
                ::core::result::Result::Ok(match __output {
                    #(#arms)*
                    _ => ::core::option::Option::None,
                })
            }
        }
    })
}

/// What converts the port's extents to and from an array.
fn tensor<Options>(operator: &Operator, port: &Port<Options>, at: Underline) -> TokenStream {
    let (name, ty) = (port.name.unraw(), &port.ty);
    let texts = [
        &format!("port `{name}` of operator `{}` is not a `Tensor`", operator.name()),
        "only a tensor has extents",
        "leave plain values out of `shape` and `strides`",
    ];
    let typed = quote!(#PRIVATE::Typed::<#ty>::NEW);
    let proof = Assertion::new(Rule::Malformed, at, texts).proves(&quote!(#typed.has_extents()));
    quote!((#proof).unlocks(#typed))
}

fn trigger(operator: &Operator) -> TokenStream {
    let mut spin_condition = None;
    let value = match operator.trigger() {
        None if operator.options.capture_eligible && operator.inputs.len() > 1 => quote!(All),
        None | Some(Trigger::AnyInput) => quote!(AnyInput),
        Some(Trigger::All) => quote!(All),
        Some(Trigger::Each(port)) => {
            let index = operator.input_index(port).unwrap_or_default();
            quote!(Each(#index))
        }
        Some(Trigger::Clock(period)) => quote!(Clock(#period)),
        Some(Trigger::Aligned(window)) => quote!(Aligned(#window)),
        Some(Trigger::Readable(fd)) => quote!(readable(&(#fd))?),
        Some(Trigger::Notified(notifier)) => {
            let this = receiver(notifier);
            quote!(notified(#this, &(#notifier)))
        }
        Some(Trigger::Doorbell(doorbell)) => {
            let this = receiver(doorbell);
            quote!(doorbell(#this, &(#doorbell)))
        }
        Some(Trigger::Spin(condition)) => {
            spin_condition = condition.as_ref().map(|condition| {
                let (this, body) = (receiver(condition), braced(condition));
                quote!(fn declared_spin_condition(&#this) -> ::core::primitive::bool #body)
            });
            quote!(Spin)
        }
    };
    let this = receiver(&value);
    quote! {
        fn declared_trigger(&#this) -> #CORE::Result<#PRIVATE::Trigger> {
            ::core::result::Result::Ok(#PRIVATE::Trigger::#value)
        }
        #spin_condition
    }
}

fn max_start_delay(delay: &Expr) -> TokenStream {
    let this = receiver(delay);
    quote! {
        fn declared_max_start_delay(&#this) -> ::core::option::Option<::core::time::Duration> {
            ::core::option::Option::Some(#delay)
        }
    }
}

fn max_age(operator: &Operator) -> Option<TokenStream> {
    let inputs = operator.inputs.iter().enumerate();
    let (indices, ages): (Vec<_>, Vec<_>) = inputs
        .filter_map(|(index, input)| match &input.options.select {
            Some((_, Select::Latest(Some(age)))) => Some((index, age)),
            _ => None,
        })
        .unzip();
    let this = receiver(quote!(#(#ages)*));
    (!ages.is_empty()).then(|| {
        quote! {
            fn declared_max_age(
                &#this,
                __input: ::core::primitive::usize,
            ) -> ::core::option::Option<::core::time::Duration> {
                match __input {
                    #(#indices => ::core::option::Option::Some(#ages),)*
                    _ => ::core::option::Option::None,
                }
            }
        }
    })
}

fn complete_after(count: &Expr) -> TokenStream {
    let this = receiver(count);
    let hidden = PRIVATE.at(count.span());
    // A bare literal would be taken for an `i32`, which a long run outgrows.
    let count = match count {
        Expr::Lit(ExprLit { lit: Lit::Int(_), .. }) => quote!(#count as ::core::primitive::u64),
        _ => quote!(#count),
    };
    let call = quote_spanned!(count.span()=> #hidden::activation_count(#count));
    quote! {
        fn declared_complete_after(&#this) -> #CORE::Result<::core::option::Option<::core::primitive::u64>> {
            #call
        }
    }
}
