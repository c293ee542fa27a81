//! What follows a network: from scores to probabilities, and to the best few.

use std::marker::PhantomData;

use hsdk_core::prelude::*;
use hsdk_core::{GpuVisible, Scratch};

use crate::checks::{MAX_POSITIONS, require};
use crate::signal::BlockShape;
use crate::signal::block::{axes, checked_axes, generate, rows, with_last};
use crate::vision::Pixel;
use crate::without_parameters;

const MAX_LISTED: usize = 1024;

/// Turns each row of scores into probabilities, as `scipy.special.softmax` does. It computes in `f32`, and does not overflow.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<f32, S>, shape = checked_axes(input).map(|_| input)?)]
#[derive(Debug)]
pub struct Softmax<T: Pixel, S: BlockShape>(PhantomData<(T, S)>);
without_parameters!(Softmax<T: Pixel, S: BlockShape>);

impl<T: Pixel, S: BlockShape> Capture for Softmax<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let (scores, extents @ [count, _]) = (rows(&io.input), axes(io.input.extents()));
        let (best, totals) = (gpu.scratch::<T, 1>([count])?, gpu.scratch::<f32, 1>([count])?);
        gpu.reduce(Max, scores, [1], &best)?;
        let weight = |index @ [row, _]: [Val<i32>; 2]| {
            (scores.at(index).cast::<f32>() - best.at([row]).cast::<f32>()).exp()
        };
        let weights = gpu.scratch::<f32, 2>(extents)?;
        gpu.generate(&weights, weight)?;
        gpu.reduce(Sum, &weights, [1], &totals)?;
        generate(gpu, io.output, |index @ [row, _]| weight(index) / totals.at([row]))
    }
}

/// Lists the largest values of each row as `[index, value]`, the largest first, as `torch.topk` does.
///
/// Of equal values the earlier comes first. A NaN is never listed, and if too few are left, `[-1, NaN]` fills the list.
#[operator(capture_eligible)]
#[input(input: Tensor<T, S>)]
#[output(output: Tensor<f32, S::Pairs>, shape = self.extents(input)?)]
#[derive(Debug)]
pub struct TopK<T: Pixel, S: BlockShape>(usize, PhantomData<(T, S)>);

impl<T: Pixel, S: BlockShape> TopK<T, S> {
    /// Lists so many, up to 1,024. Each takes a pass over the row.
    pub fn new(count: usize) -> Self {
        Self(count, PhantomData)
    }

    fn extents(&self, input: S::Extents) -> Result<<S::Pairs as Shape>::Extents> {
        let (count, [_, len]) = (self.0, axes(input));
        require(count <= len, format_args!("it cannot list {count} of {len} values"))?;
        list_extents::<S>(input, count)
    }
}

impl<T: Pixel, S: BlockShape> Capture for TopK<T, S> {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let list = largest(gpu, &rows(&io.input), axes(io.input.extents()), self.0)?;
        gpu.copy(Flat(&list), io.output)
    }
}

/// Those of a list of so many pairs for each row.
pub(crate) fn list_extents<S: BlockShape>(
    input: S::Extents,
    count: usize,
) -> Result<<S::Pairs as Shape>::Extents> {
    let [_, len] = checked_axes(input)?;
    require(
        len <= MAX_POSITIONS,
        format_args!("its rows may have {MAX_POSITIONS} values, not {len}"),
    )?;
    require(
        (1..=MAX_LISTED).contains(&count),
        format_args!("it lists 1 to {MAX_LISTED} values, not {count}"),
    )?;
    Ok(with_last::<S::Pairs>(input, &[count, 2]))
}

/// What [`TopK`] gives, as `[rows, count, 2]`. Each round finds the largest of the values that rank below the last.
///
/// It joins the list at the end, and the others move up. So all rounds have the same kernels, which are compiled once.
pub(crate) fn largest<'a>(
    gpu: &mut Gpu<'a>,
    values: &impl Elements<Item: Real, Place: GpuVisible, Rank = [usize; 2]>,
    extents @ [rows, _]: [usize; 2],
    count: usize,
) -> Result<Scratch<'a, f32, 3>> {
    let (values, end) = (values.border(Border::Clamp), count as i32 - 1);
    let mut list = gpu.scratch::<f32, 3>([rows, count, 2])?;
    gpu.generate(&list, |[_, _, part]| part.eq(0).select::<f32>(-1.0, f32::INFINITY))?;
    for _ in 0..count {
        let candidate = |index @ [row, place]: [Val<i32>; 2]| {
            let value = values.at(index).cast::<f32>();
            let [previous_place, previous_value] = [0, 1].map(|part| list.at((row, end, part)));
            let is_behind = value.eq(previous_value) & place.cast::<f32>().gt(previous_place);
            (value.lt(previous_value) | is_behind).select(value, f32::NAN)
        };
        let (candidates, best) = (gpu.scratch::<f32, 2>(extents)?, gpu.scratch::<i32, 1>([rows])?);
        gpu.generate(&candidates, candidate)?;
        gpu.reduce(ArgMax, &candidates, [1], &best)?;
        let next = gpu.scratch([rows, count, 2])?;
        gpu.generate(&next, |[row, rank, part]| {
            let (place, value) = (best.at([row]), candidate([row, best.at([row])]));
            let place = value.is_nan().select::<f32>(-1.0, place.cast::<f32>());
            let kept = list.at([row, (rank + 1).min(end), part]);
            rank.eq(end).select::<f32>(part.eq(0).select::<f32>(place, value), kept)
        })?;
        list = next;
    }
    Ok(list)
}
