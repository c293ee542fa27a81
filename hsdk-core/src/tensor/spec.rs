//! A tensor's type as a value, and the same with its extents settled.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, OnceLock};

use hsdk_kernel::{Element, ElementType};

use super::memory::{Layout, Memory, MemoryKind};
use super::operand::Operand;
use super::shape::{Extents, Shape};
use super::storage::{Role, Serial, Storage};
use super::typed::{DynTensor, Tensor, TensorInfo, View};
use super::users::Users;
use crate::order::Usage;

/// What the type parameters of a [`Tensor`] say.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TensorType {
    pub(crate) element: ElementType,
    /// `None` stands for `Dyn`.
    pub(crate) axes: &'static [Option<usize>],
    /// Without one it has no `axes`, and admits any extents.
    pub(crate) has_rank: bool,
    pub(crate) memory: MemoryKind,
    pub(crate) strided: bool,
    pub(crate) from_view: fn(&View) -> &dyn Any,
}

impl TensorType {
    pub(crate) const fn of<T: Element, S: Shape, M: Memory, L: Layout>() -> Self {
        Self {
            element: T::TYPE,
            axes: S::AXES,
            has_rank: S::HAS_RANK,
            memory: M::KIND,
            strided: L::STRIDED,
            from_view: Tensor::<T, S, M, L>::from_view,
        }
    }

    /// That of a [`DynTensor`].
    pub(crate) fn dynamic(element: ElementType, memory: MemoryKind) -> Self {
        let from_view = DynTensor::from_view;
        Self { element, axes: &[], has_rank: false, memory, strided: false, from_view }
    }

    /// Whether `extents` has the right rank, and agrees with every `Fixed` axis.
    pub(crate) fn admits(&self, extents: Extents) -> bool {
        let agrees = |(axis, &extent): (&Option<usize>, _)| axis.is_none_or(|n| n == extent);
        !self.has_rank
            || self.axes.len() == extents.len() && self.axes.iter().zip(&*extents).all(agrees)
    }

    /// Whether it is the same as `wide`, except that this may have `Dyn` where it has `Fixed`.
    pub(crate) fn fits_in(&self, wide: &Self) -> bool {
        let kind = |it: &Self| (it.element, it.memory, it.strided);
        let mut axes = self.axes.iter().zip(wide.axes);
        kind(self) == kind(wide)
            && (!wide.has_rank || self.has_rank && self.axes.len() == wide.axes.len())
            && axes.all(|(own, wide)| wide.is_none() || own == wide)
    }

    /// Whether the `Fixed` extents alone are not zero, and give a byte size that does not overflow.
    pub(crate) const fn has_valid_size(&self) -> bool {
        let (mut bytes, mut axis) = (self.element.size(), 0);
        while axis < self.axes.len() {
            if let Some(extent) = self.axes[axis] {
                bytes = bytes.saturating_mul(extent);
            }
            axis += 1;
        }
        0 < bytes && bytes <= isize::MAX as usize
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = self.axes.iter().map(|axis| axis.map_or("Dyn".into(), |n| n.to_string()));
        let axes = if self.has_rank { axes.collect::<Vec<_>>().join(", ") } else { "..".into() };
        write!(f, "{}[{axes}]", self.element)
    }
}

/// Everything that is needed to allocate an output's slots. Its byte size does not overflow.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TensorSpec {
    pub(crate) ty: TensorType,
    pub(crate) extents: Extents,
    pub(crate) strides: Option<Extents>,
    capacity: usize,
}

impl TensorSpec {
    /// `None` if the byte size overflows.
    pub(crate) fn new(ty: TensorType, extents: Extents, strides: Option<Extents>) -> Option<Self> {
        let spec = Self { ty, extents, strides, capacity: 0 };
        element_count(extents)?;
        let capacity = spec.span(extents)?;
        isize::try_from(capacity.checked_mul(ty.element.size())?).ok()?;
        Some(Self { capacity, ..spec })
    }

    /// Whether a tensor of its type can have these extents, and they are no larger than its own.
    pub(crate) fn covers(&self, extents: Extents) -> bool {
        self.ty.admits(extents) && extents.fit_within(self.extents)
    }

    /// What it says, apart from any strides.
    pub(crate) fn info(&self) -> TensorInfo {
        TensorInfo { element: self.ty.element, extents: self.extents, memory: self.ty.memory }
    }

    /// The bytes of one slot.
    pub(crate) fn bytes(&self) -> usize {
        self.capacity * self.ty.element.size()
    }

    /// One slot of an output, which has no memory yet.
    pub(crate) fn storage(
        &self,
        output: &'static str,
        memory: MemoryKind,
        usage: Usage,
    ) -> Arc<Storage> {
        let (element, capacity, role) = (self.ty.element, self.capacity, Role::Slot(usage));
        let (strides, is_unwritten, allocation) = (self.strides, false.into(), OnceLock::new());
        Arc::new(Storage {
            element,
            capacity,
            memory,
            strides,
            role,
            serial: Serial::next(),
            users: Users::default(),
            output,
            is_unwritten,
            allocation,
            holders: OnceLock::new(),
            releaser: OnceLock::new(),
        })
    }

    /// The part of one of its slots that `extents` cover. They must not exceed its own.
    pub(crate) fn view(&self, storage: Arc<Storage>, extents: Extents) -> View {
        View {
            operand: Operand::prefix(storage, self.span(extents).unwrap_or(usize::MAX)),
            extents,
        }
    }

    /// The elements from the first to the last that a tensor of these extents touches.
    fn span(&self, extents: Extents) -> Option<usize> {
        match self.strides {
            Some(strides) if !extents.contains(&0) => {
                let mut axes = extents.iter().zip(&*strides);
                axes.try_fold(1_usize, |span, (n, &stride)| {
                    span.checked_add((n - 1).checked_mul(stride)?)
                })
            }
            _ => element_count(extents),
        }
    }
}

fn element_count(extents: Extents) -> Option<usize> {
    extents.iter().try_fold(1_usize, |count, &extent| count.checked_mul(extent))
}

impl fmt::Display for TensorSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} {}", self.ty.element, self.extents, self.ty.memory)?;
        self.strides.map_or(Ok(()), |strides| write!(f, ", strides {strides:?}"))
    }
}
