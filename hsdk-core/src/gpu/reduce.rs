//! The calls that make few elements of many.

#![expect(clippy::needless_pass_by_value, reason = "views and references are passed alike")]

use hsdk_kernel::ir::Reducer;
use hsdk_kernel::trace::{self, Domain, Placed, Reduction};
use hsdk_kernel::{Element, ElementType, Integer, Scalar, Val};
use smallvec::SmallVec;

use super::elements::{Elements, WritableElements};
use super::handle::Gpu;
use super::located::{Locate, Located};
use super::operands::Flat;
use super::shapes;
use super::traced::{Request, check_distinct, overwritten};
use crate::base::{Failure, Result};
use crate::command::Operation;
use crate::tensor::GpuVisible;

impl Gpu<'_> {
    /// Combines the elements of `input` along some of its axes. `output` has the shape of the others, or is a buffer
    /// of that length.
    ///
    /// `reduction` is [`Sum`](crate::Sum), [`Min`](crate::Min), [`Max`](crate::Max), [`ArgMin`](crate::ArgMin) or
    /// [`ArgMax`](crate::ArgMax). The order in which floats are added depends only on the shape and the axes, so each
    /// back end gives the same bits, fused or not. The sum of no elements is zero, and the other reductions of none fail.
    ///
    /// ```
    /// # use hsdk_core::prelude::*;
    /// /// Adds up each colour of a picture.
    /// fn totals(gpu: &mut Gpu<'_>, rgb: &Tensor<u8, (Dyn, Dyn, Fixed<3>)>, totals: &Buffer<u64>) -> Result<()> {
    ///     gpu.reduce(Sum, rgb, [0, 1], totals)
    /// }
    /// ```
    pub fn reduce<How, R, W>(
        &mut self,
        _reduction: How,
        input: R,
        axes: impl AsRef<[usize]>,
        output: W,
    ) -> Result<()>
    where
        How: Reduction<R::Item, W::Item>,
        R: Elements<Place: GpuVisible>,
        W: WritableElements<Place: GpuVisible>,
    {
        let mut axes = SmallVec::<[_; 6]>::from_slice(axes.as_ref());
        axes.sort_unstable();
        let is_empty =
            self.reduce_located(How::REDUCER, input.locate()?, &axes, output.locate()?)?;
        if is_empty { self.fill(output, bytemuck::Zeroable::zeroed()) } else { Ok(()) }
    }

    /// Returns whether there is nothing to add up, and so has done nothing.
    fn reduce_located(
        &mut self,
        reducer: Reducer,
        input: Located<'_>,
        axes: &[usize],
        output: Located<'_>,
    ) -> Result<bool> {
        let geometry = input.geometry.with_last(axes)?;
        let (kept, others) = geometry.extents().split_at(geometry.extents().len() - axes.len());
        let (results, len) = (kept.iter().product::<usize>(), others.iter().product::<usize>());
        let given = output.geometry.extents();
        if output.geometry.len() != results
            || output.has_shape && results > 1 && !shapes::is_same_shape(kept, given)
        {
            let from = input.geometry.extents();
            return Err(Failure::msg(format_args!(
                "`reduce` along the axes {axes:?} of {from:?} gives the shape {kept:?}, but its output has {given:?}"
            )));
        }
        check_distinct("reduce", &output)?;
        if input.operand.aliases(output.operand) {
            return Err(overwritten("reduce"));
        }
        let [from, to] = [input, output].map(|it| it.operand.storage.element);
        check_types(reducer, [from, to], len)
            .map_err(|fault| Failure::msg(format_args!("`reduce` {fault}")))?;
        if geometry.is_empty() {
            return if reducer == Reducer::Sum || results == 0 {
                Ok(true)
            } else {
                Err(Failure::msg(format_args!(
                    "`reduce` has no elements to take the `{reducer:?}` of"
                )))
            };
        }

        let is_last_kept = input
            .geometry
            .extents()
            .iter()
            .rposition(|&it| it != 1)
            .is_some_and(|it| !axes.contains(&it));
        let placed = |it: Located<'_>, element, geometry| Placed {
            operand: it.operand.clone(),
            element,
            geometry,
            is_whole: it.is_whole,
        };
        let (input, target) =
            (placed(input, from, geometry), placed(output, to, output.geometry.reshape(kept)?));
        let mut holds = SmallVec::<[_; 3]>::new();
        let calls =
            trace::reduce(reducer, &input, (kept.len(), is_last_kept), &target, |element, len| {
                let (operand, hold) = self.take_scratch(element, len);
                holds.push(hold);
                operand
            });
        calls.into_iter().try_for_each(|call| self.enqueue(Operation::Traced(call))).map(|()| false)
    }

    /// Counts how many elements of `input` fall into each bin. `bin` gives an element's place in `counts`, and is called
    /// once, as the closure of a [`map`](Self::map) is. An element whose place is not in `counts` is not counted.
    ///
    /// ```
    /// # use hsdk_core::prelude::*;
    /// /// Counts twelve-bit pixels in 256 bins.
    /// fn levels(gpu: &mut Gpu<'_>, frame: &Tensor<u16, Dyn2>, counts: &Buffer<u32>) -> Result<()> {
    ///     gpu.histogram(frame, counts, |pixel| pixel >> 4)
    /// }
    /// ```
    pub fn histogram<R, W, B: Integer>(
        &mut self,
        input: R,
        counts: W,
        bin: impl FnOnce(Val<R::Item>) -> Val<B>,
    ) -> Result<()>
    where
        R: Elements<Place: GpuVisible>,
        W: WritableElements<Item = u32, Place: GpuVisible>,
    {
        let (source, target) = (input.locate()?, counts.locate()?);
        if !target.is_plain() {
            let own = self.scratch::<u32, 1>([target.geometry.len()])?;
            self.count(source, Locate::locate(&own)?, bin)?;
            return self.copy(Flat(&own), counts);
        }
        self.count(source, target, bin)
    }

    fn count<T: Element, B: Integer>(
        &mut self,
        mut input: Located<'_>,
        counts: Located<'_>,
        bin: impl FnOnce(Val<T>) -> Val<B>,
    ) -> Result<()> {
        let zeros = Operation::Fill { target: counts.operand.clone(), value: Scalar::new(0_u32) };
        if input.geometry.is_empty() || counts.geometry.is_empty() {
            return self.enqueue(zeros);
        }
        input.geometry = input.geometry.joined_from(0);
        let request = Request {
            name: "histogram",
            inputs: &mut [input],
            outputs: &mut [Located { is_whole: false, ..counts }],
        };
        let traced = request.trace(
            Domain::Counted(&input.geometry),
            |_| bin(trace::element(&input.geometry)),
            |bin| trace::count(bin, counts.geometry.len()),
        )?;
        // The counts are the last input.
        if traced.call.inputs.iter().rev().skip(1).any(|it| it.aliases(counts.operand)) {
            return Err(overwritten("histogram"));
        }
        self.enqueue(zeros)?;
        self.run(traced)
    }
}

/// Refuses an output whose type could not even hold one element, or the last position.
fn check_types(reducer: Reducer, [from, to]: [ElementType; 2], len: usize) -> Result<(), String> {
    let [from_part, to_part] = [from, to].map(|ty| ty.part().unwrap_or(ty));
    let bits = |ty: ElementType| 8 * ty.size() - usize::from(ty.is_signed_integer());
    let holds_each = from_part.is_integer() && to_part.size() >= from_part.size();
    match reducer {
        Reducer::Sum if to_part.is_integer() && !holds_each => Err(format!(
            "cannot add up {from}s in a {to}; give the output a wider type, or `cast` them in a `map` first"
        )),
        Reducer::ArgMin | Reducer::ArgMax if len as u128 > 1 << bits(to) => Err(format!(
            "cannot give a position among {len} elements as a {to}; give the output a wider type"
        )),
        _ => Ok(()),
    }
}
