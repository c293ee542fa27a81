//! An operator's attributes, as they were written.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Attribute, DeriveInput, Expr, GenericParam, Ident, Type};

use crate::tokens::find_use;

pub(super) struct Operator {
    /// Without its port attributes.
    pub(super) item: DeriveInput,
    pub(super) options: OperatorOptions,
    pub(super) inputs: Vec<Port<InputOptions>>,
    pub(super) outputs: Vec<Port<OutputOptions>>,
    /// Whether a fault leaves in doubt what ports or options were meant.
    pub(super) is_garbled: bool,
}

#[derive(Default)]
pub(super) struct OperatorOptions {
    /// The name of each option that was given.
    pub(super) given: Vec<Ident>,
    pub(super) capture_eligible: bool,
    pub(super) embedded: bool,
    pub(super) trigger: Option<(Span, Trigger)>,
    pub(super) complete_after: Option<(Span, Expr)>,
    pub(super) max_start_delay: Option<Expr>,
    pub(super) on_violation: Option<Ident>,
}

pub(super) enum Trigger {
    AnyInput,
    Each(Ident),
    All,
    Aligned(Expr),
    Clock(Expr),
    Readable(Expr),
    Notified(Expr),
    Doorbell(Expr),
    Spin(Option<Expr>),
}

impl Trigger {
    /// Whether it fires without a sample.
    pub(super) fn is_source(&self) -> bool {
        !matches!(self, Self::AnyInput | Self::Each(_) | Self::All | Self::Aligned(_))
    }
}

pub(super) struct Port<Options> {
    pub(super) docs: Vec<Attribute>,
    pub(super) name: Ident,
    pub(super) ty: Type,
    pub(super) options: Options,
}

#[derive(Default)]
pub(super) struct InputOptions {
    pub(super) given: Vec<Ident>,
    pub(super) queue_depth: Option<Expr>,
    pub(super) history: Option<Expr>,
    pub(super) optional: bool,
    pub(super) select: Option<(Span, Select)>,
}

pub(super) enum Select {
    /// With the argument of `latest_within`.
    Latest(Option<Box<Expr>>),
    All,
}

#[derive(Default)]
pub(super) struct OutputOptions {
    pub(super) given: Vec<Ident>,
    pub(super) shape: Option<Expr>,
    pub(super) strides: Option<Expr>,
    pub(super) max_emits: Option<Expr>,
    pub(super) pass_through: Option<Span>,
    pub(super) foreign: Option<Span>,
    pub(super) retry: Option<Span>,
    pub(super) keep_contents: bool,
}

impl Operator {
    pub(super) fn name(&self) -> Ident {
        self.item.ident.unraw()
    }

    /// The operator's own type, with its parameters. It is also valid in an expression.
    pub(super) fn ty(&self) -> TokenStream {
        let (name, (_, arguments, _)) = (&self.item.ident, self.item.generics.split_for_impl());
        let arguments = arguments.as_turbofish();
        quote!(#name #arguments)
    }

    pub(super) fn is_generic(&self) -> bool {
        !self.item.generics.params.is_empty()
    }

    /// Whether the tokens name one of the operator's parameters.
    pub(super) fn varies(&self, tokens: impl ToTokens) -> bool {
        let mut names = self.item.generics.params.iter().filter_map(|parameter| match parameter {
            GenericParam::Type(parameter) => Some(&parameter.ident),
            GenericParam::Const(parameter) => Some(&parameter.ident),
            GenericParam::Lifetime(_) => None,
        });
        names.any(|name| find_use(tokens.to_token_stream(), &name.unraw().to_string()).is_some())
    }

    /// The trait that it must implement.
    pub(super) fn behaviour(&self) -> Behaviour {
        match self.options {
            OperatorOptions { embedded: true, .. } => Behaviour::Compose,
            OperatorOptions { capture_eligible: true, .. } => Behaviour::Capture,
            _ => Behaviour::Compute,
        }
    }

    pub(super) fn trigger(&self) -> Option<&Trigger> {
        self.options.trigger.as_ref().map(|(_, trigger)| trigger)
    }

    pub(super) fn input_index(&self, name: &Ident) -> Option<usize> {
        self.inputs.iter().position(|input| input.name.unraw() == name.unraw())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Behaviour {
    Compute,
    Capture,
    Compose,
}

impl Behaviour {
    pub(super) const ALL: [Self; 3] = [Self::Compute, Self::Capture, Self::Compose];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Compute => "Compute",
            Self::Capture => "Capture",
            Self::Compose => "Compose",
        }
    }

    /// How an operator that implements it is declared.
    pub(super) fn attribute(self) -> &'static str {
        match self {
            Self::Compute => "#[operator]",
            Self::Capture => "#[operator(capture_eligible)]",
            Self::Compose => "#[operator(embedded)]",
        }
    }
}
