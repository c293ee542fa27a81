//! Moves a signal along the spectrum.

use std::f32::consts::TAU;
use std::marker::PhantomData;

use hsdk_core::prelude::*;

use super::block::{BlockShape, Signal, axes, checked_axes, generate, rows};
use crate::checks::require;

/// A phase is counted in steps of one in so many of a turn. It so wraps by itself, and no rounding adds up.
const TURN: f64 = (1_u128 << 64) as f64;

/// Multiplies sample `n` of each row's stream by `exp(2πi · frequency · n)`, so that a positive frequency moves it upwards.
///
/// The phase runs on from block to block, and is zero at the start and after a restart.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<Complex<f32>, S>, shape = self.extents(input)?)]
#[derive(Debug)]
pub struct Mixer<T: Signal, S: BlockShape> {
    frequency: f64,
    /// That of the next block's first sample.
    phase: Buffer<i64>,
    types: PhantomData<(T, S)>,
}

impl<T: Signal, S: BlockShape> Mixer<T, S> {
    /// The frequency is in cycles per sample: hertz divided by the rate, from -0.5 to 0.5.
    pub fn new(frequency: f64) -> Self {
        Self { frequency, phase: Buffer::zeros(1), types: PhantomData }
    }

    fn extents(&self, input: S::Extents) -> Result<S::Extents> {
        require(
            self.frequency.abs() <= 0.5,
            format_args!(
                "its frequency must be -0.5 to 0.5 cycles per sample, not {}",
                self.frequency
            ),
        )?;
        checked_axes(input).map(|_| input)
    }
}

impl<T: Signal, S: BlockShape> Capture for Mixer<T, S> {
    fn start(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        cx.gpu().fill(&self.phase, 0)
    }

    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let (input, [_, len]) = (rows(&io.input), axes(io.input.extents()));
        let step = (self.frequency * TURN) as i128 as i64;
        generate(gpu, io.output, |index @ [_, place]| {
            let phase = self.phase.at([0]) + place.cast::<i64>() * step;
            T::to_complex(input.at(index))
                * Val::from_polar(1.0, phase.cast::<f32>() * (TAU / TURN as f32))
        })?;
        gpu.map(&self.phase, &self.phase, |phase| phase + step.wrapping_mul(len as i64))
    }
}
