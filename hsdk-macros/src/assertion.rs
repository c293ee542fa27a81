//! Turns one rule about a type into code that fails to compile with exactly one clean error.
//!
//! A trait is generated for each place, so that its message can name the region and the operator.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use crate::diagnostics::Underline;
use crate::paths::PRIVATE;
use crate::rule::Rule;

/// The texts may use `{Self}`, `{A}` and `{B}` for the types of a `Fact`, and `{N}` for a count.
pub(crate) struct Assertion {
    rule: Rule,
    at: Underline,
    fault: Box<str>,
    label: Box<str>,
    help: Box<str>,
    cited: Option<Box<(&'static str, Underline)>>,
}

impl Assertion {
    /// The texts are what is wrong, a few words for the underline, and how to mend it.
    pub(crate) fn new(rule: Rule, at: impl Into<Underline>, texts: [&str; 3]) -> Self {
        let [fault, label, help] = texts.map(Box::from);
        Self { rule, at: at.into(), fault, label, help, cited: None }
    }

    /// Says what the fault is about, in front of it.
    pub(crate) fn about(self, subject: impl std::fmt::Display) -> Self {
        Self { fault: format!("{subject} {}", self.fault).into(), ..self }
    }

    /// Also shows the other side of a conflict, which rustc introduces by this type name.
    pub(crate) fn citing(self, name: &'static str, at: impl Into<Underline>) -> Self {
        Self { cited: Some(Box::new((name, at.into()))), ..self }
    }

    pub(crate) fn rule(&self) -> Rule {
        self.rule
    }

    /// For a fault that the macro has found by itself.
    pub(crate) fn fails(&self) -> TokenStream {
        self.passes(&failure())
    }

    /// Asserts that `fact` is about `Pass`.
    pub(crate) fn passes(&self, fact: &TokenStream) -> TokenStream {
        self.accepts(fact, &[quote!(#PRIVATE::Pass)])
    }

    /// Asserts that `fact` is about one of the `accepted` types.
    pub(crate) fn accepts(&self, fact: &TokenStream, accepted: &[TokenStream]) -> TokenStream {
        let check = self.on_types(fact, accepted, &quote!({}), &quote!());
        quote!(#check;)
    }

    /// Like [`Self::passes`], but an expression whose value is a `Proof`.
    pub(crate) fn proves(&self, fact: &TokenStream) -> TokenStream {
        let rest = quote! {
            -> Self::Proof { ::core::default::Default::default() }
            type Proof: ::core::default::Default;
        };
        // From a single impl, rustc would infer that a fact which it has silenced passes.
        self.on_types(
            fact,
            &[quote!(#PRIVATE::Pass), quote!(#PRIVATE::Decoy)],
            &rest,
            &quote!(type Proof = #PRIVATE::Proof;),
        )
    }

    /// Asserts that `fact` is about a `Count` of one of the `accepted` numbers.
    pub(crate) fn counts(&self, fact: &TokenStream, accepted: &[usize]) -> TokenStream {
        let name = self.trait_name();
        // Without its braces, `N` would be looked up among the user's types first.
        let definition = quote! {
            trait #name<const N: ::core::primitive::usize>: ::core::marker::Sized {
                fn check(_: &#PRIVATE::Fact<#PRIVATE::Count<{ N }, Self>>) {}
            }
        };
        let impls = accepted.iter().map(|count| quote!(impl<Site> #name<#count> for Site {}));
        let check = self.expand(&definition, impls, fact);
        quote!(#check;)
    }

    /// `rest` follows the signature of `check`, and `items` go into each impl.
    fn on_types(
        &self,
        fact: &TokenStream,
        accepted: &[TokenStream],
        rest: &TokenStream,
        items: &TokenStream,
    ) -> TokenStream {
        // rustc prints the trait's parameters, so it has them only if a text needs them.
        let names_types = [&self.fault, &self.label].iter().any(|text| text.contains("{A}"));
        let (outer, inner) =
            (names_types.then(|| quote!(<A, B>)), (!names_types).then(|| quote!(<A, B>)));
        let name = self.trait_name();
        let definition = quote! {
            trait #name #outer: ::core::marker::Sized {
                fn check #inner(_: &#PRIVATE::Fact<Self, A, B>) #rest
            }
        };
        let impls = accepted.iter();
        let impls = impls.map(|subject| quote!(impl #outer #name #outer for #subject { #items }));
        self.expand(&definition, impls, fact)
    }

    fn trait_name(&self) -> Ident {
        format_ident!("Hsdk{:04}", self.rule as u16, span = self.at.0)
    }

    /// Calling the trait's own method, on an argument that has the call's span, keeps rustc's notes
    /// away.
    fn expand(
        &self,
        definition: &TokenStream,
        impls: impl Iterator<Item = TokenStream>,
        fact: &TokenStream,
    ) -> TokenStream {
        let Self { rule, at: Underline(first, last), fault, label, help, cited } = self;
        let (message, name) = (rule.message(fault), self.trait_name());
        let cited = cited.as_deref().map(|&(name, at)| site(name, at));
        let (site_name, site) = (cited.iter().map(|it| &it.0), cited.iter().map(|it| &it.1));
        let head = quote_spanned!(*first=> &);
        let argument = quote_spanned!(*last=> #head(#fact #(.citing::<#site_name>())*));
        let call = quote_spanned!(*last=> #name::check(#argument));
        quote! {{
            #(#site)*
            #[diagnostic::on_unimplemented(message = #message, label = #label, note = #help)]
            #definition
            #(#[diagnostic::do_not_recommend] #impls)*
            #call
        }}
    }
}

/// A fact that breaks any rule.
pub(crate) fn failure() -> TokenStream {
    quote!(#PRIVATE::Fact::<#PRIVATE::Fail>::NEW)
}

/// The name and definition of a struct that lies at `at`. When it lacks a trait, rustc shows it.
pub(crate) fn site(name: &str, Underline(first, last): Underline) -> (Ident, TokenStream) {
    let (name, keywords) = (Ident::new(name, last), quote_spanned!(first=> pub struct));
    let definition = quote_spanned!(last=> #keywords #name {});
    (name, definition)
}
