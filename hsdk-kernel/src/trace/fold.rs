//! Loops whose bounds are known when they are traced.

use std::ops::{Bound, RangeBounds};

use smallvec::SmallVec;

use super::state::{MAX_NESTING, MAX_TRIPS, Node, TraceError};
use super::val::Val;
use crate::element::ElementType::I32;
use crate::element::{Element, Scalar};
use crate::ir::{BOOLEAN, Binary, Expand, Op};

/// What a [`fold`] carries from trip to trip: a [`Val`], or a tuple or an array of states.
pub trait State: Clone {
    #[doc(hidden)]
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Node));
}

/// What a [`fold`] starts with: a [`State`], in which a host value may stand for any `Val`.
#[diagnostic::on_unimplemented(
    message = "a `fold` cannot start with `{Self}`",
    note = "its state is a number or a `Val`, or an array or a tuple of up to six of them"
)]
pub trait Initial {
    /// The same with `Val`s alone.
    type State: State;

    #[doc(hidden)]
    fn into_state(self) -> Self::State;
}

impl<T> State for Val<T> {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Node)) {
        visitor(&mut self.node);
    }
}

impl<T> Initial for Val<T> {
    type State = Self;

    fn into_state(self) -> Self {
        self
    }
}

impl<T: Element> Initial for T {
    type State = Val<T>;

    fn into_state(self) -> Val<T> {
        self.into()
    }
}

impl Initial for bool {
    type State = Val<bool>;

    fn into_state(self) -> Val<bool> {
        self.into()
    }
}

impl<S: State, const N: usize> State for [S; N] {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Node)) {
        self.iter_mut().for_each(|it| it.visit(visitor));
    }
}

impl<I: Initial, const N: usize> Initial for [I; N] {
    type State = [I::State; N];

    fn into_state(self) -> Self::State {
        self.map(I::into_state)
    }
}

macro_rules! state_tuples {
    ($(($($name:ident $index:tt)+))*) => {$(
        impl<$($name: State),+> State for ($($name,)+) {
            fn visit(&mut self, visitor: &mut dyn FnMut(&mut Node)) {
                $(self.$index.visit(visitor);)+
            }
        }
        impl<$($name: Initial),+> Initial for ($($name,)+) {
            type State = ($($name::State,)+);

            fn into_state(self) -> Self::State {
                ($(self.$index.into_state(),)+)
            }
        }
    )*};
}
state_tuples!((A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5));

/// A loop inside a kernel. `step` gets the state and each number of the range in turn, and returns the next state.
///
/// Like the closure around it, `step` is called once, on symbolic values. A region unrolls it only if it is
/// short, so a long loop costs little to compile.
#[expect(clippy::missing_panics_doc, reason = "the types rule it out")]
pub fn fold<N: Copy + TryInto<i32>, I: Initial>(
    range: impl RangeBounds<N>,
    initial: I,
    step: impl FnOnce(I::State, Val<i32>) -> I::State,
) -> I::State {
    let (mut state, span) = (initial.into_state(), span(&range));
    let (mut carries, mut body) = (SmallVec::<[Node; 8]>::new(), 0);
    let head = Node::try_derive(&[], |trace, _| {
        let (_, trips) = span.ok_or(TraceError::BadRange)?;
        let total = trace.trips.last().unwrap_or(&1) * u64::from(trips.cast_unsigned());
        trace.count_operation()?;
        trace.trips.push(total);
        match () {
            () if total > MAX_TRIPS => return Err(TraceError::TooManyTrips),
            () if trace.trips.len() > MAX_NESTING => return Err(TraceError::TooDeep),
            () => {}
        }
        let trips = trace.scalar(Scalar::new(trips));
        Ok(trace.push(I32, Op::Loop(trips)))
    });
    state.visit(&mut |node| {
        *node = Node::operation([*node], |trace, [first]| {
            trace.push(trace.type_of(first), Op::Carry(first))
        });
        carries.push(*node);
    });
    let number = Node::derive([head], |trace, [trip]| {
        body = trace.code().len();
        let first = trace.scalar(Scalar::new(span.map_or(0, |it| it.0)));
        trace.binary(Binary::Add, trip, first)
    });

    let mut carries = carries.into_iter();
    step(state.clone(), Val::new(number)).visit(&mut |node| {
        let carry = carries.next().expect("the two states have one type");
        Node::derive([carry, *node], |trace, [carry, value]| {
            trace.push(trace.type_of(carry), Op::Next { carry, value })
        });
    });
    Node::derive([head], |trace, _| {
        let end = trace.push(BOOLEAN, Op::End);
        trace.trips.pop();
        trace.ended.push(body..end);
        end
    });
    state
}

/// The first number, and how many there are.
fn span<N: Copy + TryInto<i32>>(range: &impl RangeBounds<N>) -> Option<(i32, i32)> {
    let end = |bound: Bound<&N>, [included, excluded]: [i32; 2]| match bound {
        Bound::Included(&number) => number.try_into().ok()?.checked_add(included),
        Bound::Excluded(&number) => number.try_into().ok()?.checked_add(excluded),
        Bound::Unbounded => None,
    };
    let (start, end) = (end(range.start_bound(), [0, 1])?, end(range.end_bound(), [1, 0])?);
    Some((start, end.saturating_sub(start).max(0)))
}
