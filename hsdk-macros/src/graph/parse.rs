//! Parses the statements of a `graph!`.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, Result, Token, braced, bracketed};

use super::region_options::RegionOptions;
use super::syntax::{Edge, End, Graph, Let, Partition, Region};
use crate::diagnostics::Diagnostics;
use crate::options::{argument, choice, constant, mistake, parse_options, unknown, value};
use crate::spelling::closest;

const SUBJECT: &str = "`graph!`";

/// Keeps the statements that parse.
pub(super) fn graph(input: TokenStream, diagnostics: &mut Diagnostics) -> Graph {
    let mut graph = Graph::default();
    for statement in statements(input) {
        let end = statement[statement.len() - 1].span();
        let parser = |input: ParseStream<'_>| graph.parse_statement(input, diagnostics);
        if let Err(error) = parser.parse2(statement.into_iter().collect()) {
            // Past the last token, the error would underline the whole macro.
            let is_past_end = error.to_string().starts_with("unexpected end");
            diagnostics
                .malformed(SUBJECT, if is_past_end { Error::new(end, error) } else { error });
            graph.is_garbled = true;
        }
    }
    graph
}

/// Parts them before parsing, so that a mistake in one does not hide or cause one in the next.
fn statements(input: TokenStream) -> Vec<Vec<TokenTree>> {
    let is_semicolon =
        |token: &TokenTree| matches!(token, TokenTree::Punct(it) if it.as_char() == ';');
    let mut statements = Vec::new();
    let mut current = Vec::new();
    for token in input {
        let is_let = matches!(current.first(), Some(TokenTree::Ident(first)) if first == "let");
        let is_braced =
            matches!(&token, TokenTree::Group(it) if it.delimiter() == Delimiter::Brace);
        let is_end = (is_braced && !is_let) || is_semicolon(&token);
        current.push(token);
        if is_end {
            statements.push(std::mem::take(&mut current));
        }
    }
    statements.push(current);
    statements.retain(|statement| !statement.iter().all(is_semicolon));
    statements
}

impl Graph {
    fn parse_statement(
        &mut self,
        input: ParseStream<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result<()> {
        if input.peek(Token![let]) {
            self.lets.push(input.parse()?);
        } else if !input.peek(Ident) && !input.peek(Token![self]) {
            return Err(input.error("expected `let`, an edge such as `a -> b;`, or `region`"));
        } else if input.peek2(Ident) || input.peek2(Token![;]) {
            self.parse_declaration(input)?;
        } else {
            self.parse_chain(input, diagnostics)?;
        }
        Ok(())
    }

    /// Keywords are contextual, so that an operator may be called `region`.
    fn parse_declaration(&mut self, input: ParseStream<'_>) -> Result<()> {
        let first: Ident = input.parse()?;
        let second = input.cursor().ident().map(|(second, _)| second);
        if second.as_ref().is_some_and(|second| second == "depends_on") {
            input.parse::<Ident>()?;
            self.dependencies.extend(parse_names(input)?.map(|name| [first.clone(), name]));
            return Ok(());
        }
        match first.to_string().as_str() {
            "region" => self.regions.push(input.parse()?),
            "partition" => {
                let name = input.parse()?;
                self.partitions.push(Partition { name, members: parse_members(input)? });
            }
            "process" => {
                let name = input.parse()?;
                self.processes.push(Partition { name, members: parse_members(input)? });
            }
            "restartable" => self.restartable.extend(parse_names(input)?),
            "background" => self.background.extend(parse_names(input)?),
            "auto_partition_remaining" if self.auto_partition.is_some() => {
                return Err(mistake(&first, format_args!("`{first}` is given twice"), "keep one"));
            }
            "auto_partition_remaining" => {
                semicolon(input)?;
                self.auto_partition = Some(first);
            }
            _ => {
                let known = [
                    "let",
                    "region",
                    "partition",
                    "auto_partition_remaining",
                    "process",
                    "restartable",
                    "background",
                    "a depends_on b",
                    "a -> b",
                ];
                let verb = second.filter(|it| closest(&it.to_string(), ["depends_on"]).is_some());
                return Err(match verb {
                    Some(verb) => unknown("statement", &verb, &["depends_on"]),
                    None => unknown("statement", &first, &known),
                });
            }
        }
        Ok(())
    }

    fn parse_chain(&mut self, input: ParseStream<'_>, diagnostics: &mut Diagnostics) -> Result<()> {
        let mut from: End = input.parse()?;
        loop {
            let (queue_depth, when_full) = parse_arrow(input, diagnostics)?;
            let to: End = input.parse()?;
            self.edges.push(Edge { from, to: to.clone(), queue_depth, when_full });
            if !input.peek(Token![-]) {
                return semicolon(input);
            }
            if let Some(port) = &to.port {
                let fault = "a port can be named only at the ends of a chain";
                return Err(mistake(
                    port,
                    fault,
                    format_args!("end the chain here, and begin another at `{}`", to.operator),
                ));
            }
            from = to;
        }
    }
}

fn semicolon(input: ParseStream<'_>) -> Result<()> {
    let error = input.error("expected `;` to end the statement");
    input.parse::<Token![;]>().map(drop).map_err(|_| error)
}

/// `->` or `-[options]->`. Returns the queue depth and the `when_full` word.
///
/// A bad option is left out. The wiring is still known, so the other checks go on.
fn parse_arrow(
    input: ParseStream<'_>,
    diagnostics: &mut Diagnostics,
) -> Result<(Option<Expr>, Option<Ident>)> {
    let (mut queue_depth, mut when_full) = (None, None);
    if input.peek(Token![-]) && input.peek2(syn::token::Bracket) {
        input.parse::<Token![-]>()?;
        let options;
        bracketed!(options in input);
        let parsed = parse_options(&options, &["queue_depth", "when_full"], |name, input| {
            if name == "queue_depth" {
                queue_depth = Some(constant(input, name)?);
            } else {
                when_full = Some(choice(input, name, &["wait", "drop_oldest", "drop_newest"])?);
            }
            Ok(())
        });
        parsed.unwrap_or_else(|error| diagnostics.malformed(SUBJECT, error));
    }
    if !input.peek(Token![->]) {
        return Err(input.error("expected `->`, or `-[options]->`"));
    }
    input.parse::<Token![->]>()?;
    Ok((queue_depth, when_full))
}

impl Parse for Let {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        input.parse::<Token![let]>()?;
        let (mutability, name) = (input.parse()?, input.parse()?);
        let ty = input.parse::<Option<Token![:]>>()?.map(|_| input.parse()).transpose()?;
        let value = value(input)?;
        semicolon(input)?;
        Ok(Self { mutability, name, ty, value })
    }
}

