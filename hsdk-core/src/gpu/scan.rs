//! Prefix sums and compaction, made of ordinary steps on scratch tensors.

#![expect(clippy::needless_pass_by_value, reason = "views and references are passed alike")]

use bytemuck::Zeroable;
use hsdk_kernel::trace::{self, Border, fold};
use hsdk_kernel::{Geometry, Real, Val};
use smallvec::SmallVec;

use super::elements::{Elements, WritableElements};
use super::handle::Gpu;
use super::located::Located;
use super::traced::{Request, overwritten};
use super::{reads, shapes};
use crate::base::{Failure, Result};
use crate::tensor::GpuVisible;

/// How many elements are added one after the other.
const RUN: i32 = 16;

impl Gpu<'_> {
    /// Makes each element of `output` the sum of those of `input` up to and including its own place on the last axis.
    /// For another axis, [`permute`](Elements::permute) both.
    ///
    /// Each element is first cast to the output's type, in which integers wrap. The order in which floats are added
    /// depends only on the length.
    pub fn prefix_sum<R, W>(&mut self, input: R, output: W) -> Result<()>
    where
        R: Elements<Item: Real, Place: GpuVisible>,
        W: WritableElements<Item: Real, Place: GpuVisible>,
    {
        let (mut input, mut output) = (input.locate()?, output.locate()?);
        shapes::check_alike("prefix_sum", &[input], &[output])?;
        let model = if input.has_shape { input } else { output }.geometry;
        let extents = if model.extents().is_empty() { &[1] } else { model.extents() };
        (input.geometry, output.geometry) =
            (input.geometry.reshape(extents)?, output.geometry.reshape(extents)?);
        self.scan::<R::Item, W::Item>(input, output, true)
    }

    /// The outermost scan always has totals, so that its kernels serve every length.
    fn scan<T: Real, U: Real>(
        &mut self,
        input: Located<'_>,
        output: Located<'_>,
        is_outermost: bool,
    ) -> Result<()> {
        let mut extents: SmallVec<[usize; 6]> = output.geometry.extents().into();
        let last = extents.len() - 1;
        extents[last] = extents[last].div_ceil(RUN as usize);
        let run_sum = |point: &[Val<i32>], first: Val<i32>, end: Val<i32>| {
            fold(0..RUN, U::zeroed(), |sum, step| {
                let value = read::<T>(input, point, first + step).cast::<U>();
                step.lt(end).select(sum + value, sum)
            })
        };
        if extents[last] <= 1 && !is_outermost {
            return self.step(output, |point| run_sum(point, 0.into(), point[last] + 1));
        }

        let geometry = Geometry::dense(&extents);
        let scratch = [(); 2].map(|()| self.take_scratch(U::TYPE, geometry.len()));
        let [sums, totals] = scratch.each_ref().map(|it| Located {
            operand: &it.0,
            geometry,
            has_shape: true,
            is_whole: true,
        });
        self.step(sums, |point| run_sum(point, point[last] * RUN, RUN.into()))?;
        self.scan::<U, U>(sums, totals, false)?;
        self.step(output, |point| {
            let run = point[last] / RUN;
            read::<U>(totals, point, run - 1) + run_sum(point, run * RUN, point[last] % RUN + 1)
        })
    }

    fn step<U: Real>(
        &mut self,
        output: Located<'_>,
        function: impl FnOnce(&[Val<i32>]) -> Val<U>,
    ) -> Result<()> {
        let rank = output.geometry.extents().len();
        let request = Request { name: "prefix_sum", inputs: &mut [], outputs: &mut [output] };
        self.run(
            request
                .indexed(|| function(&(0..rank).map(trace::axis).collect::<SmallVec<[_; 6]>>()))?,
        )
    }

    /// Puts the elements of `input` that `keep` accepts at the start of `output`, in their order, and zeros after them.
    ///
    /// The one element of `count` gets the number that were accepted. If that exceeds the length of `output`, the last
    /// ones did not fit. `keep` is called once, as the closure of a [`map`](Self::map) is. To compact a picture, wrap it
    /// in [`Flat`](crate::Flat).
    pub fn compact<R, W, C>(
        &mut self,
        input: R,
        output: W,
        count: C,
        keep: impl FnOnce(Val<R::Item>) -> Val<bool>,
    ) -> Result<()>
    where
        R: Elements<Rank = [usize; 1], Place: GpuVisible>,
        W: WritableElements<Item = R::Item, Rank = [usize; 1], Place: GpuVisible>,
        C: WritableElements<Item = u32, Place: GpuVisible>,
    {
        let (len, counts) = (input.locate()?.geometry.len(), count.locate()?.geometry.len());
        if input.locate()?.operand.aliases(output.locate()?.operand) {
            return Err(overwritten("compact"));
        }
        if counts != 1 {
            return Err(Failure::msg(format_args!(
                "`compact` needs one element for its count, but is given {counts}"
            )));
        }
        let last = i32::try_from(len).map_err(|_| {
            Failure::msg(format_args!("`compact` takes at most {} elements", i32::MAX))
        })? - 1;
        let (flags, ranks) = (self.scratch::<u8, 1>([len])?, self.scratch::<u32, 1>([len])?);
        self.map(input.reshape([len]), &flags, |element| keep(element).cast())?;
        self.prefix_sum(&flags, &ranks)?;

        // Each place of the output searches for the first element that has more accepted up to it.
        let (values, steps) =
            (input.border(Border::Constant(R::Item::zeroed())), usize::BITS - len.leading_zeros());
        self.generate(output, |[place]| {
            let found = fold(0..steps, 0_i32, |low, step| {
                let next = low + (Val::from(1_i32) << (steps - step.cast::<u32>() - 1));
                ranks
                    .border(Border::Constant(u32::MAX))
                    .at([next - 1])
                    .le(place.cast::<u32>())
                    .select(next, low)
            });
            values.at([found])
        })?;
        self.map((), count, |()| ranks.border(Border::Constant(0)).at([last]))
    }
}

/// The element of a point's row at another place, or zero if there is none.
fn read<T: Real>(source: Located<'_>, point: &[Val<i32>], place: Val<i32>) -> Val<T> {
    let index: SmallVec<[_; 6]> = point[..point.len() - 1].iter().copied().chain([place]).collect();
    reads::at(Ok(source), &index, Some(Border::Constant(T::zeroed())))
}
