//! Lends a sample to another library, until that has dropped it and its stream has read it.

use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;

use dlpark::DlpackFlags;
use dlpark::ffi::{
    DLDevice, DLDeviceType, DLManagedTensor, DLManagedTensorVersioned, DLPackVersion, DLTensor,
};
use pyo3::ffi;
use pyo3::prelude::*;

use super::{UNVERSIONED, VERSIONED, data_type};
use crate::cuda::Cuda;
use crate::error::gpu_failed;
use crate::sample::Elements;

/// The header comes first, so that the deleter's argument points at all of this.
#[repr(C)]
struct Export<Header> {
    header: Header,
    loan: Loan,
}

struct Loan {
    _shape_and_strides: Vec<i64>,
    _counted: Arc<()>,
    pinned: Option<Box<dyn Send>>,
    /// The consumer's stream, with what keeps that alive.
    reader: Option<(Arc<Cuda>, usize, Py<PyAny>)>,
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some((cuda, stream, _)) = &self.reader {
            // SAFETY: the consumer has named the stream for this device, and it is still alive.
            unsafe { cuda.release_after(*stream, self.pinned.take()) };
        }
    }
}

trait Managed: Sized {
    const NAME: &'static CStr;
}

impl Managed for DLManagedTensor {
    const NAME: &'static CStr = UNVERSIONED;
}

impl Managed for DLManagedTensorVersioned {
    const NAME: &'static CStr = VERSIONED;
}

/// # Safety
/// `header` must be that of an `Export` from [`capsule`], which is not used again.
unsafe extern "C" fn delete<Header>(header: *mut Header) {
    // SAFETY: the caller gives the box back.
    drop(unsafe { Box::from_raw(header.cast::<Export<Header>>()) });
}

/// # Safety
/// It must be the destructor of that capsule.
unsafe extern "C" fn delete_unless_consumed<Header: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: a consumer renames the capsule, so under this name the tensor is still its own.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, Header::NAME.as_ptr()) == 1 {
            delete::<Header>(ffi::PyCapsule_GetPointer(capsule, Header::NAME.as_ptr()).cast());
        }
    }
}

fn capsule<Header: Managed>(
    py: Python<'_>,
    header: Header,
    loan: Loan,
) -> PyResult<Bound<'_, PyAny>> {
    let export = Box::into_raw(Box::new(Export { header, loan }));
    // SAFETY: the name is static, and the capsule takes over the box unless it cannot be made.
    unsafe {
        let capsule = ffi::PyCapsule_New(
            export.cast(),
            Header::NAME.as_ptr(),
            Some(delete_unless_consumed::<Header>),
        );
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete::<Header>(export.cast()))
    }
}

pub(crate) fn export<'py>(
    py: Python<'py>,
    elements: &Elements,
    is_versioned: bool,
    is_copy: bool,
    stream: Option<(usize, Py<PyAny>)>,
) -> PyResult<Bound<'py, PyAny>> {
    let (address, pinned) = py.detach(|| elements.pin()).map_err(gpu_failed)?;
    let (extents, device) = (elements.info.extents, elements.place.device);
    let strides = (0..extents.len()).map(|axis| extents[axis + 1..].iter().product());
    let mut axes =
        extents.iter().copied().chain(strides).map(i64::try_from).collect::<Result<Vec<_>, _>>()?;
    let (shape, strides) = axes.split_at_mut(extents.len());
    let (device_type, device_id) = if elements.is_on_gpu() {
        (DLDeviceType::CUDA, device.try_into()?)
    } else {
        (DLDeviceType::CPU, 0)
    };
    let dl_tensor = DLTensor {
        data: ptr::with_exposed_provenance_mut(address),
        device: DLDevice { device_type, device_id },
        ndim: extents.len().try_into()?,
        dtype: data_type(elements.info.element),
        shape: shape.as_mut_ptr(),
        strides: strides.as_mut_ptr(),
        byte_offset: 0,
    };
    let reader = stream.map(|(stream, owner)| Cuda::of(device).map(|cuda| (cuda, stream, owner)));
    let loan = Loan {
        reader: reader.transpose().map_err(gpu_failed)?,
        _shape_and_strides: axes,
        _counted: Arc::clone(&elements.arrays),
        pinned: Some(Box::new(pinned)),
    };
    let manager_ctx = ptr::null_mut();
    if !is_versioned {
        return capsule(
            py,
            DLManagedTensor { dl_tensor, manager_ctx, deleter: Some(delete) },
            loan,
        );
    }
    let flags = if is_copy { DlpackFlags::IS_COPIED } else { DlpackFlags::READ_ONLY };
    let version = DLPackVersion { major: 1, minor: 0 };
    capsule(
        py,
        DLManagedTensorVersioned { version, manager_ctx, deleter: Some(delete), flags, dl_tensor },
        loan,
    )
}
