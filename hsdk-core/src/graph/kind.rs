//! What kind of thing a type is. Its traits tell, and an `impl Stage` can show those too.

use super::builder::Builder;
use super::compose::Compose;
use super::facts::{Fact, Fail, Pass, answers, falls_back, token, unproven};
use super::node::{Embeds, Inside, Node, Wirable};
use super::ports::{NoSolePort, SoleInput, SoleOutput};
use crate::operator::Declared;
use crate::operator::{Capture, Compute};

token! {
    /// Answers for a type that has the trait in question.
    Kind<O>
}
falls_back!(Kind<O> => Lacking<O>);

token! {
    /// Answers for any other.
    Lacking<O>
}

/// As a method, this passes on the silence around a value that does not compile.
pub trait HasKind: Sized {
    fn __kind(&self) -> Kind<Self> {
        Kind::NEW
    }
}

impl<O> HasKind for O {}

token! {
    /// An operator's `Sound`, or `()` for any other type.
    Verdict<V>
}

impl<V> Verdict<V> {
    pub fn unlocks<T>(&self, subject: T) -> T {
        subject
    }
}

impl<O: Declared> Node<O> {
    pub fn kind(&self) -> Kind<O> {
        Kind::NEW
    }
}

impl<O: Declared> Kind<O> {
    /// Silences `graph!` about an operator whose declaration is at fault.
    pub fn verdict(&self) -> Verdict<O::Verdict> {
        Verdict::NEW
    }
}

impl<O: Wirable> Kind<O> {
    answers!(is_operator => Pass, O;);

    pub fn add_to(self, builder: &mut Builder, name: &str, operator: O) -> Node<O> {
        builder.operator(name, operator)
    }
}

impl<O: Embeds> Kind<O> {
    answers! {
        is_embedded => Pass, O;
        is_flat => Fail, O;
    }

    pub fn enter(self, builder: &mut Builder) -> Inside<O> {
        builder.inside()
    }
}

impl<O: Compute> Kind<O> {
    answers! {
        computes => Pass, O;
        lacks_compute => Fail;
    }
}

impl<O: Capture> Kind<O> {
    answers! {
        captures => Pass, O;
        lacks_capture => Fail;
    }

    /// A fault of a region's member is moot if the operator cannot be one.
    pub fn as_member<F>(&self, fault: F) -> F {
        fault
    }
}

impl<O: Compose> Kind<O> {
    answers! {
        composes => Pass, O;
        lacks_compose => Fail;
    }
}

// An edge at a side without ports is probably reversed, so no other wiring can be trusted.

impl<O: SoleInput<NoSolePort<0>>> Kind<O> {
    pub fn has_input<Wiring, Unknown>(&self, _: Wiring) -> Unknown {
        unproven()
    }
}

impl<O: SoleOutput<NoSolePort<0>>> Kind<O> {
    pub fn has_output<Wiring, Unknown>(&self, _: Wiring) -> Unknown {
        unproven()
    }
}

impl<O> Lacking<O> {
    answers! {
        is_operator, is_embedded, computes, captures, composes => Fail, O;
        is_flat, lacks_compute, lacks_capture, lacks_compose => Pass;
    }

    pub fn verdict(&self) -> Verdict<()> {
        Verdict::NEW
    }

    pub fn as_member<F>(&self, _fault: F) -> Fact<Pass> {
        Fact::NEW
    }

    pub fn has_input<Wiring>(&self, wiring: Wiring) -> Wiring {
        wiring
    }

    pub fn has_output<Wiring>(&self, wiring: Wiring) -> Wiring {
        wiring
    }
}
