//! The type that a port names, and the same with its type erased.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;

use hsdk_kernel::{Element, ElementType};

use super::memory::{Contiguous, Device, Layout, Memory, MemoryKind};
use super::operand::Operand;
use super::shape::{Extents, Shape};

/// An array of `T` with shape `S`, in memory `M`, laid out as `L`.
///
/// This is the type that a port names. No program owns a tensor: an operator borrows one from a
/// [`Sample`](crate::Sample) or a [`Loan`](crate::Loan), or is handed a view of one in `record`.
///
/// ```
/// use hsdk_core::prelude::*;
///
/// type Frame = Tensor<f32, Shape2<1080, 1920>>;
/// type AnyRgbPicture = Tensor<u8, (Dyn, Dyn, Fixed<3>), Pinned>;
/// ```
#[repr(transparent)]
pub struct Tensor<T: Element, S: Shape, M: Memory = Device, L: Layout = Contiguous> {
    view: View,
    _type: PhantomData<(T, S, M, L)>,
}

impl<T: Element, S: Shape, M: Memory, L: Layout> Tensor<T, S, M, L> {
    /// The length of each axis, outermost first: `[usize; RANK]`.
    pub fn extents(&self) -> S::Extents {
        self.view.extents.typed::<S>()
    }

    /// How many elements lie between neighbours on each axis.
    pub fn strides(&self) -> S::Extents {
        let declared = self.view.operand.storage.strides;
        declared.unwrap_or_else(|| self.view.extents.row_major_strides()).typed::<S>()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.view.extents.iter().product()
    }

    /// Whether any extent is zero.
    pub fn is_empty(&self) -> bool {
        self.view.extents.contains(&0)
    }

    pub(crate) fn view(&self) -> &View {
        &self.view
    }

    pub(super) fn from_view(view: &View) -> &dyn Any {
        // SAFETY: `Self` is a transparent wrapper around `View`.
        unsafe { &*std::ptr::from_ref(view).cast::<Self>() }
    }
}

impl<T: Element, S: Shape, M: Memory, L: Layout> fmt::Debug for Tensor<T, S, M, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} in {} memory", T::TYPE, self.view.extents, M::KIND)
    }
}

/// What the type and the extents of a contiguous [`Tensor`] say, as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TensorInfo {
    /// The type of each element.
    pub element: ElementType,
    /// The length of each axis, outermost first.
    pub extents: Extents,
    /// Where it lives.
    pub memory: MemoryKind,
}

impl TensorInfo {
    /// That of a `Tensor<T, _, M>`.
    pub fn of<T: Element, M: Memory>(extents: Extents) -> Self {
        Self { element: T::TYPE, extents, memory: M::KIND }
    }

    /// Its size, saturated.
    pub fn bytes(&self) -> usize {
        self.extents.iter().fold(self.element.size(), |bytes, &extent| bytes.saturating_mul(extent))
    }
}

impl fmt::Display for TensorInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} in {} memory", self.element, self.extents, self.memory)
    }
}

/// Any contiguous [`Tensor`], for a port whose type is known only at run time.
#[repr(transparent)]
pub struct DynTensor(pub(crate) View);

impl DynTensor {
    /// Its type and extents.
    pub fn info(&self) -> TensorInfo {
        let (storage, extents) = (&self.0.operand.storage, self.0.extents);
        TensorInfo { element: storage.element, extents, memory: storage.memory }
    }

    pub(super) fn from_view(view: &View) -> &dyn Any {
        // SAFETY: `Self` is a transparent wrapper around `View`.
        unsafe { &*std::ptr::from_ref(view).cast::<Self>() }
    }
}

impl fmt::Debug for DynTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.info())
    }
}

/// A tensor with its type erased, as the runtime passes it around.
#[derive(Clone)]
pub(crate) struct View {
    pub(crate) operand: Operand,
    pub(crate) extents: Extents,
}
