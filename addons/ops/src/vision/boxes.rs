//! Draws a list of boxes that is on the device.

use std::marker::PhantomData;

use hsdk_core::prelude::*;

use super::picture::{
    PictureShape, axes, checked_axes, generate, pick, pixels, require_per_channel,
};
use crate::checks::{MAX_POSITIONS, require};

/// So many boxes have a bit each in one mask.
const GROUP: usize = u32::BITS as usize;

/// Draws the outline of each row of `boxes`, which is `[left, top, right, bottom]` in pixels, as torchvision gives them.
///
/// The edges are rounded to the nearest pixel. A box includes its left and top ones and not the others, and its outline lies
/// within it. What is outside the picture is left out. A box without an area, or with a NaN, is not drawn, so fill a short
/// list with zeros.
#[operator(capture_eligible)]
#[input(picture: Tensor<T, S>)]
#[input(boxes: Tensor<f32, (Dyn, Fixed<4>)>)]
#[output(output: Tensor<T, S>, shape = self.extents(picture)?)]
#[derive(Debug)]
pub struct DrawBoxes<T: Element, S: PictureShape> {
    colour: Vec<T>,
    thickness: usize,
    shape: PhantomData<S>,
}

impl<T: Element, S: PictureShape> DrawBoxes<T, S> {
    /// The colour has one value for each channel, or one for all.
    pub fn new(colour: &[T], thickness: usize) -> Self {
        Self { colour: colour.to_vec(), thickness, shape: PhantomData }
    }

    fn extents(&self, picture: S::Extents) -> Result<S::Extents> {
        require_per_channel("its colour", &self.colour, checked_axes(picture)?[2])?;
        require(
            (1..=MAX_POSITIONS).contains(&self.thickness),
            format_args!("its thickness must be 1 to {MAX_POSITIONS}, not {}", self.thickness),
        )?;
        Ok(picture)
    }
}

impl<T: Element, S: PictureShape> Capture for DrawBoxes<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let ([height, width, _], groups) =
            (axes(io.picture.extents()), io.boxes.extents()[0].div_ceil(GROUP));
        let boxes = io.boxes.border(Border::Constant(0.0));
        // For each row or column: which boxes it crosses, and then which of their insides. A pixel so tests a group at once.
        let mut crossings = |len: usize, side: i32| -> Result<_> {
            let masks = gpu.scratch::<u32, 3>([groups, len, 2])?;
            gpu.generate(&masks, |[group, place, is_inside]| {
                let (place, margin) =
                    (place.cast::<f32>(), is_inside.cast::<f32>() * self.thickness as f32);
                fold(0..GROUP, 0_u32, |mask, bit| {
                    let [start, end] = [side, side + 2]
                        .map(|it| boxes.at((group * GROUP as i32 + bit, it)).round_ties_even());
                    mask | (place.ge(start + margin) & place.lt(end - margin)).cast::<u32>()
                        << bit.cast::<u32>()
                })
            })?;
            Ok(masks)
        };
        let (columns, rows, picture) =
            (crossings(width, 0)?, crossings(height, 1)?, pixels(&io.picture));
        generate(gpu, io.output, |index @ [y, x, channel]| {
            let outlines = fold(0..groups, 0_u32, |outlines, group| {
                let [whole, inside] =
                    [0, 1].map(|part| rows.at((group, y, part)) & columns.at((group, x, part)));
                outlines | whole & !inside
            });
            outlines
                .eq(0)
                .select(picture.at(index), pick(channel, self.colour.iter().map(|&it| it.into())))
        })
    }
}