impl Parse for End {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        if !input.peek(Ident) && !input.peek(Token![self]) {
            return Err(input.error("expected the name of an operator"));
        }
        let operator = Ident::parse_any(input)?;
        if input.peek(Token![::]) || input.peek(syn::token::Paren) {
            let help = "give the operator one first: `let NAME = ..;`";
            return Err(mistake(&operator, "an edge takes names, not expressions", help));
        }
        let port = input.parse::<Option<Token![.]>>()?.map(|_| input.parse()).transpose()?;
        if operator == "self" && port.is_none() {
            return Err(mistake(
                &operator,
                "an edge cannot end at `self`",
                "name a port: `self.PORT`",
            ));
        }
        Ok(Self { operator, port })
    }
}

/// What follows the word `region`.
impl Parse for Region {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let name = input.parse()?;
        if input.parse::<Option<Token![:]>>()?.is_none() {
            let help = "write `region NAME: cuda_graph { MEMBERS }`";
            return Err(mistake(&name, "a region has a name and a constraint", help));
        }
        let (mut constraints, mut latency_budget, mut profile) = (Vec::new(), None, None);
        let mut options = RegionOptions::default();
        let mut has_profile = input.peek2(Token![=]);
        while !has_profile {
            let word = parse_constraint(input, &constraints)?;
            if word == "latency_budget" {
                latency_budget = Some(argument(input, &word)?);
            } else if input.peek(syn::token::Paren) {
                options = RegionOptions::of(&name, input, &word)?;
            }
            constraints.push(word);
            has_profile = input.parse::<Option<Token![,]>>()?.is_some();
            if !has_profile && input.parse::<Option<Token![+]>>()?.is_none() {
                break;
            }
        }
        if has_profile {
            let option: Ident = input.parse()?;
            if option != "profile" {
                return Err(if input.peek(Token![=]) {
                    unknown("option", &option, &["profile"])
                } else {
                    mistake(&option, "expected `profile = ..`", "constraints are joined by `+`")
                });
            }
            profile = Some(choice(input, &option, &["standard", "real_time", "research"])?);
        }
        let members = parse_members(input)?;
        Ok(Self { name, constraints, options, latency_budget, profile, members })
    }
}

fn parse_constraint(input: ParseStream<'_>, earlier: &[Ident]) -> Result<Ident> {
    let (word, known) =
        (input.parse::<Ident>()?, ["cuda_graph", "bounded_memory", "latency_budget"]);
    if !known.iter().any(|known| word == known) {
        Err(unknown("constraint", &word, &known))
    } else if earlier.contains(&word) {
        Err(mistake(&word, format_args!("constraint `{word}` is given twice"), "keep one"))
    } else if word == "bounded_memory" && input.peek(syn::token::Paren) {
        Err(input.error(format!("`{word}` takes no options")))
    } else {
        Ok(word)
    }
}

/// `{ a, b }`.
fn parse_members(input: ParseStream<'_>) -> Result<Vec<Ident>> {
    let members;
    braced!(members in input);
    let members = members.parse_terminated(Ident::parse, Token![,]).map_err(|error| {
        Error::new(error.span(), format!("{error}\nhelp: list only names here: `{{ a, b }}`"))
    });
    Ok(members?.into_iter().collect())
}

/// `a, b;`.
fn parse_names(input: ParseStream<'_>) -> Result<impl Iterator<Item = Ident> + use<>> {
    let names = Punctuated::<Ident, Token![,]>::parse_separated_nonempty(input)?;
    semicolon(input)?;
    Ok(names.into_iter())
}
