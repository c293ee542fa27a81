//! Writes code, and simplifies it on the way. All passes copy their stages through a [`Builder`].
//!
//! Equal instructions become one. Integers have ranges, by which tests and border rules that cannot
//! matter disappear. No float operation is ever changed.

mod affine;
mod builder;
mod dead;
mod include;
mod positions;
mod simplify;

pub(crate) use builder::Builder;
pub(crate) use dead::without_dead_code;
pub(crate) use include::{Write, as_they_are};
pub(crate) use positions::Ids;
