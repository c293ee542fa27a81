//! Means over time, and over the rows of a block.

use std::marker::PhantomData;

use hsdk_core::prelude::*;

use super::block::checked_axes;
use crate::checks::require;

/// Gives the mean of each element over the tensors so far, which it keeps in `f64`. It takes any shape, but only one.
///
/// A restart begins anew.
#[operator(capture_eligible)]
#[input(input: Tensor<f32, S>)]
#[output(output: Tensor<f32, S>, shape = self.extents(input)?)]
#[derive(Debug)]
pub struct Average<S: Shape> {
    /// That of the newest tensor. `None` if all count alike.
    weight: Option<f64>,
    means: Buffer<f64>,
    seen: Buffer<u64>,
    shape: PhantomData<S>,
}

impl<S: Shape> Average<S> {
    /// All count alike.
    pub fn cumulative() -> Self {
        Self { weight: None, means: Buffer::zeros(0), seen: Buffer::zeros(1), shape: PhantomData }
    }

    /// The first tensor is taken as it is. Each later one moves the mean towards itself by this share, above 0 and at most 1.
    pub fn exponential(weight: f64) -> Self {
        Self { weight: Some(weight), ..Self::cumulative() }
    }

    fn extents(&self, input: S::Extents) -> Result<S::Extents> {
        let weight = self.weight.unwrap_or(1.0);
        require(
            weight > 0.0 && weight <= 1.0,
            format_args!("its weight must be above 0 and at most 1, not {weight}"),
        )?;
        Ok(input)
    }
}

impl<S: Shape> Capture for Average<S> {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        self.means = Buffer::zeros(cx.extents("input")?.iter().product());
        Ok(())
    }

    fn start(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        cx.gpu().fill(&self.means, 0.0)?;
        cx.gpu().fill(&self.seen, 0)
    }

    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let (len, extents) = (self.means.len(), io.input.extents());
        require(
            io.input.len() == len,
            format_args!("it averages tensors of {len} elements, but this is {extents:?}"),
        )?;
        gpu.map((io.input, &self.means), (io.output, &self.means), |(x, mean)| {
            let seen = self.seen.at([0]);
            let weight = match self.weight {
                None => 1.0 / (seen + 1).cast::<f64>(),
                Some(weight) => seen.eq(0).select(1.0, weight),
            };
            let mean =
                weight.eq(1.0).select::<f64>(0.0, mean * (1.0 - weight)) + x.cast::<f64>() * weight;
            (mean.cast(), mean)
        })?;
        gpu.map(&self.seen, &self.seen, |seen| seen + 1)
    }
}

/// Gives the mean of a block's rows, as `numpy.mean(block, axis=0)` does.
#[operator(capture_eligible)]
#[input(input: Tensor<f32, Dyn2>)]
#[output(output: Tensor<f32, Dyn1>, shape = [checked_axes(input)?[1]])]
#[derive(Debug, Default)]
pub struct MeanOfRows;

impl Capture for MeanOfRows {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let [rows, len] = io.input.extents();
        let sums = gpu.scratch::<f32, 1>([len])?;
        gpu.reduce(Sum, io.input, [0], &sums)?;
        gpu.map(&sums, io.output, |sum| sum / rows as f32)
    }
}
