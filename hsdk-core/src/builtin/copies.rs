//! The operators that copy a tensor to another memory, slot or shape.

use std::marker::PhantomData;

use hsdk_kernel::Element;
use hsdk_macros::operator;

use crate::base::Result;
use crate::command::Transfer;
use crate::gpu::{Flat, Gpu};
use crate::operator::Capture;
use crate::tensor::{
    Contiguous, Device, HostVisible, Layout, Memory, Pinned, Shape, Strided, Tensor,
};

/// Copies a tensor from the host memory `M` to the device. `T`, `S` and `L` are inferred from its edges.
///
/// Outside a region its input may be `Strided`, as a pitched frame is. Its output has no gaps.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S, M, L>)]
#[output(output: Tensor<T, S>)]
#[derive(Debug)]
pub struct Upload<T: Element, S: Shape, M: HostVisible = Pinned, L: Layout = Contiguous>(
    PhantomData<(T, S, M, L)>,
);

/// Copies a tensor from the device to the host memory `M`. `T`, `S` and `L` are inferred from its edges.
///
/// Outside a region its input may be `Strided`, as a pitched frame is. Its output has no gaps.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S, Device, L>)]
#[output(output: Tensor<T, S, M>)]
#[derive(Debug)]
pub struct Download<T: Element, S: Shape, M: HostVisible = Pinned, L: Layout = Contiguous>(
    PhantomData<(T, S, M, L)>,
);

macro_rules! transfer {
    ($($name:ident: $from:ident => $to:ident),*) => {$(
        impl<T: Element, S: Shape, L: Layout> $name<T, S, Pinned, L> {
            /// For pinned memory. For another kind, which only works outside a region, write
            #[doc = concat!("`", stringify!($name), "::<_, _, Pageable, _>::default()`.")]
            pub fn new() -> Self {
                Self::default()
            }
        }

        impl<T: Element, S: Shape> $name<T, S> {
            /// One whose output has these strides, and so cannot be a region's.
            pub fn pitched(strides: S::Extents) -> Pitched<T, S, $from, $to> {
                Pitched::new(strides)
            }
        }

        impl<T: Element, S: Shape, M: HostVisible, L: Layout> Default for $name<T, S, M, L> {
            fn default() -> Self {
                Self(PhantomData)
            }
        }

        impl<T: Element, S: Shape, M: HostVisible, L: Layout> Capture for $name<T, S, M, L> {
            fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
                gpu.transfer::<T>(Transfer::$name, io.input.view(), io.output.view())
            }
        }
    )*};
}
transfer!(Upload: Pinned => Device, Download: Device => Pinned);

/// Copies a tensor from the memory `From` into one with gaps in the memory `To`, as an encoder or a display may want it.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S, From>)]
#[output(output: Tensor<T, S, To, Strided>, strides = self.checked(input.as_ref())?)]
#[derive(Debug)]
pub struct Pitched<T: Element, S: Shape, From: Memory, To: Memory> {
    strides: S::Extents,
    memory: PhantomData<(T, From, To)>,
}

impl<T: Element, S: Shape, From: Memory, To: Memory> Pitched<T, S, From, To> {
    /// Its output has so many elements between neighbours on each axis. `compile` checks that none have one place.
    pub fn new(strides: S::Extents) -> Self {
        Self { strides, memory: PhantomData }
    }

    fn checked(&self, extents: &[usize]) -> Result<S::Extents> {
        let axes = self.strides.as_ref().iter().zip(extents).filter(|it| *it.1 > 1);
        let mut axes: Vec<_> = axes.collect();
        axes.sort_unstable();
        let span = axes.into_iter().try_fold(1_usize, |span, (&stride, extent)| {
            (stride >= span).then(|| span.saturating_add(stride.saturating_mul(extent - 1)))
        });
        let overlap = || {
            format!("with the strides {:?}, the rows of {extents:?} would overlap", self.strides)
        };
        Ok(span.map(|_| self.strides).ok_or_else(overlap)?)
    }
}

impl<T: Element, S: Shape, From: Memory, To: Memory> Capture for Pitched<T, S, From, To> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.transfer::<T>(Transfer::Download, io.input.view(), io.output.view())
    }
}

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
