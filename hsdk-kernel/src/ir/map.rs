//! A program with its arguments.

use std::sync::Arc;

use smallvec::SmallVec;

use super::program::Program;
use crate::element::Scalar;

/// One side of a [`Map`].
pub type Operands<O> = SmallVec<[O; 12]>;

/// A [`Program`] with the operands and scalars that it refers to by index. An `O` is however the
/// caller names memory; two are equal if they name the same.
#[derive(Clone, Debug)]
pub struct Map<O> {
    /// What it computes for each element.
    pub program: Arc<Program>,
    /// The length of every operand, apart from uniform inputs.
    pub len: usize,
    /// What it reads.
    pub inputs: Operands<O>,
    /// What it writes.
    pub outputs: Operands<O>,
    /// The host values that it uses.
    pub scalars: SmallVec<[Scalar; 16]>,
}
