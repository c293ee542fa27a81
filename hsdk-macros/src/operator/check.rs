//! The rules that an operator's attributes alone decide.

use std::collections::HashMap;

use syn::Ident;
use syn::ext::IdentExt;

use super::syntax::{InputOptions, Operator, OperatorOptions, OutputOptions, Trigger};
use crate::assertion::Assertion;
use crate::diagnostics::{Diagnostics, listing};
use crate::rule::Rule;

/// Reports each mistake, and takes out what could not be expanded.
pub(super) fn check(operator: &mut Operator, diagnostics: &mut Diagnostics) {
    drop_repeated_ports(operator, diagnostics);
    if operator.options.embedded {
        return drop_run_options(operator, diagnostics);
    }
    if !operator.is_garbled {
        check_trigger(operator, diagnostics);
        check_violation(operator, diagnostics);
        // A forgotten `#[input]` looks just like a forgotten trigger.
        operator.is_garbled = diagnostics.rules().any(|rule| rule == Rule::NoSourceTrigger);
    }
    if operator.options.capture_eligible {
        drop_unrecordable_options(operator, diagnostics);
    }
}

/// An embedded graph never runs, so nothing would read them.
fn drop_run_options(operator: &mut Operator, diagnostics: &mut Diagnostics) {
    let owner = operator.name();
    let mut given = std::mem::take(&mut operator.options.given);
    operator.options = OperatorOptions { embedded: true, ..Default::default() };
    for input in &mut operator.inputs {
        given.append(&mut input.options.given);
        input.options = InputOptions { optional: input.options.optional, ..Default::default() };
    }
    for output in &mut operator.outputs {
        given.append(&mut output.options.given);
        output.options = OutputOptions::default();
    }
    for option in given.iter().filter(|&option| option != "embedded" && option != "optional") {
        operator.is_garbled = true;
        diagnostics.report(
            Rule::Malformed,
            option.span(),
            format_args!("operator `{owner}` is an embedded graph, so `{option}` has no effect"),
            "give the option to an operator inside it",
        );
    }
}

fn check_violation(operator: &Operator, diagnostics: &mut Diagnostics) {
    if let (Some(word), None) = (&operator.options.on_violation, &operator.options.max_start_delay)
    {
        diagnostics.report(
            Rule::Malformed,
            word.span(),
            format_args!(
                "operator `{}` has `on_violation`, but nothing to violate",
                operator.name()
            ),
            "add `max_start_delay = DURATION`, or remove `on_violation`",
        );
    }
}

/// The runtime loans and emits the outputs of `record`, inside a region or not.
fn drop_unrecordable_options(operator: &mut Operator, diagnostics: &mut Diagnostics) {
    let owner = operator.name();
    for output in &mut operator.outputs {
        let (port, options) = (output.name.unraw(), &mut output.options);
        let refusals = [
            (Rule::PassThrough, options.pass_through.take(), "`pass_through` storage"),
            (Rule::PassThrough, options.foreign.take(), "`foreign` storage"),
            (Rule::Malformed, options.retry.take(), "`backpressure = retry`"),
        ];
        for (rule, at, option) in refusals {
            let Some(at) = at else { continue };
            diagnostics.report(
                rule,
                at,
                format_args!(
                    "operator `{owner}` is capture eligible, so its output `{port}` cannot have \
                    {option}"
                ),
                "the runtime loans and emits what `record` writes; remove the option, or implement \
                    `Compute`",
            );
        }
    }
}

fn drop_repeated_ports(operator: &mut Operator, diagnostics: &mut Diagnostics) {
    let (owner, mut seen) = (operator.name(), HashMap::new());
    let mut is_new = |name: &Ident| {
        let Some(first) = seen.insert(name.unraw(), name.span()) else { return true };
        let fault = format!("operator `{owner}` has two ports named `{}`", name.unraw());
        let texts =
            [&fault, "named again", "inputs and outputs share one struct; rename one of them"];
        diagnostics
            .conflict(&Assertion::new(Rule::Malformed, name, texts).citing("TheFirstPort", first));
        operator.is_garbled = true;
        false
    };
    operator.inputs.retain(|input| is_new(&input.name));
    operator.outputs.retain(|output| is_new(&output.name));
}

fn check_trigger(operator: &Operator, diagnostics: &mut Diagnostics) {
    let (name, options) = (operator.name(), &operator.options);
    match &options.trigger {
        Some((_, trigger)) if trigger.is_source() => {}
        trigger if operator.inputs.is_empty() => diagnostics.report(
            Rule::NoSourceTrigger,
            trigger.as_ref().map_or(operator.item.ident.span(), |(span, _)| *span),
            format_args!(
                "operator `{name}` has no inputs and no source trigger, so it would never run"
            ),
            "add an `#[input]`, or give `#[operator]` a `trigger`: `on_clock`, `on_readable`, \
                `on_notified`, `on_doorbell` or `on_spin`",
        ),
        Some((_, Trigger::Each(port))) if operator.input_index(port).is_none() => diagnostics
            .report(
                Rule::Malformed,
                port.span(),
                format_args!("operator `{name}` has no input `{port}`"),
                format_args!(
                    "name {}",
                    listing(operator.inputs.iter().map(|input| &input.name), "or")
                ),
            ),
        _ => {}
    }
    if let Some((span, _)) = &options.complete_after
        && (!operator.inputs.is_empty() || operator.outputs.is_empty())
    {
        diagnostics.report(
            Rule::MisplacedCompleteAfter,
            *span,
            format_args!("operator `{name}` has `complete_after`, but is not a source"),
            "a source has an output and no inputs; move `complete_after` there, or call \
                `cx.finish()`",
        );
    }
}
