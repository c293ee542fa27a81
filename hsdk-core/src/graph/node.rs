//! What `graph!` may wire, and the handles through which it asks about their types.

use super::compose::Compose;
use super::facts::{Known, token};
use super::model::Graph;
use super::nesting;
use super::ports::{Checklist, Sole, SoleInput, SoleOutput};
use crate::operator::Declared;
use crate::operator::Hosted;
use crate::operator::Operator;

/// An operator or an embedded graph.
#[diagnostic::on_unimplemented(
    message = "[HSDK0110] `{Self}` is not an operator",
    label = "not an operator",
    note = "put `#[operator]` on the struct, and implement `Compute`, `Capture` or `Compose`"
)]
pub trait Wirable: Declared + Send {
    fn into_body(self) -> Body;
}

#[diagnostic::do_not_recommend]
impl<O: Operator> Wirable for O {
    fn into_body(self) -> Body {
        Body::Operator(self.into_hosted())
    }
}

pub enum Body {
    Operator(Hosted),
    Graph(Graph),
}

impl Body {
    pub fn compose(embedded: impl Compose) -> Self {
        Self::Graph(match nesting::excess() {
            None => embedded.compose(),
            excess => Graph { excess, ..Graph::empty() },
        })
    }
}

/// An embedded graph's ports as its body sees them, which is the other way round. Generated.
pub trait Embeds: Declared {
    /// A struct with an `OutputPort` field for each input.
    type Entries;
    /// A struct with an `InputPort` field for each output.
    type Exits;
    /// A list with an `Open` for each output.
    type OpenExits;
}

token! {
    /// An operator's type, after the operator has moved into the graph.
    Node<O>
}

impl<O: Declared> Node<O> {
    /// A node is the proof of every rule that it has passed through.
    pub fn unlocks<T>(&self, subject: T) -> T {
        subject
    }

    pub fn sole_input<S: Sole>(&self) -> S::Input<O::SoleIntake>
    where
        O: SoleInput<S>,
    {
        Default::default()
    }

    pub fn sole_output<S: Sole>(&self) -> S::Output<O::SoleSupply>
    where
        O: SoleOutput<S>,
    {
        Default::default()
    }

    /// Ports are named as fields, so that rustc suggests the right spelling.
    pub fn input<Port: Default>(&self, _field: fn(&O::Inputs) -> &Port) -> Port {
        Port::default()
    }

    pub fn output<Port: Default>(&self, _field: fn(&O::Outputs) -> &Port) -> Port {
        Port::default()
    }

    pub fn checklist(&self) -> Checklist<O::OpenInputs> {
        Checklist::NEW
    }

    pub fn conduct(&self) -> Known<O::Conduct> {
        Known::NEW
    }
}

token! {
    /// The `self` of an embedded graph's body.
    Inside<O>
}

impl<O: Embeds> Inside<O> {
    pub fn input<Port: Default>(&self, _field: fn(&O::Exits) -> &Port) -> Port {
        Port::default()
    }

    pub fn output<Port: Default>(&self, _field: fn(&O::Entries) -> &Port) -> Port {
        Port::default()
    }

    pub fn checklist(&self) -> Checklist<O::OpenExits> {
        Checklist::NEW
    }
}
