//! Operators that move whole pixels, and change none.

use std::marker::PhantomData;

use hsdk_core::prelude::*;

use super::picture::{PictureShape, axes, checked_axes, generate, pixels, resized};
use crate::checks::require;

/// Cuts a rectangle out, which must lie within the picture.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<T, S::Resized>, shape = self.corner(input).and(resized::<S>(input, self.size))?)]
#[derive(Debug)]
pub struct Crop<T: Element, S: PictureShape> {
    /// `None` for the middle.
    corner: Option<[usize; 2]>,
    size: [usize; 2],
    types: PhantomData<(T, S)>,
}

impl<T: Element, S: PictureShape> Crop<T, S> {
    /// The rectangle of `[rows, columns]` whose top left pixel is at `[row, column]`.
    pub fn new(corner: [usize; 2], size: [usize; 2]) -> Self {
        Self { corner: Some(corner), size, types: PhantomData }
    }

    /// The one in the middle. Where the margins cannot be equal, those above and on the left are the smaller.
    pub fn centre(size: [usize; 2]) -> Self {
        Self { corner: None, size, types: PhantomData }
    }

    fn corner(&self, input: S::Extents) -> Result<[usize; 2]> {
        let size = checked_axes(input).map(|_| self.size)?;
        let corner =
            self.corner.unwrap_or([0, 1].map(|axis| input[axis].saturating_sub(size[axis]) / 2));
        require(
            (0..2).all(|axis| corner[axis].saturating_add(size[axis]) <= input[axis]),
            format_args!("a rectangle of {size:?} at {corner:?} does not lie within {input:?}"),
        )?;
        Ok(corner)
    }
}

impl<T: Element, S: PictureShape> Capture for Crop<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let ([top, left], input) = (self.corner(io.input.extents())?, pixels(&io.input));
        generate(gpu, io.output, |[y, x, channel]| {
            input.at([y + top as i32, x + left as i32, channel])
        })
    }
}

/// Adds margins, as OpenCV's `copyMakeBorder` does. `Border::Mirror` is its `BORDER_REFLECT_101`.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<T, S::Resized>, shape = resized::<S>(input, self.size(checked_axes(input)?))?)]
#[derive(Debug)]
pub struct Pad<T: Element, S: PictureShape> {
    margins: [[usize; 2]; 2],
    border: Border<T>,
    shape: PhantomData<S>,
}

impl<T: Element, S: PictureShape> Pad<T, S> {
    /// Adds so many rows `[above, below]` and columns `[left, right]`, which hold what the border gives.
    pub fn new(rows: [usize; 2], columns: [usize; 2], border: Border<T>) -> Self {
        Self { margins: [rows, columns], border, shape: PhantomData }
    }

    fn size(&self, input: [usize; 3]) -> [usize; 2] {
        [0, 1].map(|axis| self.margins[axis].into_iter().fold(input[axis], usize::saturating_add))
    }
}

impl<T: Element, S: PictureShape> Capture for Pad<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let [top, left] = self.margins.map(|[before, _]| before as i32);
        let input = pixels(&io.input).border(self.border);
        generate(gpu, io.output, |[y, x, channel]| input.at([y - top, x - left, channel]))
    }
}

/// Mirrors a picture, as OpenCV's `flip` does.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<T, S>, shape = checked_axes(input).map(|_| input)?)]
#[derive(Debug)]
pub struct Flip<T: Element, S: PictureShape> {
    axis: usize,
    types: PhantomData<(T, S)>,
}

impl<T: Element, S: PictureShape> Flip<T, S> {
    /// Swaps left and right.
    pub fn left_right() -> Self {
        Self { axis: 1, types: PhantomData }
    }

    /// Swaps top and bottom.
    pub fn upside_down() -> Self {
        Self { axis: 0, types: PhantomData }
    }
}

impl<T: Element, S: PictureShape> Capture for Flip<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.copy(io.input.reverse(self.axis), io.output)
    }
}

/// Turns a picture by right angles, as OpenCV's `rotate` does. For other angles there is [`Warp`](crate::Warp).
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<T, S::Resized>, shape = resized::<S>(input, self.size(input)?)?)]
#[derive(Debug)]
pub struct Rotate<T: Element, S: PictureShape> {
    degrees: i32,
    types: PhantomData<(T, S)>,
}

impl<T: Element, S: PictureShape> Rotate<T, S> {
    /// By a multiple of 90 degrees, which may be negative.
    pub fn clockwise(degrees: i32) -> Self {
        Self { degrees, types: PhantomData }
    }

    fn size(&self, input: S::Extents) -> Result<[usize; 2]> {
        let (degrees, [height, width, _]) = (self.degrees, checked_axes(input)?);
        require(
            degrees % 90 == 0,
            format_args!("{degrees} degrees are no multiple of 90; use `Warp::rotation`"),
        )?;
        Ok(if degrees % 180 == 0 { [height, width] } else { [width, height] })
    }
}

impl<T: Element, S: PictureShape> Capture for Rotate<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let quarter_turns = self.degrees.rem_euclid(360) / 90;
        let turned =
            (0..quarter_turns).fold(pixels(&io.input), |it, _| it.reverse(0).permute([1, 0, 2]));
        gpu.copy(turned, io.output.reshape(axes(io.output.extents())))
    }
}
