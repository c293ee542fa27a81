//! How strong each sample is. These operators take any shape.

use std::marker::PhantomData;

use hsdk_core::prelude::*;

use super::block::Signal;
use crate::checks::require;
use crate::without_parameters;

/// Gives each sample's absolute value, as `numpy.abs` does.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<f32, S>)]
#[derive(Debug)]
pub struct Magnitude<T: Signal, S: Shape>(PhantomData<(T, S)>);
without_parameters!(Magnitude<T: Signal, S: Shape>);

impl<T: Signal, S: Shape> Capture for Magnitude<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, io.output, T::magnitude)
    }
}

/// Gives the square of each sample's absolute value. This is what to average.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<f32, S>)]
#[derive(Debug)]
pub struct Power<T: Signal, S: Shape>(PhantomData<(T, S)>);
without_parameters!(Power<T: Signal, S: Shape>);

impl<T: Signal, S: Shape> Capture for Power<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, io.output, T::power)
    }
}

/// Gives each sample's absolute value in decibels, where 1 is 0 dB.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<f32, S>, shape = self.extents(input)?)]
#[derive(Debug)]
pub struct Decibels<T: Signal, S: Shape> {
    per_decade: f32,
    floor: f32,
    types: PhantomData<(T, S)>,
}

impl<T: Signal, S: Shape> Decibels<T, S> {
    /// `10 log10(x)`.
    pub fn of_power() -> Self {
        Self { per_decade: 10.0, floor: f32::NEG_INFINITY, types: PhantomData }
    }

    /// `20 log10(x)`.
    pub fn of_amplitude() -> Self {
        Self { per_decade: 20.0, ..Self::of_power() }
    }

    /// Gives no less than so many decibels. Without a floor, zero gives minus infinity.
    #[must_use]
    pub fn floor(self, floor: f32) -> Self {
        Self { floor, ..self }
    }

    fn extents(&self, input: S::Extents) -> Result<S::Extents> {
        require(self.floor < f32::INFINITY, format_args!("its floor cannot be {}", self.floor))
            .map(|()| input)
    }
}

impl<T: Signal, S: Shape> Capture for Decibels<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, io.output, |x| {
            (T::magnitude(x).log10() * self.per_decade).clamp(self.floor, f32::INFINITY)
        })
    }
}
