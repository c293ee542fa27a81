//! The operators that copy a tensor to another memory, slot or shape.

use std::marker::PhantomData;

use hsdk_kernel::Element;
use hsdk_macros::operator;

use crate::base::Result;
use crate::command::Transfer;
use crate::gpu::{Flat, Gpu, HasOperand};
use crate::operator::Capture;
use crate::tensor::{HostVisible, Memory, Pinned, Shape, Tensor};

/// Copies a tensor from the host memory `M` to the device. `T` and `S` are inferred from its edges.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S, M>)]
#[output(output: Tensor<T, S>)]
#[derive(Debug)]
pub struct Upload<T: Element, S: Shape, M: HostVisible = Pinned>(PhantomData<(T, S, M)>);

/// Copies a tensor from the device to the host memory `M`. `T` and `S` are inferred from its edges.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<T, S, M>)]
#[derive(Debug)]
pub struct Download<T: Element, S: Shape, M: HostVisible = Pinned>(PhantomData<(T, S, M)>);

macro_rules! transfer {
    ($($name:ident),*) => {$(
        impl<T: Element, S: Shape> $name<T, S> {
            /// For pinned memory. For another kind, which only works outside a region, write
            #[doc = concat!("`", stringify!($name), "::<_, _, Pageable>::default()`.")]
            pub fn new() -> Self {
                Self::default()
            }
        }

        impl<T: Element, S: Shape, M: HostVisible> Default for $name<T, S, M> {
            fn default() -> Self {
                Self(PhantomData)
            }
        }

        impl<T: Element, S: Shape, M: HostVisible> Capture for $name<T, S, M> {
            fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
                gpu.transfer(Transfer::$name, io.input.operand(), io.output.operand())
            }
        }
    )*};
}
transfer!(Upload, Download);

/// Copies a tensor into a slot of its own, for example to put a dropping edge behind a region.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S, M>)]
#[output(output: Tensor<T, S, M>)]
#[derive(Debug)]
pub struct Duplicate<T: Element, S: Shape, M: Memory>(PhantomData<(T, S, M)>);

impl<T: Element, S: Shape, M: Memory> Duplicate<T, S, M> {
    /// The types are inferred from its edges.
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<T: Element, S: Shape, M: Memory> Default for Duplicate<T, S, M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Element, S: Shape, M: Memory> Capture for Duplicate<T, S, M> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.copy(io.input, io.output)
    }
}

/// Copies a tensor into one of the shape `To`. `compile` checks that they have as many elements.
///
/// Name only the new shape: `Reshape::<Dyn2, _, _, _>::new([rows, columns])`.
#[operator(capture_eligible)]
#[input(input: Tensor<T, From, M>)]
#[output(output: Tensor<T, To, M>, shape = self.checked(input.as_ref())?)]
#[derive(Debug)]
pub struct Reshape<To: Shape, T: Element, From: Shape, M: Memory> {
    extents: To::Extents,
    input: PhantomData<(T, From, M)>,
}

impl<To: Shape, T: Element, From: Shape, M: Memory> Reshape<To, T, From, M> {
    /// Gives its output these extents.
    pub fn new(extents: To::Extents) -> Self {
        Self { extents, input: PhantomData }
    }

    fn checked(&self, input: &[usize]) -> Result<To::Extents> {
        let len = |extents: &[usize]| extents.iter().try_fold(1, |len, &n| n.checked_mul(len));
        if len(input) == len(self.extents.as_ref()) {
            return Ok(self.extents);
        }
        Err(format!("{input:?} cannot be reshaped to {:?}", self.extents).into())
    }
}

impl<To: Shape, T: Element, From: Shape, M: Memory> Capture for Reshape<To, T, From, M> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.copy(Flat(io.input), io.output)
    }
}
