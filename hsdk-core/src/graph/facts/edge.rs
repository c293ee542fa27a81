//! What the rules on captured edges ask about a payload.

use super::{Fact, Fail, Otherwise, Pass, answers, falls_back, token};
use hsdk_kernel::Element;

use crate::tensor::{Contiguous, Device, Layout, Memory, Pinned, Shape, Tensor, TensorType};

token! {
    /// What an edge carries.
    Carried<P>
}
falls_back!(Carried<P> => CarriedValue<P>);

token!(CarriedValue<P>);
falls_back!(CarriedValue<P> => Otherwise);

impl<T: Element, S: Shape, M: Memory, L: Layout> Carried<Tensor<T, S, M, L>> {
    answers! {
        is_tensor => Pass;
        memory => M;
        layout => L;
        size => Tensor<T, S, M, L>;
    }
}

impl<P> CarriedValue<P> {
    answers! {
        is_tensor => Fail, P;
        size => ();
    }
}

impl<T: Element, M: Memory, L: Layout> Carried<Tensor<T, (), M, L>> {
    answers!(has_axes => Fail;);
}

impl<T: Element, Axis, M: Memory, L: Layout> Carried<Tensor<T, (Axis,), M, L>>
where
    (Axis,): Shape,
{
    /// Found first, because it takes `self`. So a shape that an earlier mistake has left unknown is
    /// not inferred to be the scalar.
    pub fn has_axes(self) -> Fact<Pass> {
        Fact::NEW
    }
}

token! {
    /// What an edge carries, after what the edge before it does.
    Sequel<P, Previous>
}
falls_back!(Sequel<P, Previous> => Carried<P>);

/// One bad type that runs down the chain is one mistake, and is told where it begins.
impl<Same> Sequel<Same, Same> {
    answers! {
        is_tensor => Pass;
        memory => Device;
        layout => Contiguous;
    }
}

impl<T: Element, S: Shape, L: Layout> Carried<Tensor<T, S, Pinned, L>> {
    /// Only a boundary may be pinned, so an ingress that passes says nothing about the next edge.
    pub fn unless_pinned(&self) -> Carried<()> {
        Carried::NEW
    }
}

impl<T: Element, S: Shape, L: Layout> Carried<Tensor<T, S, Device, L>> {
    /// Found first, like `has_axes`, so that an unknown memory is not inferred to be pinned.
    #[must_use]
    pub fn unless_pinned(self) -> Self {
        self
    }
}

impl<P> CarriedValue<P> {
    pub fn unless_pinned(&self) -> Carried<P> {
        Carried::NEW
    }
}

/// A fact that takes arithmetic, and so is known only when the program is built.
pub trait SizeFact {
    const IS_VALID: bool;
}

impl<T: Element, S: Shape, M: Memory, L: Layout> SizeFact for Fact<Tensor<T, S, M, L>> {
    const IS_VALID: bool = TensorType::of::<T, S, M, L>().has_valid_size();
}

/// Stands for a plain value, and for the edge before a region's first.
impl SizeFact for Fact<()> {
    const IS_VALID: bool = true;
}
