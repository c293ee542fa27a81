//! Operators that take each pixel from some other place, which need not be whole.

use std::marker::PhantomData;

use hsdk_core::prelude::*;

use super::picture::{PictureShape, Pixel, generate, pixels, resized};
use super::resampling::{Interpolation, bilinear};
use crate::checks::{require, require_finite};

/// Coordinates are kept below this, so that their neighbours do not overflow.
const FAR: f32 = (1 << 30) as f32;

#[derive(Debug)]
struct Sampler<T> {
    size: [usize; 2],
    interpolation: Interpolation,
    border: Border<T>,
}

impl<T: Pixel> Sampler<T> {
    fn new(size: [usize; 2]) -> Self {
        Self {
            size,
            interpolation: Interpolation::Bilinear,
            border: Border::Constant(T::default()),
        }
    }

    fn extents<S: PictureShape>(
        &self,
        input: S::Extents,
    ) -> Result<<S::Resized as Shape>::Extents> {
        require(
            matches!(self.interpolation, Interpolation::Nearest | Interpolation::Bilinear),
            format_args!(
                "it interpolates by `Nearest` or `Bilinear`, not by `{:?}`",
                self.interpolation
            ),
        )?;
        resized::<S>(input, self.size)
    }

    /// `source` gives the row and the column of the input, for those of the output.
    fn record<S: PictureShape>(
        &self,
        gpu: &mut Gpu<'_>,
        input: ReadView<'_, Tensor<T, S>>,
        output: WriteView<'_, Tensor<T, S::Resized>>,
        source: impl FnOnce([Val<i32>; 2]) -> [Val<f32>; 2],
    ) -> Result<()> {
        let input = pixels(&input).border(self.border);
        generate(gpu, output, |[y, x, channel]| {
            // `max` also takes a NaN outside.
            let place = source([y, x]).map(|it| it.max(-FAR).min(FAR));
            if self.interpolation == Interpolation::Nearest {
                let [y, x] = place.map(|it| it.round_ties_even().cast::<i32>());
                return input.at([y, x, channel]);
            }
            bilinear(place, |y, x| input.at([y, x, channel]))
        })
    }
}

macro_rules! sampler_options {
    () => {
        /// `Bilinear`, the default, or `Nearest`.
        #[must_use]
        pub fn interpolation(mut self, interpolation: Interpolation) -> Self {
            self.sampler.interpolation = interpolation;
            self
        }

        /// What lies outside the input. The default is zero.
        #[must_use]
        pub fn border(mut self, border: Border<T>) -> Self {
            self.sampler.border = border;
            self
        }
    };
}

/// Applies an affine map, as OpenCV's `warpAffine` does. The centre of the top left pixel is at (0, 0).
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<T, S::Resized>, shape = self.inverse().and(self.sampler.extents::<S>(input))?)]
#[derive(Debug)]
pub struct Warp<T: Pixel, S: PictureShape> {
    matrix: [[f64; 3]; 2],
    sampler: Sampler<T>,
    shape: PhantomData<S>,
}

impl<T: Pixel, S: PictureShape> Warp<T, S> {
    /// The matrix takes (x, y, 1) of the input to (x, y) of an output of `[rows, columns]`.
    pub fn new(matrix: [[f64; 3]; 2], size: [usize; 2]) -> Self {
        Self { matrix, sampler: Sampler::new(size), shape: PhantomData }
    }

    /// Turns the picture anticlockwise about (x, y), with the matrix of `getRotationMatrix2D`.
    pub fn rotation([x, y]: [f64; 2], degrees: f64, size: [usize; 2]) -> Self {
        let (sin, cos) = degrees.to_radians().sin_cos();
        Self::new([[cos, sin, x - cos * x - sin * y], [-sin, cos, y + sin * x - cos * y]], size)
    }

    sampler_options!();

    fn inverse(&self) -> Result<[[f32; 3]; 2]> {
        require_finite("an entry of its matrix", self.matrix.as_flattened())?;
        let [[xx, xy, x0], [yx, yy, y0]] = self.matrix;
        let adjugate = [[yy, -xy, xy * y0 - yy * x0], [-yx, xx, yx * x0 - xx * y0]];
        let inverse = adjugate.map(|row| row.map(|it| (it / (xx * yy - xy * yx)) as f32));
        require(
            inverse.as_flattened().iter().all(|it| it.is_finite()),
            format_args!("its matrix {:?} has no inverse", self.matrix),
        )?;
        Ok(inverse)
    }
}

impl<T: Pixel, S: PictureShape> Capture for Warp<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let [to_x, to_y] = self.inverse()?;
        self.sampler.record(gpu, io.input, io.output, |place| {
            let [y, x] = place.map(Val::<i32>::cast::<f32>);
            [to_y, to_x].map(|[of_x, of_y, offset]| x * of_x + (y * of_y + offset))
        })
    }
}

/// Takes each pixel from where a table says, as OpenCV's `remap` does with a `CV_32FC2` map. It undoes a lens's distortion.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<T, S::Resized>, shape = self.extents(input)?)]
#[derive(Debug)]
pub struct Remap<T: Pixel, S: PictureShape> {
    map: Buffer<f32>,
    sampler: Sampler<T>,
    shape: PhantomData<S>,
}

impl<T: Pixel, S: PictureShape> Remap<T, S> {
    /// For each pixel of an output of `[rows, columns]`, the map has an x and then a y of the input. A NaN lies far outside.
    pub fn new(map: Buffer<f32>, size: [usize; 2]) -> Self {
        Self { map, sampler: Sampler::new(size), shape: PhantomData }
    }

    sampler_options!();

    fn extents(&self, input: S::Extents) -> Result<<S::Resized as Shape>::Extents> {
        let (extents, size) = (self.sampler.extents::<S>(input)?, self.sampler.size);
        let (needed, len) = (2 * size[0] * size[1], self.map.len());
        require(
            len == needed,
            format_args!("a map for {size:?} has {needed} values, but this has {len}"),
        )?;
        Ok(extents)
    }
}

impl<T: Pixel, S: PictureShape> Capture for Remap<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let [height, width] = self.sampler.size;
        let map = self.map.reshape([height, width, 2]);
        self.sampler
            .record(gpu, io.input, io.output, |[y, x]| [1, 0].map(|part| map.at((y, x, part))))
    }
}
