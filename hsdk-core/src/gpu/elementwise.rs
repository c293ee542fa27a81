//! The calls that compute each element of their outputs by itself.

#![expect(clippy::needless_pass_by_value, reason = "views and references are passed alike")]

use hsdk_kernel::{Element, Scalar, Val, trace};

use super::elements::{Elements, WritableElements};
use super::handle::Gpu;
use super::located::Located;
use super::shapes;
use super::sides::{MapInputs, MapOutputs, side};
use super::traced::Request;
use crate::base::Result;
use crate::command::Operation;
use crate::tensor::{GpuVisible, MemoryKind};

impl Gpu<'_> {
    /// Sets every element of `target` to `value`.
    pub fn fill<W: WritableElements<Place: GpuVisible>>(
        &mut self,
        target: W,
        value: W::Item,
    ) -> Result<()> {
        self.fill_located(target.locate()?, value)
    }

    pub(super) fn fill_located<T: Element>(&mut self, target: Located<'_>, value: T) -> Result<()> {
        // The driver fills with words of at most 32 bits.
        if target.is_plain() && size_of_val(&value) <= 4 {
            return self.enqueue(Operation::Fill {
                target: target.operand.clone(),
                value: Scalar::new(value),
            });
        }
        let request = Request { name: "fill", inputs: &mut [], outputs: &mut [target] };
        self.run(request.elementwise(|_| Val::from(value))?)
    }

    /// Copies `source` to `target`, between any kinds of memory. Two tensors must have one shape, and a
    /// [`Buffer`](crate::Buffer) or a [`Flat`](crate::Flat) as many elements as the other side.
    ///
    /// A view or a strided tensor is copied by a kernel, so then neither side may be pageable.
    pub fn copy<R: Elements, W: WritableElements<Item = R::Item>>(
        &mut self,
        source: R,
        target: W,
    ) -> Result<()> {
        let (source, target) = (source.locate()?, target.locate()?);
        if source.is_plain() && target.is_plain() {
            shapes::check_alike("copy", &[source], &[target])?;
            return self.copy_as(None, source.operand, target.operand);
        }
        if [source, target].iter().any(|it| it.operand.storage.memory == MemoryKind::Pageable) {
            return Err("`copy` takes pageable memory only whole, and to or from a whole contiguous tensor; go through a \
                `scratch` tensor, or make the port `Pinned`"
                .into());
        }
        self.copy_by_kernel::<R::Item>(source, target)
    }

    pub(super) fn copy_by_kernel<T: Element>(
        &mut self,
        source: Located<'_>,
        target: Located<'_>,
    ) -> Result<()> {
        let request = Request { name: "copy", inputs: &mut [source], outputs: &mut [target] };
        self.run(
            request
                .elementwise(|it| trace::element::<T>(&it.next().expect("there is an input")))?,
        )
    }

    /// Computes each element of `outputs` from the elements of `inputs` at the same index.
    ///
    /// Each side is one tensor, buffer or view, or a tuple of them, all of one length, and all but the buffers of
    /// one shape. No output may be given twice. An output may also
    /// be an input, and a [`DeviceParam`](crate::DeviceParam) gives every element its one value.
    /// `function` is called once, on symbolic [`Val`]s, to learn the expression. Host
    /// values that it uses become arguments of the kernel, so new values compile nothing.
    ///
    /// ```
    /// # use hsdk_core::prelude::*;
    /// /// Writes how much each element has changed since the previous frame.
    /// fn change(
    ///     gpu: &mut Gpu<'_>,
    ///     frame: &Tensor<u8, Dyn2>,
    ///     previous: &Buffer<f32>,
    ///     output: WriteView<'_, Tensor<f32, Dyn2>>,
    /// ) -> Result<()> {
    ///     gpu.map((frame, previous), (output, previous), |(now, before)| {
    ///         let now = now.cast::<f32>() / 255.0;
    ///         ((now - before).abs(), now)
    ///     })
    /// }
    /// ```
    pub fn map<I: MapInputs, O: MapOutputs>(
        &mut self,
        inputs: I,
        outputs: O,
        function: impl FnOnce(I::Values) -> O::Values,
    ) -> Result<()> {
        let request =
            Request { name: "map", inputs: &mut side(&inputs)?, outputs: &mut side(&outputs)? };
        self.run(request.elementwise(|geometries| function(I::load(geometries)))?)
    }

    /// Computes each element of `outputs` from its index, which has the rank of the first.
    ///
    /// `function` is called once, as that of a [`map`](Self::map) is. It reads other tensors with
    /// [`at`](Elements::at). One that it also writes it may read only at the very index that it was given.
    ///
    /// ```
    /// # use hsdk_core::prelude::*;
    /// /// Blurs each row.
    /// fn blur(gpu: &mut Gpu<'_>, input: &Tensor<f32, Dyn2>, output: WriteView<'_, Tensor<f32, Dyn2>>) -> Result<()> {
    ///     let grey = input.border(Border::Clamp);
    ///     gpu.generate(output, |[y, x]| (grey.at([y, x - 1]) + 2.0 * grey.at([y, x]) + grey.at([y, x + 1])) * 0.25)
    /// }
    /// ```
    pub fn generate<const N: usize, O: MapOutputs<Rank = [usize; N]>>(
        &mut self,
        outputs: O,
        function: impl FnOnce([Val<i32>; N]) -> O::Values,
    ) -> Result<()> {
        let request = Request { name: "generate", inputs: &mut [], outputs: &mut side(&outputs)? };
        self.run(request.indexed(|| function(std::array::from_fn(trace::axis)))?)
    }
}
