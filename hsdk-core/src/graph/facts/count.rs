//! The numbers that options give.

use std::marker::PhantomData;
use std::ops::Deref;

use super::{Fact, Fail, Otherwise, answers, falls_back, token};
use crate::base::limits;

/// A number, and the site at which it is written.
pub struct Count<const N: usize, Site = ()>(PhantomData<Site>);

impl<const N: usize> Count<N> {
    pub const NEW: Self = Self(PhantomData);

    pub fn get(&self) -> usize {
        N
    }

    /// Takes what [`excess`] makes of this number.
    pub fn against<const EXCESS: usize>(&self, _: Count<EXCESS>) -> Limited<Self, Count<EXCESS>> {
        Limited::NEW
    }

    answers!(fact => Self;);
}

impl Count<0> {
    answers!(is_positive => Fail;);
}

impl<const N: usize> Deref for Count<N> {
    type Target = Otherwise;

    fn deref(&self) -> &Otherwise {
        &Otherwise::NEW
    }
}

/// The number if it is more than a queue can hold, or else zero.
pub const fn excess(count: usize) -> usize {
    if count > limits::QUEUE_DEPTH { count } else { 0 }
}

token! {
    /// A number and its excess. They are the same if it is too large.
    Limited<Number, Excess>
}
falls_back!(Limited<Number, Excess> => Otherwise);

impl<Same> Limited<Same, Same> {
    answers!(excess => Same;);
}

/// The first of an operator's `max_emits` that is not one, if there is any.
pub const fn several_emits(counts: &[usize]) -> usize {
    match counts {
        [] => 1,
        [1, rest @ ..] => several_emits(rest),
        [several, ..] => *several,
    }
}
