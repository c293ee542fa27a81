//! The inputs and the outputs of a call with a closure.

use hsdk_kernel::trace::{self, Results};
use hsdk_kernel::{Element, Geometry, Val, ViewError};

use super::elements::{Elements, WritableElements};
use super::located::Located;
use super::operands::for_each_tuple;
use super::reads;
use super::traced::{Geometries, Side};
use crate::tensor::{DeviceParam, GpuVisible};

/// The inputs of a [`map`](super::Gpu::map): [`Elements`] that the GPU can reach, a reference to a
/// [`DeviceParam`], a tuple of up to twelve, or `()`. Sealed.
pub trait MapInputs: OperandList {
    /// What the closure receives: a [`Val`] for each input, arranged like the inputs.
    type Values;

    #[doc(hidden)]
    fn load(geometries: &mut Geometries<'_>) -> Self::Values;
}

/// The outputs of a [`map`](super::Gpu::map) or a [`generate`](super::Gpu::generate): [`WritableElements`] that the
/// GPU can reach, or a tuple of up to twelve. Sealed.
pub trait MapOutputs: OperandList {
    /// What the closure returns: a [`Val`] for each output, arranged like the outputs.
    type Values: Results;
    /// The `[usize; RANK]` of the first.
    type Rank;
}

/// Seals [`MapInputs`] and [`MapOutputs`].
pub trait OperandList {
    fn append_to<'a>(&'a self, side: &mut Side<'a>) -> Result<(), ViewError>;
}

impl<R: Elements> OperandList for R {
    #[inline]
    fn append_to<'a>(&'a self, side: &mut Side<'a>) -> Result<(), ViewError> {
        self.locate().map(|it| side.push(it))
    }
}

impl<R: Elements<Place: GpuVisible>> MapInputs for R {
    type Values = Val<R::Item>;

    fn load(geometries: &mut Geometries<'_>) -> Self::Values {
        trace::element(&geometries.next().expect("each input has one"))
    }
}

impl<W: WritableElements<Place: GpuVisible>> MapOutputs for W {
    type Values = Val<W::Item>;
    type Rank = W::Rank;
}

impl<T: Element> DeviceParam<T> {
    fn locate(&self) -> Located<'_> {
        Located {
            operand: &self.operand,
            geometry: Geometry::dense(&[]),
            has_shape: false,
            is_whole: true,
        }
    }

    /// Its value, inside the closure of a `generate` or a `map`.
    pub fn val(&self) -> Val<T> {
        reads::at(Ok(self.locate()), &[], None)
    }
}

impl<T: Element> OperandList for &DeviceParam<T> {
    fn append_to<'a>(&'a self, side: &mut Side<'a>) -> Result<(), ViewError> {
        side.push(DeviceParam::locate(self));
        Ok(())
    }
}

impl<T: Element> MapInputs for &DeviceParam<T> {
    type Values = Val<T>;

    fn load(geometries: &mut Geometries<'_>) -> Self::Values {
        geometries.next();
        trace::uniform()
    }
}

impl OperandList for () {
    fn append_to(&self, _: &mut Side<'_>) -> Result<(), ViewError> {
        Ok(())
    }
}

impl MapInputs for () {
    type Values = ();

    fn load(_: &mut Geometries<'_>) {}
}

macro_rules! operand_tuple {
    ($($name:ident $_other:ident $index:tt)+) => {
        impl<$($name: OperandList),+> OperandList for ($($name,)+) {
            fn append_to<'a>(&'a self, side: &mut Side<'a>) -> Result<(), ViewError> {
                $(self.$index.append_to(side)?;)+
                Ok(())
            }
        }
        impl<$($name: MapInputs),+> MapInputs for ($($name,)+) {
            type Values = ($($name::Values,)+);

            fn load(geometries: &mut Geometries<'_>) -> Self::Values {
                ($($name::load(geometries),)+)
            }
        }
        impl<$($name: MapOutputs),+> MapOutputs for ($($name,)+) {
            type Values = ($($name::Values,)+);
            type Rank = operand_tuple!(@first $($name)+);
        }
    };
    (@first $first:ident $($rest:ident)*) => { $first::Rank };
}

for_each_tuple!(operand_tuple);

pub(super) fn side(list: &impl OperandList) -> Result<Side<'_>, ViewError> {
    let mut side = Side::new();
    list.append_to(&mut side).map(|()| side)
}
