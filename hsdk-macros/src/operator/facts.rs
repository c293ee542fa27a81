//! An operator's options as types, for the rules that `graph!` asserts.
//!
//! An option that a region would refuse is a site, so that the error there can point back to it.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Expr, Ident};

use super::syntax::{Operator, Trigger};
use crate::assertion::site;
use crate::paths::PRIVATE;
use crate::tokens::{braced, lone_name};

pub(super) struct Facts<'a> {
    operator: &'a Operator,
    /// The definition of each site, by its name.
    sites: BTreeMap<String, TokenStream>,
}

impl<'a> Facts<'a> {
    pub(super) fn of(operator: &'a Operator) -> Self {
        Self { operator, sites: BTreeMap::new() }
    }

    pub(super) fn intake(&mut self, index: usize) -> TokenStream {
        let input = &self.operator.inputs[index];
        let (port, options) = (Some(&input.name), &input.options);
        let depth = self.site(port, &options.given, "queue_depth");
        let depth = self.count(options.queue_depth.as_ref().zip(depth), 1);
        let history = self.site(port, &options.given, "history");
        let history = self.count(options.history.as_ref().zip(history), 0);
        let selector = verdict(self.selector(index));
        let trigger = verdict(self.unsuitable_trigger(Some(index)));
        quote!(#PRIVATE::Intake<#depth, #history, #selector, #trigger>)
    }

    pub(super) fn supply(&mut self, index: usize) -> TokenStream {
        let emits = self.emits(index);
        let (emits, pooled) = (self.count(emits, 1), verdict(self.unpooled(index)));
        quote!(#PRIVATE::Supply<#emits, #pooled>)
    }

    pub(super) fn conduct(&mut self) -> TokenStream {
        let operator = self.operator;
        let (inputs, outputs) = (0..operator.inputs.len(), 0..operator.outputs.len());
        let trigger = verdict(self.unsuitable_trigger(None));
        let selectors = verdict(inputs.into_iter().find_map(|index| self.selector(index)));
        let start_delay = verdict(self.site(None, &operator.options.given, "max_start_delay"));
        let pooled = verdict(outputs.clone().find_map(|index| self.unpooled(index)));

        let mut emits: Vec<_> = outputs.filter_map(|index| self.emits(index)).collect();
        let emits = if emits.len() > 1 {
            let counts = emits.iter().map(|&(count, _)| count).filter(|it| !operator.varies(it));
            quote!(#PRIVATE::Count<{ #PRIVATE::several_emits(&[#(#counts),*]) }>)
        } else {
            self.count(emits.pop(), 1)
        };
        let is_own = |it: &&Trigger| it.is_source() || matches!(it, Trigger::Aligned(_));
        let own = operator.trigger().filter(is_own);
        let follows =
            verdict(own.and_then(|_| self.site(None, &operator.options.given, "trigger")));
        let is_paced = own.is_some_and(|it| it.is_source() && !matches!(it, Trigger::Spin(None)));
        let unpaced = verdict(is_paced.then(|| quote!(#PRIVATE::Fail)));
        quote!(#PRIVATE::Conduct<#trigger, #follows, #unpaced, #selectors, #start_delay, #emits, #pooled>)
    }

    /// The module that the facts so far refer to.
    pub(super) fn into_sites(self) -> TokenStream {
        let sites = self.sites.into_values();
        quote!(mod __declared { #(#sites)* })
    }

    /// The path of the option's site, if it is `given`.
    fn site(&mut self, port: Option<&Ident>, given: &[Ident], option: &str) -> Option<TokenStream> {
        let token = given.iter().find(|&name| name == option)?;
        let name = port.map_or(option.into(), |port| format!("{}_{option}", port.unraw()));
        let (path, definition) = site(&name, token.into());
        self.sites.insert(name, definition);
        Some(quote!(__declared::#path))
    }

    /// Arithmetic on a parameter cannot go into a type, so that is left to `compile`.
    fn count(&self, option: Option<(&Expr, TokenStream)>, default: usize) -> TokenStream {
        match option.filter(|(it, _)| lone_name(it).is_some() || !self.operator.varies(it)) {
            Some((number, site)) => {
                let number = braced(number);
                quote!(#PRIVATE::Count<#number, #site>)
            }
            None => quote!(#PRIVATE::Count<#default>),
        }
    }

    fn selector(&mut self, index: usize) -> Option<TokenStream> {
        let input = &self.operator.inputs[index];
        self.site(Some(&input.name), &input.options.given, "select")
    }

    fn emits(&mut self, index: usize) -> Option<(&'a Expr, TokenStream)> {
        let output = &self.operator.outputs[index];
        let site = self.site(Some(&output.name), &output.options.given, "max_emits");
        output.options.max_emits.as_ref().zip(site)
    }

    fn unpooled(&mut self, index: usize) -> Option<TokenStream> {
        let output = &self.operator.outputs[index];
        output.options.pass_through.or(output.options.foreign)?;
        self.site(Some(&output.name), &output.options.given, "storage")
    }

    /// For a member of a region, of which only this input is connected.
    fn unsuitable_trigger(&mut self, connected: Option<usize>) -> Option<TokenStream> {
        let operator = self.operator;
        let suits = match operator.trigger()? {
            _ if operator.inputs.is_empty() => true,
            Trigger::AnyInput => true,
            // A required input that is left open is reported as that.
            Trigger::Each(port) => operator.input_index(port).is_none_or(|index| {
                connected == Some(index) || !operator.inputs[index].options.optional
            }),
            trigger => trigger.is_source() && connected.is_none(),
        };
        if suits { None } else { self.site(None, &operator.options.given, "trigger") }
    }
}

fn verdict(culprit: Option<TokenStream>) -> TokenStream {
    culprit.unwrap_or_else(|| quote!(#PRIVATE::Pass))
}
