//! Operators that give a picture another size.

use std::marker::PhantomData;

use hsdk_core::prelude::*;

use super::picture::{PictureShape, Pixel, axes, generate, pixels, resized};
use super::resampling::{Interpolation, resize};

/// Stretches a picture to a size, whatever its proportions. [`Interpolation`] has the conventions.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<T, S::Resized>, shape = resized::<S>(input, self.size)?)]
#[derive(Debug)]
pub struct Resize<T: Pixel, S: PictureShape> {
    size: [usize; 2],
    interpolation: Interpolation,
    types: PhantomData<(T, S)>,
}

impl<T: Pixel, S: PictureShape> Resize<T, S> {
    /// To `[rows, columns]`.
    pub fn new(size: [usize; 2], interpolation: Interpolation) -> Self {
        Self { size, interpolation, types: PhantomData }
    }
}

impl<T: Pixel, S: PictureShape> Capture for Resize<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let output = io.output.reshape(axes(io.output.extents()));
        resize(gpu, pixels(&io.input), output, self.size, self.interpolation)
    }
}

/// Where a [`Letterbox`] puts its input. With it a detector's boxes can be mapped back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The `[row, column]` of its top left pixel.
    pub corner: [usize; 2],
    /// Its `[rows, columns]`.
    pub size: [usize; 2],
}

impl Placement {
    /// Of a picture of `[rows, columns]` in a frame of `[rows, columns]`. Its shorter side is rounded to the nearest pixel,
    /// and where the margins cannot be equal, those above and on the left are the smaller.
    pub fn new(picture: [usize; 2], frame: [usize; 2]) -> Self {
        let ratios = [0, 1].map(|axis| frame[axis] as f64 / picture[axis] as f64);
        let scaled = |axis: usize| {
            (picture[axis] as f64 * ratios[0].min(ratios[1])).round_ties_even() as usize
        };
        let size = [0, 1].map(|axis| scaled(axis).max(1).min(frame[axis]));
        Self { corner: [0, 1].map(|axis| (frame[axis] - size[axis]) / 2), size }
    }
}

/// Resizes a picture to fit a frame, in its own proportions, and fills the rest. [`Placement`] says where it lies.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<T, S::Resized>, shape = resized::<S>(input, self.frame)?)]
#[derive(Debug)]
pub struct Letterbox<T: Pixel, S: PictureShape> {
    frame: [usize; 2],
    interpolation: Interpolation,
    fill: T,
    shape: PhantomData<S>,
}

impl<T: Pixel, S: PictureShape> Letterbox<T, S> {
    /// To `[rows, columns]`, with `fill` in each channel of the margins.
    pub fn new(frame: [usize; 2], interpolation: Interpolation, fill: T) -> Self {
        Self { frame, interpolation, fill, shape: PhantomData }
    }
}

impl<T: Pixel, S: PictureShape> Capture for Letterbox<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let [height, width, channels] = axes(io.input.extents());
        let Placement { corner, size } = Placement::new([height, width], self.frame);
        let fitted = gpu.scratch::<T, 3>([size[0], size[1], channels])?;
        resize(gpu, pixels(&io.input), &fitted, size, self.interpolation)?;
        let ([top, left], fitted) =
            (corner.map(|it| it as i32), fitted.border(Border::Constant(self.fill)));
        generate(gpu, io.output, |[y, x, channel]| fitted.at([y - top, x - left, channel]))
    }
}
