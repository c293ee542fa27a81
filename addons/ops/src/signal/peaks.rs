//! Finds the highest local maxima.

use std::marker::PhantomData;

use hsdk_core::prelude::*;

use super::block::{BlockShape, axes, rows};
use crate::checks::require;
use crate::scores::{largest, list_extents};

/// Lists the highest peaks of each row as `[position, height]`, the highest first. If there are too few, `[-1, NaN]` fills the list.
///
/// A peak is higher than its neighbours, as for `scipy.signal.argrelmax` with `order`. But a level top counts too, at its start, if
/// what follows it is lower. The first and the last sample are no peaks.
#[operator(capture_eligible)]
#[input(input: Tensor<f32, S>)]
#[output(output: Tensor<f32, S::Pairs>, shape = self.extents(input)?)]
#[derive(Debug)]
pub struct Peaks<S: BlockShape> {
    count: usize,
    neighbours: usize,
    is_circular: bool,
    interpolates: bool,
    shape: PhantomData<S>,
}

impl<S: BlockShape> Peaks<S> {
    /// Lists so many, up to 1,024. Each takes a pass over the row.
    pub fn new(count: usize) -> Self {
        Self { count, neighbours: 1, is_circular: false, interpolates: false, shape: PhantomData }
    }

    /// Compares each sample with so many on either side. The default is one.
    #[must_use]
    pub fn neighbours(self, neighbours: usize) -> Self {
        Self { neighbours, ..self }
    }

    /// The two ends are neighbours, as in the spectrum of a complex signal.
    #[must_use]
    pub fn circular(self) -> Self {
        Self { is_circular: true, ..self }
    }

    /// Gives the top of the parabola through each peak and the two samples beside it. The order stays that of the samples.
    #[must_use]
    pub fn interpolated(self) -> Self {
        Self { interpolates: true, ..self }
    }

    fn extents(&self, input: S::Extents) -> Result<<S::Pairs as Shape>::Extents> {
        let (neighbours, [_, len]) = (self.neighbours, axes(input));
        require(
            (1..len).contains(&neighbours),
            format_args!("it cannot compare with {neighbours} neighbours in a row of {len}"),
        )?;
        list_extents::<S>(input, self.count)
    }
}

impl<S: BlockShape> Capture for Peaks<S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let extents @ [count, len] = axes(io.input.extents());
        let input =
            rows(&io.input).border(if self.is_circular { Border::Wrap } else { Border::Clamp });
        // Equal neighbours make a run, and these are numbered.
        let (changes, runs) = (gpu.scratch::<u8, 2>(extents)?, gpu.scratch::<i32, 2>(extents)?);
        gpu.generate(&changes, |index @ [row, place]| {
            (place.gt(0) & input.at(index).ne(input.at([row, place - 1]))).cast()
        })?;
        gpu.prefix_sum(&changes, &runs)?;
        let (runs, steps) = (runs.border(Border::Constant(i32::MAX)), len.ilog2() + 1);
        let end_of_run = |row: Val<i32>, run: Val<i32>| {
            fold(0..steps, 0_i32, |end, step| {
                let further = end + (Val::from(1_i32) << (steps - 1 - step.cast::<u32>()));
                runs.at([row, further - 1]).le(run).select(further, end)
            })
        };

        let peaks = gpu.scratch::<f32, 2>(extents)?;
        gpu.generate(&peaks, |index @ [row, place]| {
            let (height, end) = (input.at(index), end_of_run(row, runs.at(index)));
            let mut behind = input.at([row, end]);
            if self.is_circular {
                behind =
                    behind.eq(height).select(input.at([row, end_of_run(row, 0.into())]), behind);
            }
            let is_peak = fold(1..=self.neighbours, height.gt(behind), |is_peak, distance| {
                is_peak
                    & height.gt(input.at([row, place - distance]))
                    & height.ge(input.at([row, place + distance]))
            });
            is_peak.select(height, f32::NAN)
        })?;

        let list = largest(gpu, &peaks, extents, self.count)?;
        if !self.interpolates {
            return gpu.copy(Flat(&list), io.output);
        }
        gpu.generate(io.output.reshape([count, self.count, 2]), |[row, rank, part]| {
            let [place, height] = [0, 1].map(|part| list.at((row, rank, part)));
            let [before, behind] =
                [-1, 1].map(|side| input.at([row, place.cast::<i32>() + side]) - height);
            let offset = 0.5 * (before - behind) / (before + behind);
            let top = part.eq(0).select(place + offset, height - 0.25 * (before - behind) * offset);
            // No parabola goes through an infinity.
            offset.is_nan().select(list.at([row, rank, part]), top)
        })
    }
}
