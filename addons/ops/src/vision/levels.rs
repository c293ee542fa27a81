//! Operators that compute each element from those at the same place.

use std::marker::PhantomData;

use hsdk_core::ElementType;
use hsdk_core::prelude::*;

use super::picture::{
    PictureShape, Pixel, checked_axes, generate, pick, pixels, require_per_channel,
};
use crate::checks::{require, require_finite};
use crate::setting::Setting;

/// Gives `x * scale + offset` as a `U`, rounded and saturated, as OpenCV's `convertTo` does. It takes any shape.
///
/// Name only the new type: `Convert::<f16, _, _>::new()`.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<U, S>, shape = self.extents(input)?)]
#[derive(Debug)]
pub struct Convert<U: Pixel, T: Real, S: Shape> {
    scale_and_offset: Option<[f32; 2]>,
    types: PhantomData<(U, T, S)>,
}

impl<U: Pixel, T: Real, S: Shape> Convert<U, T, S> {
    /// Keeps the values.
    pub fn new() -> Self {
        Self { scale_and_offset: None, types: PhantomData }
    }

    /// Multiplies them by `scale`, and then adds `offset`.
    pub fn scaled(scale: f32, offset: f32) -> Self {
        Self { scale_and_offset: Some([scale, offset]), types: PhantomData }
    }

    fn extents(&self, input: S::Extents) -> Result<S::Extents> {
        require_finite("its scale and offset", self.scale_and_offset.as_slice().as_flattened())
            .map(|()| input)
    }
}

impl<U: Pixel, T: Real, S: Shape> Default for Convert<U, T, S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<U: Pixel, T: Real, S: Shape> Capture for Convert<U, T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, io.output, |x| {
            let x = x.cast::<f32>();
            U::nearest(self.scale_and_offset.map_or(x, |[scale, offset]| x * scale + offset))
        })
    }
}

/// Gives `(x / full_scale - mean) / deviation` for each channel, as torchvision's `ToTensor` and `Normalize` do together.
///
/// The [full scale](Pixel::FULL_SCALE) is 255 for bytes, and 1 for floats.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<f32, S>, shape = self.extents(input)?)]
#[derive(Debug)]
pub struct Normalise<T: Pixel, S: PictureShape> {
    mean: Vec<f32>,
    deviation: Vec<f32>,
    types: PhantomData<(T, S)>,
}

impl<T: Pixel, S: PictureShape> Normalise<T, S> {
    /// Each list has one value for each channel, or one for all.
    pub fn new(mean: &[f32], deviation: &[f32]) -> Self {
        Self { mean: mean.to_vec(), deviation: deviation.to_vec(), types: PhantomData }
    }

    /// With the RGB statistics that networks trained on ImageNet expect.
    pub fn imagenet() -> Self {
        Self::new(&[0.485, 0.456, 0.406], &[0.229, 0.224, 0.225])
    }

    fn extents(&self, input: S::Extents) -> Result<S::Extents> {
        let [.., channels] = checked_axes(input)?;
        for (name, values) in [("its mean", &self.mean), ("its deviation", &self.deviation)] {
            require_per_channel(name, values, channels)?;
            require_finite(name, values)?;
        }
        require(
            self.deviation.iter().all(|&it| it >= f32::MIN_POSITIVE),
            format_args!("its deviation must be positive, not {:?}", self.deviation),
        )?;
        Ok(input)
    }
}

impl<T: Pixel, S: PictureShape> Capture for Normalise<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let input = pixels(&io.input);
        generate(gpu, io.output, |index @ [.., channel]| {
            let mean = pick(channel, self.mean.iter().map(|it| Val::from(it * T::FULL_SCALE)));
            let gain = pick(
                channel,
                self.deviation.iter().map(|it| Val::from((it * T::FULL_SCALE).recip())),
            );
            (input.at(index).cast::<f32>() - mean) * gain
        })
    }
}

