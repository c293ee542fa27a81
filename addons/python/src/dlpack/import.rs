//! Takes another library's array, if it is what a port carries.

use std::ptr::NonNull;

use dlpark::ffi::{DLDeviceType, DLManagedTensor, DLManagedTensorVersioned, DLTensor};
use hsdk_core::dynamic::{DynForeign, DynRank, MemoryKind, TensorInfo};
use hsdk_core::{Backend, Code, ElementType, Shape};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::{UNVERSIONED, VERSIONED, data_type};
use crate::elements::name_of;
use crate::error::refuse;
use crate::ports::Tensor;

pub(crate) struct Expected {
    /// How messages call the port.
    pub(crate) title: String,
    pub(crate) tensor: Tensor,
    pub(crate) backend: Backend,
    /// Whether the graph will read the array where it lies.
    pub(crate) is_in_place: bool,
}

impl Expected {
    /// The capsule is kept and never consumed, so its own destructor gives the array back, and does so with the GIL.
    /// All writes to the array must have finished.
    pub(crate) fn accept(&self, capsule: &Bound<'_, PyCapsule>) -> PyResult<DynForeign> {
        let (tensor, wanted) = (self.header(capsule)?, self.tensor.info());
        if tensor.dtype != data_type(wanted.element) {
            let given = ElementType::ALL.iter().find(|&&it| data_type(it) == tensor.dtype);
            let given = given.map_or("another dtype, such as bool", |&it| name_of(it));
            return Err(self.refuse(
                Code::EdgeMismatch,
                &format!("takes {}, but is given {given}", name_of(wanted.element)),
            ));
        }
        let axes = |first: *mut i64| match usize::try_from(tensor.ndim) {
            // SAFETY: DLPack has an entry there for each axis.
            Ok(rank) if !first.is_null() => unsafe { std::slice::from_raw_parts(first, rank) },
            _ => &[],
        };
        let shape: Vec<usize> =
            axes(tensor.shape).iter().map(|&it| it.try_into()).collect::<Result<_, _>>()?;
        let fits =
            |(given, most): (&usize, &usize)| given == most || self.tensor.varying && given < most;
        let extents = DynRank::extents(&shape).filter(|it| {
            it.len() == wanted.extents.len() && it.iter().zip(&*wanted.extents).all(fits)
        });
        let extents = extents.ok_or_else(|| {
            let most = if self.tensor.varying { "at most " } else { "" };
            self.refuse(
                Code::WrongLoanShape,
                &format!("takes {most}the shape {:?}, but is given {shape:?}", wanted.extents),
            )
        })?;
        let is_dense = |(axis, &stride): (usize, &i64)| {
            shape[axis] == 1 || usize::try_from(stride) == Ok(shape[axis + 1..].iter().product())
        };
        if !shape.contains(&0) && !axes(tensor.strides).iter().enumerate().all(is_dense) {
            return Err(self.refuse(
                Code::StridedEdge,
                "is given an array with gaps; make it contiguous first",
            ));
        }

        let memory = self.memory(tensor.device.device_type, wanted.memory)?;
        let first = tensor.data.cast::<u8>().wrapping_add(tensor.byte_offset.try_into()?);
        // Only an empty array has no address.
        let first = NonNull::new(first).unwrap_or(NonNull::<u128>::dangling().cast());
        // SAFETY: the capsule keeps those elements alive. The Python half has made them a copy of its own, or else the user has
        // agreed not to change them.
        let frame = unsafe {
            DynForeign::from_raw(
                first,
                TensorInfo { extents, memory, ..wanted },
                capsule.clone().unbind(),
            )
        };
        let is_on_gpu = tensor.device.device_type == DLDeviceType::CUDA;
        Ok(if is_on_gpu { frame.on_device(tensor.device.device_id.try_into()?) } else { frame })
    }

    fn header(&self, capsule: &Bound<'_, PyCapsule>) -> PyResult<DLTensor> {
        if !capsule.is_valid_checked(Some(VERSIONED)) {
            // SAFETY: that is what a capsule of this name holds.
            return Ok(unsafe {
                capsule.pointer_checked(Some(UNVERSIONED))?.cast::<DLManagedTensor>().as_ref()
            }
            .dl_tensor);
        }
        let managed =
            capsule.pointer_checked(Some(VERSIONED))?.cast::<DLManagedTensorVersioned>().as_ptr();
        // SAFETY: every version begins with this field.
        match unsafe { (*managed).version.major } {
            // SAFETY: this is its layout.
            1 => Ok(unsafe { (*managed).dl_tensor }),
            major => Err(self
                .refuse(Code::Unsupported, &format!("is given version {major} of DLPack, not 1"))),
        }
    }

    fn memory(&self, device: DLDeviceType, wanted: MemoryKind) -> PyResult<MemoryKind> {
        let given = match (device, self.backend) {
            (DLDeviceType::CPU | DLDeviceType::CUDAHOST, Backend::Host) => wanted,
            (DLDeviceType::CUDAHOST, _) if wanted == MemoryKind::Pinned => MemoryKind::Pinned,
            (DLDeviceType::CPU | DLDeviceType::CUDAHOST, _) => MemoryKind::Pageable,
            (DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED, Backend::Cuda) => MemoryKind::Device,
            _ => {
                return Err(self.refuse(
                    Code::Unsupported,
                    &format!(
                        "is given an array on a device that the {} back end cannot read",
                        self.backend
                    ),
                ));
            }
        };
        if self.is_in_place && given != wanted {
            let fault =
                format!("has {wanted} memory and copies nothing, but is given {given} memory");
            return Err(self.refuse(Code::EdgeMismatch, &fault));
        }
        Ok(given)
    }

    fn refuse(&self, code: Code, fault: &str) -> PyErr {
        refuse(code, format!("{} {fault}", self.title))
    }
}
