//! A program with its arguments.

use std::sync::Arc;

use smallvec::SmallVec;

use super::program::Program;
use crate::element::Scalar;

/// One side of a [`Call`].
pub type Operands<O> = SmallVec<[O; 12]>;

/// A [`Program`] with the operands and scalars that it refers to by index. An `O` is however the
/// caller names memory.
#[derive(Clone, Debug)]
pub struct Call<O> {
    /// What it computes.
    pub program: Arc<Program>,
    /// What it reads, and what it writes only in part.
    pub inputs: Operands<O>,
    /// What it writes.
    pub outputs: Operands<O>,
    /// The host values that it uses.
    pub scalars: SmallVec<[Scalar; 16]>,
}

impl<O> Call<O> {
    /// The inputs, and then the outputs.
    pub fn operands(&self) -> impl Iterator<Item = &O> {
        self.inputs.iter().chain(&self.outputs)
    }

    /// The output in which its blocks count themselves. It is zero before and after the call.
    pub fn counter(&self) -> Option<&O> {
        self.operands().nth(self.program.counter?)
    }

    /// How many points its first stage has.
    pub fn points(&self) -> usize {
        self.program.stages[0].points(&self.scalars)
    }
}
