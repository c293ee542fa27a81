//! Parses an operator's attributes.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream, Parser};
use syn::{Attribute, DeriveInput, Error, Ident, Meta, Result, Token, Type};

use super::syntax::{
    InputOptions, Operator, OperatorOptions, OutputOptions, Port, Select, Trigger,
};
use crate::diagnostics::{Diagnostics, Underline};
use crate::options::{argument, choice, constant, mistake, parse_options, unknown, value};
use crate::rule::Rule;
use crate::spelling::closest;
use crate::tokens::replace_self;

const PORTS: [&str; 2] = ["input", "output"];

/// Keeps whatever parses. If the item is no type, gives it back without its ports.
pub(super) fn operator(
    arguments: TokenStream,
    item: TokenStream,
    diagnostics: &mut Diagnostics,
) -> std::result::Result<Operator, TokenStream> {
    let Ok(mut item) = syn::parse2::<DeriveInput>(item.clone()) else {
        let (fault, help) =
            ("`#[operator]` belongs on a struct", "declare one, and implement `Compute`");
        diagnostics.report(Rule::Malformed, Span::call_site(), fault, help);
        return Err(without_ports.parse2(item.clone()).unwrap_or(item));
    };
    let ports: Vec<_> = item.attrs.extract_if(.., |attribute| is_port(attribute)).collect();
    let (options, inputs, outputs) = Default::default();
    let mut operator = Operator { item, options, inputs, outputs, is_garbled: false };

    let (subject, owner) = (format!("operator `{}`", operator.name()), operator.ty());
    let mut results =
        vec![(|input: ParseStream<'_>| operator.options.fill(input)).parse2(arguments)];
    results.extend(ports.into_iter().map(|attribute| match attribute.path().require_ident()? {
        name if name == "input" => parse_port(attribute, &owner, &mut operator.inputs),
        name if name == "output" => parse_port(attribute, &owner, &mut operator.outputs),
        name => Err(unknown("attribute", name, &PORTS)),
    }));
    let is_operator =
        |it: &mut Attribute| it.path().segments.last().is_some_and(|it| it.ident == "operator");
    results.extend(operator.item.attrs.extract_if(.., is_operator).map(|again| {
        let help = "put all of its options into one";
        Err(mistake(&again.path().segments[0].ident, "`#[operator]` is given twice", help))
    }));
    for error in results.into_iter().filter_map(Result::err) {
        diagnostics.malformed(&subject, error);
    }
    if let Some(lifetime) = operator.item.generics.lifetimes().next() {
        let help = "it moves to its partition's thread; own the data, or share it in an `Arc`";
        let fault = format_args!("{subject} cannot borrow");
        diagnostics.report(Rule::Malformed, Underline::of(lifetime), fault, help);
    }
    operator.is_garbled = diagnostics.rules().next().is_some();
    Ok(operator)
}

/// Also a misspelt one, if it goes on like a port.
fn is_port(attribute: &Attribute) -> bool {
    let Some(name) = attribute.path().get_ident().map(Ident::to_string) else { return false };
    let names_a_port = |input: ParseStream<'_>| {
        let is_named = input.peek(Ident) && input.peek2(Token![:]) && !input.peek2(Token![::]);
        input.parse::<TokenStream>().map(|_| is_named)
    };
    PORTS.contains(&name.as_str())
        || closest(&name, PORTS).is_some()
            && attribute.parse_args_with(names_a_port).unwrap_or(false)
}

fn without_ports(input: ParseStream<'_>) -> Result<TokenStream> {
    let others = input.call(Attribute::parse_outer)?.into_iter().filter(|it| !is_port(it));
    let rest: TokenStream = input.parse()?;
    Ok(quote!(#(#others)* #rest))
}

fn parse_port<O: Options>(
    mut attribute: Attribute,
    owner: &TokenStream,
    ports: &mut Vec<Port<O>>,
) -> Result<()> {
    let kind = attribute.path().to_token_stream();
    let nameless = |span| {
        Error::new(
            span,
            format!("a port has a name and a type\nhelp: write `#[{kind}(NAME: TYPE)]`"),
        )
    };
    let Meta::List(list) = &mut attribute.meta else {
        return Err(nameless(Underline::of(&kind).0));
    };
    list.tokens = replace_self(list.tokens.clone(), owner);
    list.parse_args_with(|input: ParseStream<'_>| {
        let docs = input.call(Attribute::parse_outer)?;
        if !input.peek2(Token![:]) || input.peek2(Token![::]) {
            return Err(nameless(input.span()));
        }
        let name = input.parse()?;
        input.parse::<Token![:]>()?;
        // syn joins a `macro_rules!` fragment to the `<..>` after it, also where that gives no type.
        let ty = syn::parse2(input.parse::<Type>()?.into_token_stream())?;
        let port = ports.push_mut(Port { docs, name, ty, options: O::default() });
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
        port.options.fill(input)
    })
}

/// A list of options, which keeps those that parse.
trait Options: Default {
    fn fill(&mut self, input: ParseStream<'_>) -> Result<()>;
}

impl Options for OperatorOptions {
    fn fill(&mut self, input: ParseStream<'_>) -> Result<()> {
        let known = [
            "capture_eligible",
            "embedded",
            "trigger",
            "complete_after",
            "max_start_delay",
            "on_violation",
        ];
        parse_options(input, &known, |name, input| {
            match name.to_string().as_str() {
                "capture_eligible" => self.capture_eligible = true,
                "embedded" => self.embedded = true,
                "trigger" => self.trigger = Some((name.span(), value(input)?)),
                "complete_after" => self.complete_after = Some((name.span(), value(input)?)),
                "max_start_delay" => self.max_start_delay = Some(value(input)?),
                _ => self.on_violation = Some(choice(input, name, &["report", "degrade", "fail"])?),
            }
            self.given.push(name.clone());
            Ok(())
        })
    }
}

impl Options for InputOptions {
    fn fill(&mut self, input: ParseStream<'_>) -> Result<()> {
        parse_options(input, &["queue_depth", "history", "optional", "select"], |name, input| {
            match name.to_string().as_str() {
                "queue_depth" => self.queue_depth = Some(constant(input, name)?),
                "history" => self.history = Some(constant(input, name)?),
                "optional" => self.optional = true,
                _ => {
                    let word = choice(input, name, &["latest", "latest_within", "all"])?;
                    let max_age =
                        (word == "latest_within").then(|| argument(input, &word)).transpose()?;
                    let select = if word == "all" { Select::All } else { Select::Latest(max_age) };
                    self.select = Some((word.span(), select));
                }
            }
            self.given.push(name.clone());
            Ok(())
        })
    }
}

impl Options for OutputOptions {
    fn fill(&mut self, input: ParseStream<'_>) -> Result<()> {
        let known = ["shape", "strides", "max_emits", "storage", "backpressure", "keep_contents"];
        parse_options(input, &known, |name, input| {
            let if_is = |word: &Ident, meant: &str| (word == meant).then(|| word.span());
            match name.to_string().as_str() {
                "shape" => self.shape = Some(value(input)?),
                "strides" => self.strides = Some(value(input)?),
                "max_emits" => self.max_emits = Some(constant(input, name)?),
                "keep_contents" => self.keep_contents = true,
                "storage" => {
                    let word = choice(input, name, &["pool", "pass_through", "foreign"])?;
                    (self.pass_through, self.foreign) =
                        (if_is(&word, "pass_through"), if_is(&word, "foreign"));
                }
                _ => self.retry = if_is(&choice(input, name, &["wait", "retry"])?, "retry"),
            }
            self.given.push(name.clone());
            Ok(())
        })
    }
}

impl Parse for Trigger {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let name: Ident = input.parse().map_err(|error| {
            Error::new(error.span(), "expected a trigger, such as `on_clock(PERIOD)`")
        })?;
        Ok(match name.to_string().as_str() {
            "on_any_input" => Self::AnyInput,
            "on_each" => Self::Each(argument(input, &name)?),
            "on_all" => Self::All,
            "on_aligned" => Self::Aligned(argument(input, &name)?),
            "on_readable" => Self::Readable(argument(input, &name)?),
            "on_notified" => Self::Notified(argument(input, &name)?),
            "on_doorbell" => Self::Doorbell(argument(input, &name)?),
            "on_clock" => Self::Clock(argument(input, &name)?),
            "on_spin" if input.peek(syn::token::Paren) => Self::Spin(Some(argument(input, &name)?)),
            "on_spin" => Self::Spin(None),
            _ => {
                let known = [
                    "on_any_input",
                    "on_each",
                    "on_all",
                    "on_aligned",
                    "on_clock",
                    "on_readable",
                    "on_notified",
                    "on_doorbell",
                    "on_spin",
                ];
                return Err(unknown("trigger", &name, &known));
            }
        })
    }
}
