//! Facts about operators and edges as types, which generated code asserts.
//!
//! Working out a fact never fails to compile. Where Rust would need specialisation, a question is a
//! method of the special type, and every other type dereferences to [`Otherwise`].
//!
//! One mistake gives one error because a rule that depends on another asks through its [`Proof`].

mod count;
mod edge;
mod macros;
mod options;
mod output;
mod region;

pub use count::*;
pub use edge::*;
pub(super) use macros::{answers, falls_back, token};
pub use options::*;
pub use output::*;
pub use region::*;

pub enum Pass {}
pub enum Fail {}

/// A second type that a rule accepts. With only one, rustc would suggest it to the user.
pub enum Decoy {}

token! {
    /// What a rule is asked about. `A` and `B` are there for its message.
    ///
    /// A *site* may stand for [`Fail`]: a generated struct with the span of what is to blame, which
    /// rustc shows as a second place.
    Fact<Subject, A = (), B = ()>
}

impl<Subject: Outcome, A, B> Fact<Subject, A, B> {
    /// Passes if either does.
    pub fn or<Other, C, D>(self, _: Fact<Other, C, D>) -> Fact<Subject::Or<Other>, A, B> {
        Fact::NEW
    }

    /// Passes if both do.
    pub fn and<Other, C, D>(self, _: Fact<Other, C, D>) -> Fact<Subject::And<Other>, A, B> {
        Fact::NEW
    }

    pub fn citing<Site>(self) -> Fact<Subject::Or<Site>, A, B> {
        Fact::NEW
    }
}

pub trait Outcome {
    /// `Pass` stays, and `Fail` becomes `Other`.
    type Or<Other>;
    /// `Fail` stays, and `Pass` becomes `Other`.
    type And<Other>;
}

impl Outcome for Pass {
    type Or<Other> = Self;
    type And<Other> = Other;
}

impl Outcome for Fail {
    type Or<Other> = Other;
    type And<Other> = Self;
}

/// What a rule that holds gives to the rules that make sense only then.
///
/// A broken rule gives a value whose type cannot be inferred. Having reported an error, rustc says
/// nothing about that value, nor about anything that it `unlocks`.
#[derive(Clone, Copy, Default)]
pub struct Proof;

impl Proof {
    pub fn unlocks<T>(self, subject: T) -> T {
        subject
    }
}

/// Stands in for a [`Proof`] after an error.
pub(super) fn unproven<Unknown>() -> Unknown {
    unreachable!("a program that breaks a rule does not compile")
}

/// Answers what is not known to fail. `compile` asks again, when generic code has its values.
pub struct Otherwise(());

impl Otherwise {
    const NEW: Self = Self(());

    answers! {
        has_shape, has_strides, takes_strides, has_axes, is_positive, has_room, is_off_device => Pass;
        trigger, follows_inputs, unpaced, selector, start_delay, pooled => Pass;
        port_depth, max_emits => Count<1>;
        history, excess => Count<0>;
    }
}
