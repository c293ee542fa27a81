//! What a block of samples is, and how the operators see one: always as rows, even if there is only one.

use std::fmt::Debug;

use hsdk_core::View;
use hsdk_core::dynamic::DynRank;
use hsdk_core::prelude::*;

use crate::checks::require;

/// Sums of two positions must fit an `i32`.
const MAX_EXTENT: usize = 1 << 30;

/// The shape of a block: `[samples]`, or `[rows, samples]`. Each row, such as a channel, is treated by itself.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the shape of a block",
    note = "a block is `[samples]`, or `[rows, samples]`"
)]
pub trait BlockShape: Shape + Debug {
    /// The same, with rows of any length.
    type Resized: BlockShape;
    /// The same, with a list of pairs in the place of each row.
    type Pairs: Shape;
}

impl<N: Extent + Debug> BlockShape for (N,) {
    type Resized = Dyn1;
    type Pairs = (Dyn, Fixed<2>);
}

impl<R: Extent + Debug, N: Extent + Debug> BlockShape for (R, N) {
    type Resized = (R, Dyn);
    type Pairs = (R, Dyn, Fixed<2>);
}

/// `compile` checks its rank.
impl BlockShape for DynRank {
    type Resized = Self;
    type Pairs = Self;
}

/// A sample: `f32`, or `Complex<f32>`.
#[diagnostic::on_unimplemented(
    message = "a signal cannot be made of `{Self}`s",
    note = "its elements are `f32` or `Complex<f32>`"
)]
pub trait Signal: Element {
    /// Silence.
    const ZERO: Self;

    /// The sample times a real number.
    fn scaled(sample: Val<Self>, factor: Val<f32>) -> Val<Self>;

    /// The sample, with an imaginary part of zero if it has none.
    fn to_complex(sample: Val<Self>) -> Val<Complex<f32>>;

    /// Its absolute value.
    fn magnitude(sample: Val<Self>) -> Val<f32>;

    /// The square of that.
    fn power(sample: Val<Self>) -> Val<f32>;
}

impl Signal for f32 {
    const ZERO: Self = 0.0;

    fn scaled(sample: Val<Self>, factor: Val<f32>) -> Val<Self> {
        sample * factor
    }

    fn to_complex(sample: Val<Self>) -> Val<Complex<f32>> {
        Val::complex(sample, 0.0)
    }

    fn magnitude(sample: Val<Self>) -> Val<f32> {
        sample.abs()
    }

    fn power(sample: Val<Self>) -> Val<f32> {
        sample * sample
    }
}

impl Signal for Complex<f32> {
    const ZERO: Self = Self::new(0.0, 0.0);

    fn scaled(sample: Val<Self>, factor: Val<f32>) -> Val<Self> {
        sample * factor
    }

    fn to_complex(sample: Val<Self>) -> Val<Complex<f32>> {
        sample
    }

    fn magnitude(sample: Val<Self>) -> Val<f32> {
        sample.norm()
    }

    fn power(sample: Val<Self>) -> Val<f32> {
        sample.norm_sqr()
    }
}

/// The number of rows, and their length.
pub(crate) fn axes(extents: impl AsRef<[usize]>) -> [usize; 2] {
    let (len, rows) = extents.as_ref().split_last().expect("a block has an axis");
    [rows.iter().product(), *len]
}

/// The same, of a block that kernels can work on.
pub(crate) fn checked_axes(extents: impl AsRef<[usize]>) -> Result<[usize; 2]> {
    let extents = extents.as_ref();
    require(
        matches!(extents.len(), 1 | 2),
        format_args!("a block is `[samples]` or `[rows, samples]`, not {extents:?}"),
    )?;
    require(
        extents.iter().all(|it| (1..=MAX_EXTENT).contains(it)),
        format_args!("each extent of a block must be 1 to {MAX_EXTENT}, but these are {extents:?}"),
    )?;
    Ok(axes(extents))
}

/// The extents of the input, with these in the place of the last.
pub(crate) fn with_last<Z: Shape>(input: impl AsRef<[usize]>, last: &[usize]) -> Z::Extents {
    let (_, rows) = input.as_ref().split_last().expect("a block has an axis");
    let output: Vec<_> = rows.iter().chain(last).copied().collect();
    Z::extents(&output).expect("they have its rank")
}

pub(crate) fn rows<'a, T: Element, S: Shape>(
    block: &'a ReadView<'a, Tensor<T, S>>,
) -> View<'a, ReadView<'a, Tensor<T, S>>, [usize; 2]> {
    block.reshape(axes(block.extents()))
}

/// Computes each sample of a block from its row and its position there.
pub(crate) fn generate<T: Element, S: Shape>(
    gpu: &mut Gpu<'_>,
    block: WriteView<'_, Tensor<T, S>>,
    function: impl FnOnce([Val<i32>; 2]) -> Val<T>,
) -> Result<()> {
    gpu.generate(block.reshape(axes(block.extents())), function)
}
