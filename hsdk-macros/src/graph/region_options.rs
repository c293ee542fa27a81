//! The options in `cuda_graph(..)`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, Result};

use crate::options::{argument, parse_options, value};
use crate::paths::PRIVATE;

/// Each option's name, and its value if it takes one.
#[derive(Default)]
pub(super) struct RegionOptions(Vec<(Ident, Option<Expr>)>);

impl Parse for RegionOptions {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut options = Vec::new();
        parse_options(
            input,
            &[
                "branching",
                "fuse",
                "slots",
                "repeat",
                "until",
                "limit",
                "only_if",
                "resident",
                "shapes",
            ],
            |name, input| {
                let takes_value = name != "resident" && name != "branching";
                options.push((name.clone(), takes_value.then(|| value(input)).transpose()?));
                Ok(())
            },
        )?;
        Ok(Self(options))
    }
}

impl RegionOptions {
    /// Parses the parentheses after the word `cuda_graph`. Each mistake names the region.
    pub(super) fn of(region: &Ident, input: ParseStream<'_>, word: &Ident) -> Result<Self> {
        argument(input, word).map_err(|errors| {
            let name =
                |it: Error| Error::new(it.span(), format!("region `{}`: {it}", region.unraw()));
            let mut errors = errors.into_iter().map(name);
            let mut all = errors.next().expect("an error has a message");
            all.extend(errors);
            all
        })
    }

    /// The token that names the option, if it is given.
    pub(super) fn word(&self, option: &str) -> Option<&Ident> {
        self.0.iter().map(|(name, _)| name).find(|&name| name == option)
    }

    pub(super) fn value(&self, option: &str) -> Option<&Expr> {
        self.0.iter().find(|(name, _)| name == option)?.1.as_ref()
    }

    /// Their value, for the builder.
    pub(super) fn expand(&self) -> TokenStream {
        let options = quote!(#PRIVATE::RegionOptions);
        let fields = self.0.iter().map(|(name, value)| match value {
            None => quote!(#name: true),
            Some(value) if name == "fuse" => quote!(#name: #value),
            Some(value) if name == "until" || name == "only_if" => {
                quote!(#name: #options::flag(&#value))
            }
            Some(value) if name == "shapes" => quote!(#name: #options::shapes(#value)),
            Some(value) if name == "limit" => {
                quote!(#name: ::core::option::Option::Some(#options::count(#value)))
            }
            Some(value) => quote!(#name: #options::count(#value)),
        });
        let rest = quote!(::core::default::Default::default());
        quote!(#options { #(#fields,)* ..#rest })
    }
}
