//! Whether an output's type fits its `shape` and `strides`, or their absence.

use super::{Fact, Fail, Otherwise, Pass, answers, falls_back, token};
use hsdk_kernel::Element;

use crate::tensor::{Contiguous, Dyn, Extents, Fixed, Layout, Memory, Shape, Strided, Tensor};

token! {
    /// A port's payload.
    Typed<P>
}
falls_back!(Typed<P> => Otherwise);

impl<T: Element, S: Shape, M: Memory> Typed<Tensor<T, S, M, Strided>> {
    answers!(has_strides => Fail;);
}

impl<T: Element, S: Shape, M: Memory> Typed<Tensor<T, S, M, Contiguous>> {
    answers!(takes_strides => Fail;);
}

impl<T: Element, S: Shape, M: Memory, L: Layout> Typed<Tensor<T, S, M, L>> {
    answers! {
        has_extents => Pass;
        rank => S::Extents;
    }

    /// Gives a `shape` or `strides` expression an array of the right rank.
    pub fn typed(&self, extents: Option<Extents>) -> S::Extents {
        extents.unwrap_or_default().typed::<S>()
    }

    pub fn erased(&self, extents: S::Extents) -> Extents {
        Extents::of::<S>(extents)
    }
}

impl<T: Element, S: Shape + HasDyn, M: Memory, L: Layout> Typed<Tensor<T, S, M, L>> {
    pub fn inherits<Input>(&self, _rank: Fact<Input>) -> SameRanks<S::Extents, Input> {
        SameRanks::NEW
    }
}

impl Otherwise {
    // A plain value has no extents to hand on, like a scalar.
    answers! {
        has_extents => Fail;
        rank => [usize; 0];
    }

    #[must_use]
    pub fn inherits<Input>(&self, _rank: Fact<Input>) -> Self {
        Self::NEW
    }
}

token! {
    /// The extents of an output and of the input that it inherits from, as arrays.
    SameRanks<Output, Input>
}
falls_back!(SameRanks<Output, Input> => OtherRanks<Output, Input>);

impl<Extents> SameRanks<Extents, Extents> {
    answers!(has_shape => Pass;);
}

token!(OtherRanks<Output, Input>);
falls_back!(OtherRanks<Output, Input> => Otherwise);

impl<const OUTPUT: usize, const INPUT: usize> OtherRanks<[usize; OUTPUT], [usize; INPUT]> {
    answers!(has_shape => Fail;);
}

/// A shape with at least one `Dyn` axis.
pub trait HasDyn {}

impl HasDyn for (Dyn,) {}

macro_rules! has_dyn {
    ($next:ident $($rest:ident)*) => {
        impl<$next, $($rest),*> HasDyn for (Dyn, $next, $($rest),*) {}
        impl<const N: usize, $next, $($rest),*> HasDyn for (Fixed<N>, $next, $($rest),*)
        where
            ($next, $($rest),*): HasDyn,
        {
        }
        has_dyn!($($rest)*);
    };
    () => {};
}
has_dyn!(B C D E F);
