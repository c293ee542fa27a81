//! Operators that count a picture's levels.

use std::marker::PhantomData;
use std::ops::Range;

use hsdk_core::prelude::*;

use super::picture::{PictureShape, Pixel, axes, checked_axes, pixels};
use crate::checks::{MAX_POSITIONS, require, require_finite};

/// Refuses a picture whose pixels a `u32` could not count.
fn countable_axes(input: impl AsRef<[usize]>) -> Result<[usize; 3]> {
    let axes @ [height, width, _] = checked_axes(input)?;
    require(
        u32::try_from(height * width).is_ok(),
        format_args!("{height} by {width} pixels are too many to count"),
    )?;
    Ok(axes)
}

/// Counts each channel's values in bins of equal width, and gives `[channels, bins]`.
///
/// As in OpenCV's `calcHist`, a bin includes its lower end and not its upper, and values outside the range are left out.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<u32, Dyn2>, shape = self.extents(input)?)]
#[derive(Debug)]
pub struct Histogram<T: Pixel, S: PictureShape> {
    bins: usize,
    range: Range<f32>,
    types: PhantomData<(T, S)>,
}

impl<T: Pixel, S: PictureShape> Histogram<T, S> {
    /// `Histogram::new(256, 0.0..256.0)` has a bin for each byte.
    pub fn new(bins: usize, range: Range<f32>) -> Self {
        Self { bins, range, types: PhantomData }
    }

    fn extents(&self, input: S::Extents) -> Result<[usize; 2]> {
        let (Self { bins, range, .. }, [.., channels]) = (self, countable_axes(input)?);
        require_finite("its range", &[range.start, range.end])?;
        require(range.start < range.end, format_args!("its range {range:?} is empty"))?;
        let most = MAX_POSITIONS / channels;
        require((1..=most).contains(bins), format_args!("it takes 1 to {most} bins, not {bins}"))?;
        Ok([channels, *bins])
    }
}

impl<T: Pixel, S: PictureShape> Capture for Histogram<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let (input, bins, Range { start, end }) =
            (pixels(&io.input), self.bins as i32, self.range.clone());
        let places = gpu.scratch::<i32, 3>(axes(io.input.extents()))?;
        gpu.generate(&places, |index @ [.., channel]| {
            let value = input.at(index).cast::<f32>();
            // In this order and precision a value on the edge between two bins is not rounded into the lower.
            let bin = (value.cast::<f64>() - f64::from(start)) * f64::from(bins)
                / (f64::from(end) - f64::from(start));
            (value.ge(start) & value.lt(end))
                .select(channel * bins + bin.cast::<i32>().min(bins - 1), -1)
        })?;
        gpu.histogram(&places, io.output, |place| place)
    }
}

/// Spreads the levels of a grey picture so that each is about as common, as OpenCV's `equalizeHist` does.
#[operator(capture_eligible)]
#[input(input: Tensor<u8, Dyn2>)]
#[output(output: Tensor<u8, Dyn2>, shape = countable_axes(input).map(|_| input)?)]
#[derive(Debug, Default)]
pub struct Equalise;

impl Capture for Equalise {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let (counts, at_most) = (gpu.scratch::<u32, 1>([256])?, gpu.scratch::<u32, 1>([256])?);
        gpu.histogram(io.input, &counts, |level| level)?;
        gpu.prefix_sum(&counts, &at_most)?;

        let (pixels, levels) = (io.input.len() as u32, gpu.scratch::<u8, 1>([256])?);
        gpu.generate(&levels, |[level]| {
            let darkest =
                fold(0..256, 0_u32, |first, it| first.eq(0).select(counts.at([it]), first));
            let brighter = at_most.at([level]).max(darkest) - darkest;
            let spread =
                u8::nearest(brighter.cast::<f32>() * (255.0 / (pixels - darkest).cast::<f32>()));
            darkest.eq(pixels).select(level.cast::<u8>(), spread)
        })?;
        gpu.map(io.input, io.output, |level| levels.at([level.cast::<i32>()]))
    }
}
