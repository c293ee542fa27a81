//! Decides whether an output can feed an input.
//!
//! Method lookup tries each stage of [`Ends`] in turn. Equal types come first, because that is what
//! infers the parameters of generic operators.

use std::marker::PhantomData;
use std::ops::Deref;

use super::facts::{Carried, Fact, Fail, Known, Pass, Sequel};
use super::ports::{InputPort, OutputPort, Position};
use hsdk_kernel::Element;

use crate::tensor::{Dyn, Fixed, Layout, Memory, Shape, Tensor, TensorType};

const EQUAL: u8 = 0;
const WIDENING: u8 = 1;
const MISMATCHED: u8 = 2;

pub struct Ends<From, To, const STAGE: u8 = EQUAL>(PhantomData<fn() -> (From, To)>);

impl<From, To> Ends<From, To> {
    pub fn new(_: &From, _: &To) -> Self {
        Self(PhantomData)
    }
}

macro_rules! stages {
    ($($stage:ident => $next:ident),*) => {$(
        impl<From, To> Deref for Ends<From, To, $stage> {
            type Target = Ends<From, To, $next>;

            fn deref(&self) -> &Self::Target {
                &Ends(PhantomData)
            }
        }
    )*};
}
stages!(EQUAL => WIDENING, WIDENING => MISMATCHED);

impl<P, Out: Position, In: Position, O, I> Ends<OutputPort<P, Out, O>, InputPort<P, In, I>, EQUAL> {
    pub fn link(&self) -> Link<Fact<Pass>, P, O, I> {
        Link::new(Out::INDEX, In::INDEX, None)
    }
}

impl<T: Element, S: Shape + FitsIn<Wide>, Wide: Shape, M: Memory, L: Layout, Out, In, O, I>
    Ends<OutputPort<Tensor<T, S, M, L>, Out, O>, InputPort<Tensor<T, Wide, M, L>, In, I>, WIDENING>
where
    Out: Position,
    In: Position,
{
    pub fn link(&self) -> Link<Fact<Pass>, Tensor<T, S, M, L>, O, I> {
        Link::new(Out::INDEX, In::INDEX, Some(TensorType::of::<T, Wide, M, L>()))
    }
}

impl<A, B, Out, In, O, I> Ends<OutputPort<A, Out, O>, InputPort<B, In, I>, MISMATCHED> {
    pub fn link(&self) -> Link<Fact<Fail, A, B>, (), O, I> {
        Link::new(0, 0, None)
    }
}

/// An edge's ports by index, with the facts about it.
pub struct Link<Agrees, P, Supply, Intake> {
    pub(super) output: usize,
    pub(super) input: usize,
    pub(super) widened_to: Option<TensorType>,
    _facts: PhantomData<(Agrees, P, Supply, Intake)>,
}

impl<Agrees: Default, P, Supply, Intake> Link<Agrees, P, Supply, Intake> {
    fn new(output: usize, input: usize, widened_to: Option<TensorType>) -> Self {
        Self { output, input, widened_to, _facts: PhantomData }
    }

    pub fn ends_agree(&self) -> Agrees {
        Agrees::default()
    }

    /// A link is the proof of every rule that it has passed through.
    pub fn unlocks<T>(&self, subject: T) -> T {
        subject
    }

    pub fn carried(&self) -> Carried<P> {
        Carried::NEW
    }

    pub fn carried_after<Previous>(&self, _: Carried<Previous>) -> Sequel<P, Previous> {
        Sequel::NEW
    }

    pub fn supply(&self) -> Known<Supply> {
        Known::NEW
    }

    pub fn intake(&self) -> Known<Intake> {
        Known::NEW
    }
}

/// A shape, or an extent, that may feed `Wide`: `Fixed` may feed `Dyn`, but not the reverse.
pub trait FitsIn<Wide> {}

impl<const N: usize> FitsIn<Fixed<N>> for Fixed<N> {}
impl<const N: usize> FitsIn<Dyn> for Fixed<N> {}
impl FitsIn<Dyn> for Dyn {}

macro_rules! shapes_fit {
    ($narrow:ident $wide:ident $($rest_narrow:ident $rest_wide:ident)*) => {
        impl<$narrow: FitsIn<$wide>, $wide, $($rest_narrow: FitsIn<$rest_wide>, $rest_wide),*>
            FitsIn<($wide, $($rest_wide),*)> for ($narrow, $($rest_narrow),*) {}
        shapes_fit!($($rest_narrow $rest_wide)*);
    };
    () => {};
}
shapes_fit!(N0 W0 N1 W1 N2 W2 N3 W3 N4 W4 N5 W5);
