//! Linear filters on pictures. Each channel is filtered by itself, and only the result is rounded.

use std::marker::PhantomData;

use hsdk_core::prelude::*;
use hsdk_core::{Bordered, GpuVisible};

use super::picture::{PictureShape, Pixel, axes, checked_axes, generate, pixels};
use crate::checks::require;
use crate::weights::{MAX_WEIGHTS, Weights};

/// Convolves a picture with weights, as `scipy.ndimage.convolve` does. Their centre is at half their extents, rounded down.
///
/// OpenCV's `filter2D` and `sepFilter2D` correlate, so reverse weights that were meant for those. To keep negative results
/// of bytes, [`Convert`](crate::Convert) them to `f32` first.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<T, S>, shape = self.extents(input)?)]
#[derive(Debug)]
pub struct Convolve<T: Pixel, S: PictureShape> {
    /// The first of two passes.
    across: Option<Weights>,
    weights: Weights,
    border: Border<T>,
    shape: PhantomData<S>,
}

impl<T: Pixel, S: PictureShape> Convolve<T, S> {
    /// With these rows of weights.
    pub fn new(rows: &[impl AsRef<[f32]>]) -> Self {
        let weights = Weights::new(rows.iter().map(|row| row.as_ref().to_vec()).collect());
        Self { across: None, weights, border: Border::Mirror, shape: PhantomData }
    }

    /// With the product of a column and a row of weights, in two passes.
    pub fn separable(down: &[f32], across: &[f32]) -> Self {
        let (across, weights) = (Some(Weights::row(across)), Weights::column(down));
        Self { across, weights, border: Border::Mirror, shape: PhantomData }
    }

    /// What lies outside the picture. The default is `Mirror`, as in OpenCV.
    #[must_use]
    pub fn border(self, border: Border<T>) -> Self {
        Self { border, ..self }
    }

    fn extents(&self, input: S::Extents) -> Result<S::Extents> {
        self.across.iter().chain([&self.weights]).try_for_each(Weights::check)?;
        checked_axes(input).map(|_| input)
    }

    fn apply(
        &self,
        gpu: &mut Gpu<'_>,
        input: ReadView<'_, Tensor<T, S>>,
        output: WriteView<'_, Tensor<T, S>>,
    ) -> Result<()> {
        let picture = pixels(&input).border(self.border);
        let Some(across) = &self.across else {
            return generate(gpu, output, |index| {
                T::nearest(convolved(picture, &self.weights, index))
            });
        };
        let rows = gpu.scratch::<f32, 3>(axes(input.extents()))?;
        gpu.generate(&rows, |index| convolved(picture, across, index))?;
        let rows = rows.border(match self.border {
            Border::Constant(value) => Border::Constant(value.into() * across.total()),
            Border::Clamp => Border::Clamp,
            Border::Mirror => Border::Mirror,
            Border::Wrap => Border::Wrap,
        });
        generate(gpu, output, |index| T::nearest(convolved(rows, &self.weights, index)))
    }
}

fn convolved<R: Elements<Item: Real, Place: GpuVisible>>(
    picture: Bordered<'_, R, [usize; 3]>,
    weights: &Weights,
    [y, x, channel]: [Val<i32>; 3],
) -> Val<f32> {
    let [middle_row, middle_column] = weights.extents().map(|it| (it / 2) as i32);
    weights.sum(|[row, column]| {
        picture.at([y + middle_row - row, x + middle_column - column, channel]).cast()
    })
}

impl<T: Pixel, S: PictureShape> Capture for Convolve<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        self.apply(gpu, io.input, io.output)
    }
}

/// Blurs a picture, as OpenCV's `GaussianBlur` does when it is given a size and a sigma.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<T, S>, shape = self.extents(input)?)]
#[derive(Debug)]
pub struct Gaussian<T: Pixel, S: PictureShape> {
    sigma: f32,
    size: usize,
    convolve: Convolve<T, S>,
}

impl<T: Pixel, S: PictureShape> Gaussian<T, S> {
    /// With this standard deviation in pixels. The weights reach four times as far, as in `scipy.ndimage.gaussian_filter`.
    pub fn new(sigma: f32) -> Self {
        Self::with_size(sigma, ((4.0 * sigma).round() as usize).saturating_mul(2) | 1)
    }

    /// With an odd number of weights each way.
    pub fn with_size(sigma: f32, size: usize) -> Self {
        let bell = |place: usize| {
            (-0.5 * ((place as f64 - (size / 2) as f64) / f64::from(sigma)).powi(2)).exp()
        };
        let places = 0..size.min(MAX_WEIGHTS);
        let total: f64 = places.clone().map(bell).sum();
        let weights: Vec<_> = places.map(|place| (bell(place) / total) as f32).collect();
        Self { sigma, size, convolve: Convolve::separable(&weights, &weights) }
    }

    /// What lies outside the picture. The default is `Mirror`, as in OpenCV.
    #[must_use]
    pub fn border(self, border: Border<T>) -> Self {
        Self { convolve: self.convolve.border(border), ..self }
    }

    fn extents(&self, input: S::Extents) -> Result<S::Extents> {
        let Self { sigma, size, .. } = *self;
        require(
            sigma > 0.0 && sigma.is_finite(),
            format_args!("its sigma must be positive and finite, not {sigma}"),
        )?;
        require(
            size % 2 == 1 && size < MAX_WEIGHTS,
            format_args!("its size must be odd and below {MAX_WEIGHTS}, not {size}"),
        )?;
        self.convolve.extents(input)
    }
}

impl<T: Pixel, S: PictureShape> Capture for Gaussian<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        self.convolve.apply(gpu, io.input, io.output)
    }
}

/// Gives a gradient as `f32`, as OpenCV's `Sobel` does with a size of 3: it is not scaled, so a slope of one gives 8.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<f32, S>, shape = checked_axes(input).map(|_| input)?)]
#[derive(Debug)]
pub struct Sobel<T: Pixel, S: PictureShape> {
    combine: fn([Val<f32>; 2]) -> Val<f32>,
    border: Border<T>,
    shape: PhantomData<S>,
}

impl<T: Pixel, S: PictureShape> Sobel<T, S> {
    fn new(combine: fn([Val<f32>; 2]) -> Val<f32>) -> Self {
        Self { combine, border: Border::Mirror, shape: PhantomData }
    }

    /// It is positive where the picture gets brighter to the right.
    pub fn x() -> Self {
        Self::new(|[x, _]| x)
    }

    /// It is positive where the picture gets brighter downwards.
    pub fn y() -> Self {
        Self::new(|[_, y]| y)
    }

    /// The length of the two together.
    pub fn magnitude() -> Self {
        Self::new(|[x, y]| (x * x + y * y).sqrt())
    }

    /// What lies outside the picture. The default is `Mirror`, as in OpenCV.
    #[must_use]
    pub fn border(self, border: Border<T>) -> Self {
        Self { border, ..self }
    }
}

impl<T: Pixel, S: PictureShape> Capture for Sobel<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let input = pixels(&io.input).border(self.border);
        generate(gpu, io.output, |[y, x, channel]| {
            let at = |dy: i32, dx: i32| input.at([y + dy, x + dx, channel]).cast::<f32>();
            let column = |dx| at(-1, dx) + 2.0 * at(0, dx) + at(1, dx);
            let row = |dy| at(dy, -1) + 2.0 * at(dy, 0) + at(dy, 1);
            (self.combine)([column(1) - column(-1), row(1) - row(-1)])
        })
    }
}
