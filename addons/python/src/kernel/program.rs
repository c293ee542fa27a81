//! A traced function, as `_program.py` describes it. Each variant is told from the others by its first field.

use hsdk_core::ElementType;
use hsdk_core::dynamic::Extents;
use pyo3::prelude::*;

use crate::elements::{element, extents};
use crate::state::{Buffer, Param};

#[derive(FromPyObject)]
#[pyo3(transparent)]
pub(super) struct Shape(#[pyo3(from_py_with = extents)] pub(super) Extents);

#[derive(FromPyObject)]
pub(super) struct Program {
    pub(super) outputs: Vec<Shape>,
    /// They are numbered behind the inputs and the outputs.
    pub(super) tensors: Vec<Tensor>,
    pub(super) steps: Vec<Step>,
}

#[derive(FromPyObject)]
pub(super) enum Tensor {
    Kept(Buffer),
    Scratch {
        shape: Shape,
        #[pyo3(from_py_with = element)]
        dtype: ElementType,
    },
}

/// The elements of a tensor, in a shape.
#[derive(FromPyObject)]
pub(super) struct Use {
    pub(super) tensor: usize,
    pub(super) shape: Shape,
}

#[derive(FromPyObject)]
pub(super) enum Step {
    /// `sources` are read at the element that is being computed.
    Compute {
        code: Vec<Instruction>,
        results: Vec<usize>,
        sources: Vec<Use>,
        targets: Vec<Use>,
        is_indexed: bool,
    },
    Reduce {
        reduction: String,
        axes: Vec<usize>,
        source: Use,
        target: Use,
    },
    Scan {
        summed: Use,
        target: Use,
    },
    Count {
        bins: Use,
        target: Use,
    },
}

/// Each gives one value, and names earlier ones by their numbers. A loop gives those that it carries, then its counter,
/// then those of its body, and last its results.
#[derive(FromPyObject)]
pub(super) enum Instruction {
    Apply {
        function: String,
        operands: Vec<usize>,
    },
    Constant {
        bits: Vec<u8>,
        #[pyo3(from_py_with = element)]
        dtype: ElementType,
    },
    Cast {
        converted: usize,
        #[pyo3(from_py_with = element)]
        dtype: ElementType,
    },
    Source {
        source: usize,
    },
    Axis {
        axis: usize,
    },
    Read {
        index: Vec<usize>,
        of: Use,
        border: Option<String>,
        fill: Vec<u8>,
    },
    Setting {
        param: Param,
    },
    Loop {
        body: Vec<Self>,
        trips: i32,
        initial: Vec<usize>,
        next: Vec<usize>,
    },
}
