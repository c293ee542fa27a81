//! What a picture's values are like.

use std::marker::PhantomData;

use hsdk_core::prelude::*;

use super::picture::{PictureShape, Pixel, axes, checked_axes, pick, pixels};
use crate::without_parameters;

/// Gives a row for each channel: `[minimum, maximum, mean, deviation]`, as OpenCV's `minMaxLoc` and `meanStdDev` do.
///
/// The deviation is that of the whole population. The sums are in `f64`. The extremes pass over a NaN, and the others do not.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<f32, (Dyn, Fixed<4>)>, shape = [checked_axes(input)?[2], 4])]
#[derive(Debug)]
pub struct Statistics<T: Pixel, S: PictureShape>(PhantomData<(T, S)>);
without_parameters!(Statistics<T: Pixel, S: PictureShape>);

impl<T: Pixel, S: PictureShape> Capture for Statistics<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let (input, extents @ [height, width, channels]) =
            (pixels(&io.input), axes(io.input.extents()));
        let (least, most) = (gpu.scratch::<T, 1>([channels])?, gpu.scratch::<T, 1>([channels])?);
        gpu.reduce(Min, input, [0, 1], &least)?;
        gpu.reduce(Max, input, [0, 1], &most)?;

        let (sum, spread) =
            (gpu.scratch::<f64, 1>([channels])?, gpu.scratch::<f64, 1>([channels])?);
        gpu.reduce(Sum, input, [0, 1], &sum)?;
        let share = ((height * width) as f64).recip();
        let squares = gpu.scratch::<f64, 3>(extents)?;
        gpu.generate(&squares, |index @ [.., channel]| {
            let distance = input.at(index).cast::<f64>() - sum.at([channel]) * share;
            distance * distance
        })?;
        gpu.reduce(Sum, &squares, [0, 1], &spread)?;

        gpu.generate(io.output, |[channel, column]| {
            let [mean, variance] = [&sum, &spread].map(|it| it.at([channel]) * share);
            pick(
                column,
                [
                    least.at([channel]).cast(),
                    most.at([channel]).cast(),
                    mean.cast(),
                    variance.sqrt().cast(),
                ],
            )
        })
    }
}
