//! What a kernel computes, and what it is called on.
//!
//! A [`Program`] is a sequence of stages. A stage runs a list of instructions at each point of its domain: first
//! pure ones, loads and loops among them, and then its writes. No write can be seen by a load of the same stage.

mod call;
mod expand;
mod op;
mod print;
mod program;
mod range;
mod validate;

pub use call::{Call, Operands};
pub(crate) use expand::Expand;
pub(crate) use op::{
    BOOLEAN, Binary, Comparison, Direction, Effect, Id, Instruction, Op, Rule, Unary, ends, scopes,
};
pub use program::{Program, Reducer};
pub(crate) use program::{Size, Sizes, Stage, Sweep, Tensor, Tiling, Traversal};
pub(crate) use range::Range;
pub(crate) use validate::{check_code, check_program};
