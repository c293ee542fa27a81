//! The parts of `edges` that `relay` is made of too.

pub mod ends;
pub mod operators;
pub mod output;
pub mod video;
