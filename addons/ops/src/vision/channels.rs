//! Operators that mix a picture's channels, or put them in another order.

use std::marker::PhantomData;

use hsdk_core::prelude::*;

use super::picture::{PictureShape, Pixel, Rgb, checked_axes, pick, pixels};
use super::yuv::ColourMatrix;
use crate::checks::require;
use crate::without_parameters;

/// Gives each pixel's luma. With `Bt601` that is OpenCV's `COLOR_RGB2GRAY`.
#[operator(capture_eligible)]
#[input(input: Rgb<T>)]
#[output(output: Tensor<T, Dyn2>, shape = [input[0], input[1]])]
#[derive(Debug)]
pub struct RgbToGrey<T: Pixel>(ColourMatrix, PhantomData<T>);

impl<T: Pixel> RgbToGrey<T> {
    /// With the weights of this matrix.
    pub fn new(matrix: ColourMatrix) -> Self {
        Self(matrix, PhantomData)
    }
}

impl<T: Pixel> Capture for RgbToGrey<T> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let [red, green, blue] = self.0.weights();
        gpu.generate(io.output, |[y, x]| {
            let at = |channel: i32| io.input.at((y, x, channel)).cast::<f32>();
            T::nearest(at(0) * red + at(1) * green + at(2) * blue)
        })
    }
}

/// Makes a picture of some of the input's channels, as `picture[..., channels]` does in NumPy.
///
/// `[2, 1, 0]` turns RGB into BGR and back, `[0, 1, 2]` drops an alpha, and `[0, 0, 0]` turns grey into RGB.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<T, (Dyn, Dyn, Fixed<N>)>, shape = self.extents(input)?)]
#[derive(Debug)]
pub struct PickChannels<const N: usize, T: Element, S: PictureShape>(
    [usize; N],
    PhantomData<(T, S)>,
);

impl<const N: usize, T: Element, S: PictureShape> PickChannels<N, T, S> {
    /// Takes these, in this order.
    pub fn new(channels: [usize; N]) -> Self {
        Self(channels, PhantomData)
    }

    fn extents(&self, input: S::Extents) -> Result<[usize; 3]> {
        let [height, width, channels] = checked_axes(input)?;
        require(
            self.0.iter().all(|&it| it < channels),
            format_args!("it picks the channels {:?}, but the picture has {channels}", self.0),
        )?;
        checked_axes([height, width, N])
    }
}

impl<const N: usize, T: Element, S: PictureShape> Capture for PickChannels<N, T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let input = pixels(&io.input);
        gpu.generate(io.output, |[y, x, channel]| {
            pick(channel, self.0.map(|it| input.at((y, x, it as i32))))
        })
    }
}

/// Turns `[rows, columns, channels]` into `[channels, rows, columns]`, which most networks take.
#[operator(capture_eligible)]
#[input(input: Tensor<T, (H, W, C)>)]
#[output(output: Tensor<T, (C, H, W)>, shape = [input[2], input[0], input[1]])]
#[derive(Debug)]
pub struct ToPlanes<T: Element, H: Extent, W: Extent, C: Extent>(PhantomData<(T, H, W, C)>);
without_parameters!(ToPlanes<T: Element, H: Extent, W: Extent, C: Extent>);

impl<T: Element, H: Extent, W: Extent, C: Extent> Capture for ToPlanes<T, H, W, C> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.copy(io.input.permute([2, 0, 1]), io.output)
    }
}

/// Turns `[channels, rows, columns]` into `[rows, columns, channels]`.
#[operator(capture_eligible)]
#[input(input: Tensor<T, (C, H, W)>)]
#[output(output: Tensor<T, (H, W, C)>, shape = [input[1], input[2], input[0]])]
#[derive(Debug)]
pub struct FromPlanes<T: Element, H: Extent, W: Extent, C: Extent>(PhantomData<(T, H, W, C)>);
without_parameters!(FromPlanes<T: Element, H: Extent, W: Extent, C: Extent>);

impl<T: Element, H: Extent, W: Extent, C: Extent> Capture for FromPlanes<T, H, W, C> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.copy(io.input.permute([1, 2, 0]), io.output)
    }
}
