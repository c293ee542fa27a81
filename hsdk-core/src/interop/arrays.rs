//! ndarray views of host-visible tensors.

use hsdk_kernel::Element;
use ndarray::{ArrayView, ArrayViewMut, IntoDimension, ShapeBuilder, StrideShape};

use crate::base::Result;
use crate::operator::{Loan, Sample};
use crate::tensor::{HostVisible, Layout, Shape, Tensor};

/// `Ix2` for a shape of rank 2, and so on.
type Rank<S> = <<S as Shape>::Extents as IntoDimension>::Dim;

impl<T: Element, S: Shape<Extents: IntoDimension>, M: HostVisible, L: Layout>
    Sample<Tensor<T, S, M, L>>
{
    /// The tensor in place, once the GPU has written it. This works on any thread.
    pub fn as_array(&self) -> Result<ArrayView<'_, T, Rank<S>>> {
        Ok(ArrayView::from_shape(layout(self), self.host_slice()?)?)
    }
}

impl<T: Element, S: Shape<Extents: IntoDimension>, M: HostVisible, L: Layout>
    Loan<Tensor<T, S, M, L>>
{
    /// The tensor in place, once the GPU has finished with the slot. Strides under which elements
    /// overlap are an error.
    pub fn as_array_mut(&mut self) -> Result<ArrayViewMut<'_, T, Rank<S>>> {
        Ok(ArrayViewMut::from_shape(layout(self), self.host_slice_mut()?)?)
    }
}

fn layout<T: Element, S: Shape<Extents: IntoDimension>, M: HostVisible, L: Layout>(
    tensor: &Tensor<T, S, M, L>,
) -> StrideShape<Rank<S>> {
    let extents = tensor.extents().into_dimension();
    // ndarray wants even an empty array's strides to stay within its elements.
    if tensor.is_empty() {
        extents.into()
    } else {
        extents.strides(tensor.strides().into_dimension())
    }
}
