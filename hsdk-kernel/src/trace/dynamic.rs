//! Values whose type is known only at run time.

use std::ops::Range;

use super::fold::{Initial, State, fold};
use super::state::{Node, TraceError};
use super::val::Val;
use crate::element::{Element, ElementType};
use crate::geometry::Geometry;

/// A [`Val`] of any [`Element`].
#[derive(Clone, Copy, Debug)]
pub struct DynVal {
    val: Val<()>,
    ty: ElementType,
}

impl<T: Element> From<Val<T>> for DynVal {
    fn from(value: Val<T>) -> Self {
        Self { val: Val::new(value.node), ty: T::TYPE }
    }
}

impl DynVal {
    /// The type that it was made from.
    pub fn element(self) -> ElementType {
        self.ty
    }

    /// The value again, if it is a `T`.
    pub fn typed<T: Element>(self) -> Option<Val<T>> {
        (self.ty == T::TYPE).then(|| Val::new(self.val.node))
    }

    /// A [`fold`] that carries any number of values. `step` must return as many as it gets, and of the same types.
    pub fn fold(
        range: Range<i32>,
        initial: Vec<Self>,
        step: impl FnOnce(&[Self], Val<i32>) -> Vec<Self>,
    ) -> Vec<Self> {
        let last = fold(range, Carried(initial), |state, number| {
            let next = step(&state.0, number);
            if next.iter().map(|it| it.ty).eq(state.0.iter().map(|it| it.ty)) {
                return Carried(next);
            }
            refuse_types();
            state
        });
        last.0
    }
}

#[derive(Clone)]
struct Carried(Vec<DynVal>);

impl State for Carried {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Node)) {
        self.0.iter_mut().for_each(|it| visitor(&mut it.val.node));
    }
}

impl Initial for Carried {
    type State = Self;

    fn into_state(self) -> Self {
        self
    }
}

fn refuse_types() {
    Node::try_derive(&[], |_, _| Err(TraceError::WrongTypes));
}

/// As [`element`](super::element) does for a type that is known.
pub fn dyn_element(ty: ElementType, geometry: &Geometry) -> DynVal {
    DynVal { val: Val::new(Node::derive([], |trace, []| trace.element(ty, geometry))), ty }
}

/// The results of a closure, with the types that its outputs have. The call is refused if they differ.
#[derive(Debug)]
pub struct DynResults(pub Vec<DynVal>, pub Vec<ElementType>);

impl super::access::Results for DynResults {
    fn store(self, outputs: &mut dyn Iterator<Item = Geometry>) {
        if !self.0.iter().map(|it| it.ty).eq(self.1) {
            return refuse_types();
        }
        for (value, geometry) in self.0.into_iter().zip(outputs) {
            Node::derive([value.val.node], |trace, [value]| trace.store(value, &geometry));
        }
    }
}