/// Treats what is above a level in one way, and the rest in another, as OpenCV's `threshold` does. It takes any shape.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<T, S>, shape = self.extents(input)?)]
#[derive(Debug)]
pub struct Threshold<T: Pixel, S: Shape> {
    level: Setting,
    above: Outcome<T>,
    otherwise: Outcome<T>,
    shape: PhantomData<S>,
}

#[derive(Clone, Copy, Debug)]
enum Outcome<T> {
    Kept,
    Level,
    Value(T),
}

impl<T: Pixel, S: Shape> Threshold<T, S> {
    fn new(level: impl Into<Setting>, above: Outcome<T>, otherwise: Outcome<T>) -> Self {
        Self { level: level.into(), above, otherwise, shape: PhantomData }
    }

    /// `value` above the level, and otherwise zero.
    pub fn binary(level: impl Into<Setting>, value: T) -> Self {
        Self::new(level, Outcome::Value(value), Outcome::Value(T::default()))
    }

    /// Zero above the level, and otherwise `value`.
    pub fn binary_inverted(level: impl Into<Setting>, value: T) -> Self {
        Self::new(level, Outcome::Value(T::default()), Outcome::Value(value))
    }

    /// Lowers what is above the level to it. For integers the level is rounded down.
    pub fn truncate(level: impl Into<Setting>) -> Self {
        Self::new(level, Outcome::Level, Outcome::Kept)
    }

    /// Keeps what is above the level, and sets the rest to zero.
    pub fn to_zero(level: impl Into<Setting>) -> Self {
        Self::new(level, Outcome::Kept, Outcome::Value(T::default()))
    }

    /// Sets what is above the level to zero, and keeps the rest.
    pub fn to_zero_inverted(level: impl Into<Setting>) -> Self {
        Self::new(level, Outcome::Value(T::default()), Outcome::Kept)
    }

    fn extents(&self, input: S::Extents) -> Result<S::Extents> {
        self.level.check(|level| require_finite("its level", &[level])).map(|()| input)
    }
}

impl<T: Pixel, S: Shape> Capture for Threshold<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, io.output, |x| {
            let level = self.level.val();
            let [above, otherwise] = [self.above, self.otherwise].map(|outcome| match outcome {
                Outcome::Kept => x,
                Outcome::Level if ElementType::of::<T>().is_integer() => level.floor().cast(),
                Outcome::Level => level.cast(),
                Outcome::Value(value) => Val::from(value),
            });
            x.cast::<f32>().gt(level).select::<T>(above, otherwise)
        })
    }
}

/// Gives `base * (1 - opacity) + overlay * opacity`, as OpenCV's `addWeighted` does. It takes any two tensors of one shape.
#[operator(capture_eligible)]
#[input(base: Tensor<T, S>)]
#[input(overlay: Tensor<T, S>)]
#[output(output: Tensor<T, S>, shape = self.extents(base, overlay)?)]
#[derive(Debug)]
pub struct Blend<T: Pixel, S: Shape> {
    opacity: Setting,
    types: PhantomData<(T, S)>,
}

impl<T: Pixel, S: Shape> Blend<T, S> {
    /// With the overlay's opacity, from 0 to 1.
    pub fn new(opacity: impl Into<Setting>) -> Self {
        Self { opacity: opacity.into(), types: PhantomData }
    }

    fn extents(&self, base: S::Extents, overlay: S::Extents) -> Result<S::Extents> {
        require(
            base == overlay,
            format_args!("its base is {base:?}, but its overlay is {overlay:?}"),
        )?;
        self.opacity.check(|it| {
            require((0.0..=1.0).contains(&it), format_args!("its opacity must be 0 to 1, not {it}"))
        })?;
        Ok(base)
    }
}

impl<T: Pixel, S: Shape> Capture for Blend<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map((io.base, io.overlay), io.output, |(base, overlay)| {
            let opacity = self.opacity.val();
            T::nearest(base.cast::<f32>() * (1.0 - opacity) + overlay.cast::<f32>() * opacity)
        })
    }
}
