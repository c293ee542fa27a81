//! What a kernel computes, and what it is called on.

mod map;
mod program;

pub use map::{Map, Operands};
pub use program::Program;
pub(crate) use program::{Binary, Comparison, Direction, Id, Instruction, Op, Unary};
