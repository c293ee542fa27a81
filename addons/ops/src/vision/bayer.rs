//! From a sensor's mosaic to RGB.

use std::marker::PhantomData;

use hsdk_core::prelude::*;

use super::picture::{Pixel, Rgb, checked_axes, pick};
use crate::checks::require;

/// The colours of the top left two by two pixels, row by row, as data sheets and V4L2 name them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each name is its pattern")]
pub enum BayerPattern {
    Rggb,
    Grbg,
    Gbrg,
    Bggr,
}

/// Fills in each missing colour with the mean of its nearest two or four samples.
///
/// That is OpenCV's bilinear `COLOR_BayerRGGB2RGB` and its like, but for the outermost pixels: here the mosaic is
/// mirrored about them.
#[operator(capture_eligible)]
#[input(input: Tensor<T, Dyn2>)]
#[output(output: Rgb<T>, shape = extents(input)?)]
#[derive(Debug)]
pub struct BayerToRgb<T: Pixel>(BayerPattern, PhantomData<T>);

fn extents(input: [usize; 2]) -> Result<[usize; 3]> {
    let [height, width, _] = checked_axes(input)?;
    require(height.min(width) >= 2, format_args!("a mosaic of {input:?} lacks a colour"))?;
    Ok([height, width, 3])
}

impl<T: Pixel> BayerToRgb<T> {
    /// For a sensor with this pattern.
    pub fn new(pattern: BayerPattern) -> Self {
        Self(pattern, PhantomData)
    }
}

impl<T: Pixel> Capture for BayerToRgb<T> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let (red_row, red_column) = match self.0 {
            BayerPattern::Rggb => (0, 0),
            BayerPattern::Grbg => (0, 1),
            BayerPattern::Gbrg => (1, 0),
            BayerPattern::Bggr => (1, 1),
        };
        let mosaic = io.input.border(Border::Mirror);
        gpu.generate(io.output, |[y, x, channel]| {
            let at = |dy: i32, dx: i32| mosaic.at([y + dy, x + dx]).cast::<f32>();
            let (own, across, down) =
                (at(0, 0), (at(0, -1) + at(0, 1)) * 0.5, (at(-1, 0) + at(1, 0)) * 0.5);
            let diagonal = (at(-1, -1) + at(-1, 1) + at(1, -1) + at(1, 1)) * 0.25;
            let spread = |is_in_row: Val<bool>, is_in_column: Val<bool>| {
                is_in_row.select(
                    is_in_column.select::<f32>(own, across),
                    is_in_column.select::<f32>(down, diagonal),
                )
            };
            let (in_red_row, in_red_column) = ((y & 1).eq(red_row), (x & 1).eq(red_column));
            let green = (in_red_row ^ in_red_column).select(own, (across + down) * 0.5);
            T::nearest(pick(
                channel,
                [spread(in_red_row, in_red_column), green, spread(!in_red_row, !in_red_column)],
            ))
        })
    }
}
