//! Filters with a finite response, whose state lasts from block to block.

use std::f64::consts::{PI, TAU};
use std::marker::PhantomData;

use hsdk_core::prelude::*;

use super::block::{BlockShape, Signal, axes, checked_axes, generate, rows, with_last};
use crate::checks::require;
use crate::weights::{MAX_WEIGHTS, Weights};

/// Filters each row as one unbroken stream, as `scipy.signal.lfilter(taps, 1, stream)` does, and may keep only some samples.
///
/// Before the first block, and after a restart, the stream is taken to have been silent. Blocks may differ in length.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<T, S::Resized>, shape = self.extents(input)?)]
#[derive(Debug)]
pub struct Fir<T: Signal, S: BlockShape> {
    /// Or why there are none.
    taps: Result<Weights, String>,
    step: usize,
    /// The end of each row so far: one sample for each tap but the first.
    history: Buffer<T>,
    shape: PhantomData<S>,
}

impl<T: Signal, S: BlockShape> Fir<T, S> {
    /// With these taps, of which the first weighs the newest sample.
    pub fn new(taps: &[f32]) -> Self {
        Self::of(Ok(Weights::row(taps)))
    }

    /// With the taps of `scipy.signal.firwin(taps, cutoff, fs=1)`. The cutoff is in cycles per sample, so below 0.5.
    pub fn low_pass(taps: usize, cutoff: f64) -> Self {
        Self::of(low_pass(taps, cutoff))
    }

    /// Lowers the rate by a factor, behind the filter of `scipy.signal.decimate(stream, factor, ftype="fir", zero_phase=False)`.
    pub fn decimator(factor: usize) -> Self {
        let most = (MAX_WEIGHTS - 1) / 20;
        if !(2..=most).contains(&factor) {
            return Self::of(Err(format!("its factor must be 2 to {most}, not {factor}")));
        }
        Self::low_pass(20 * factor + 1, 0.5 / factor as f64).step_by(factor)
    }

    /// Computes only the first of each `step` results. The length of each block must be a multiple of that.
    #[must_use]
    pub fn step_by(self, step: usize) -> Self {
        Self { step, ..self }
    }

    fn of(taps: Result<Weights, String>) -> Self {
        Self { taps, step: 1, history: Buffer::zeros(0), shape: PhantomData }
    }

    fn taps(&self) -> Result<&Weights> {
        self.taps.as_ref().map_err(Failure::msg)
    }

    fn extents(&self, input: S::Extents) -> Result<<S::Resized as Shape>::Extents> {
        let (step, [_, len]) = (self.step, checked_axes(input)?);
        self.taps()?.check()?;
        require(
            len.is_multiple_of(step),
            format_args!("it keeps one sample in {step}, which does not divide a block of {len}"),
        )?;
        Ok(with_last::<S::Resized>(input, &[len / step]))
    }
}

/// The ideal filter's response under a Hamming window, with a gain of one.
fn low_pass(taps: usize, cutoff: f64) -> Result<Weights, String> {
    if !(1..=MAX_WEIGHTS).contains(&taps) {
        return Err(format!("it takes 1 to {MAX_WEIGHTS} taps, not {taps}"));
    }
    if !(cutoff > 0.0 && cutoff < 0.5) {
        return Err(format!(
            "its cutoff must lie between 0 and 0.5 cycles per sample, not at {cutoff}"
        ));
    }
    let middle = (taps - 1) as f64 / 2.0;
    let response = |tap: usize| match tap as f64 - middle {
        0.0 => TAU * cutoff,
        time => (TAU * cutoff * time).sin() / time * (0.54 + 0.46 * (PI * time / middle).cos()),
    };
    let gain: f64 = (0..taps).map(response).sum();
    Ok(Weights::new(vec![(0..taps).map(|tap| (response(tap) / gain) as f32).collect()]))
}

impl<T: Signal, S: BlockShape> Capture for Fir<T, S> {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        let [rows, _] = axes(cx.extents("input")?);
        self.history = Buffer::zeros(rows * (self.taps()?.extents()[1] - 1));
        Ok(())
    }

    fn start(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        cx.gpu().fill(&self.history, T::ZERO)
    }

    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let (taps, [count, len]) = (self.taps()?, axes(io.input.extents()));
        let kept = taps.extents()[1] - 1;
        let history = self.history.slice(..count * kept).reshape([count, kept]);
        let [step, before] = [self.step, kept].map(|it| it as i32);
        let (earlier, block) =
            (history.border(Border::Constant(T::ZERO)), rows(&io.input).border(Border::Clamp));

        let stream = gpu.scratch::<T, 2>([count, kept + len])?;
        gpu.generate(&stream, |[row, place]| {
            let in_block = place - before;
            in_block.lt(0).select(earlier.at([row, place]), block.at([row, in_block]))
        })?;
        generate(gpu, io.output, |[row, place]| {
            taps.sum(|[_, tap]| stream.at([row, place * step + before - tap]))
        })?;
        gpu.copy(stream.slice((.., len..)), history)
    }
}
