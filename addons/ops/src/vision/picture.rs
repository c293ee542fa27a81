//! What a picture is, and how the operators see one: always with three axes, even if it is grey.

use std::fmt::Debug;

use hsdk_core::View;
use hsdk_core::dynamic::DynRank;
use hsdk_core::prelude::*;

use crate::checks::{MAX_POSITIONS, require};

/// Rows of pixels, each of which has its red, green and blue together.
pub type Rgb<T = u8> = Tensor<T, (Dyn, Dyn, Fixed<3>)>;

/// The shape of a picture: its rows and columns, and then its channels unless it is grey.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the shape of a picture",
    note = "a picture is `[rows, columns]`, or `[rows, columns, channels]`"
)]
pub trait PictureShape: Shape + Debug {
    /// The same, with any number of rows and columns.
    type Resized: PictureShape;
}

impl<H: Extent + Debug, W: Extent + Debug> PictureShape for (H, W) {
    type Resized = Dyn2;
}

impl<H: Extent + Debug, W: Extent + Debug, C: Extent + Debug> PictureShape for (H, W, C) {
    type Resized = (Dyn, Dyn, C);
}

/// `compile` checks its rank.
impl PictureShape for DynRank {
    type Resized = Self;
}

/// One channel of a pixel. These are the types that an `f32` holds exactly, in which the operators compute.
#[diagnostic::on_unimplemented(
    message = "a picture cannot be made of `{Self}`s",
    note = "its elements are `u8`, `u16`, `i16`, `f16`, `bf16` or `f32`"
)]
pub trait Pixel: Real + Into<f32> + Default {
    /// What stands for white: the largest integer, or 1.
    const FULL_SCALE: f32;

    /// The nearest value that it can hold. A tie goes to the even one, as in OpenCV.
    fn nearest(value: Val<f32>) -> Val<Self>;
}

macro_rules! pixels {
    ($($ty:ty),*: $full_scale:expr, $nearest:expr) => {$(
        impl Pixel for $ty {
            const FULL_SCALE: f32 = $full_scale;

            fn nearest(value: Val<f32>) -> Val<Self> {
                $nearest(value).cast()
            }
        }
    )*};
}
pixels!(u8, u16, i16: Self::MAX as f32, Val::<f32>::round_ties_even);
pixels!(f16, bf16, f32: 1.0, std::convert::identity::<Val<f32>>);

/// The rows, columns and channels.
pub(super) fn axes(extents: impl AsRef<[usize]>) -> [usize; 3] {
    std::array::from_fn(|axis| extents.as_ref().get(axis).copied().unwrap_or(1))
}

/// The same, of a picture that kernels can work on.
pub(super) fn checked_axes(extents: impl AsRef<[usize]>) -> Result<[usize; 3]> {
    let extents = extents.as_ref();
    require(
        matches!(extents.len(), 2 | 3),
        format_args!(
            "a picture is `[rows, columns]` or `[rows, columns, channels]`, not {extents:?}"
        ),
    )?;
    require(
        extents.iter().all(|it| (1..=MAX_POSITIONS).contains(it)),
        format_args!(
            "each extent of a picture must be 1 to {MAX_POSITIONS}, but these are {extents:?}"
        ),
    )?;
    Ok(axes(extents))
}

/// The extents of the input, with these rows and columns.
pub(super) fn resized<S: PictureShape>(
    input: S::Extents,
    [height, width]: [usize; 2],
) -> Result<<S::Resized as Shape>::Extents> {
    let [.., channels] = checked_axes(input)?;
    let output = &[height, width, channels][..input.as_ref().len()];
    let output = S::Resized::extents(output).expect("it has the input's rank");
    checked_axes(output).map(|_| output)
}

pub(super) type Pixels<'a, T, S> = View<'a, ReadView<'a, Tensor<T, S>>, [usize; 3]>;

pub(super) fn pixels<'a, T: Element, S: Shape>(
    picture: &'a ReadView<'a, Tensor<T, S>>,
) -> Pixels<'a, T, S> {
    picture.reshape(axes(picture.extents()))
}

/// Computes each element of a picture from its row, column and channel.
pub(super) fn generate<T: Element, S: Shape>(
    gpu: &mut Gpu<'_>,
    picture: WriteView<'_, Tensor<T, S>>,
    function: impl FnOnce([Val<i32>; 3]) -> Val<T>,
) -> Result<()> {
    gpu.generate(picture.reshape(axes(picture.extents())), function)
}

/// The value that belongs to a channel. The last serves for all further channels.
pub(super) fn pick<T: Element>(
    channel: Val<i32>,
    values: impl IntoIterator<Item = Val<T>>,
) -> Val<T> {
    let numbered = (0..).zip(values);
    let picked = numbered
        .reduce(|(_, earlier), (place, value)| (place, channel.lt(place).select(earlier, value)));
    picked.expect("there is a value").1
}

/// Refuses a list that has neither one value for all channels, nor one for each.
pub(super) fn require_per_channel<T>(name: &str, values: &[T], channels: usize) -> Result<()> {
    require(
        values.len() == 1 || values.len() == channels,
        format_args!("{name} has {} values, but the picture has {channels} channels", values.len()),
    )
}
