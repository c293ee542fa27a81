//! Lends a sample to another library.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use dlpark::DlpackFlags;
use dlpark::ffi::{
    DLDevice, DLDeviceType, DLManagedTensorVersioned, DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION,
    DLPackVersion, DLTensor,
};
use hsdk_kernel::Element;

use super::{data_type, device_type};
use crate::base::Result;
use crate::gpu::HasOperand;
use crate::operator::Sample;
use crate::order::Access;
use crate::tensor::{Layout, Memory, Role, Shape, Tensor};

/// The header comes first, so that the deleter's argument points at all of this.
#[repr(C)]
struct Export<P> {
    header: DLManagedTensorVersioned,
    _shape: Vec<i64>,
    _strides: Vec<i64>,
    _sample: Sample<P>,
}

/// # Safety
/// `header` must be that of an `Export<P>` from `into_dlpack`, which is not used again.
unsafe extern "C" fn delete<P>(header: *mut DLManagedTensorVersioned) {
    // SAFETY: the caller gives the box back.
    drop(unsafe { Box::from_raw(header.cast::<Export<P>>()) });
}

impl<T: Element, S: Shape, M: Memory, L: Layout> Sample<Tensor<T, S, M, L>> {
    /// Waits for the tensor, and returns it as a read-only `DLManagedTensorVersioned*`, without a copy.
    ///
    /// The sample, and so its slot, is held until the deleter is called. The receiver may do that on
    /// any thread, once its own GPU work on the tensor is done.
    pub fn into_dlpack(self) -> Result<NonNull<c_void>> {
        let storage = &self.operand().storage;
        let (Role::Slot(usage), Some(allocation)) = (&storage.role, storage.allocation.get())
        else {
            unreachable!("a sample has a slot")
        };
        usage.await_host(Access::Read)?;

        let signed = |axes: S::Extents| -> Result<Vec<i64>, _> {
            axes.as_ref().iter().map(|&axis| i64::try_from(axis)).collect()
        };
        let (mut shape, mut strides) = (signed(self.extents())?, signed(self.strides())?);
        let device_type = device_type(allocation.device.backend, M::KIND);
        let ordinal = if device_type == DLDeviceType::CUDA { allocation.device.ordinal } else { 0 };
        let dl_tensor = DLTensor {
            data: ptr::with_exposed_provenance_mut(if self.is_empty() {
                0
            } else {
                allocation.address
            }),
            device: DLDevice { device_type, device_id: ordinal.try_into()? },
            ndim: shape.len().try_into()?,
            dtype: data_type(T::TYPE),
            shape: shape.as_mut_ptr(),
            strides: strides.as_mut_ptr(),
            byte_offset: 0,
        };
        let header = DLManagedTensorVersioned {
            version: DLPackVersion { major: DLPACK_MAJOR_VERSION, minor: DLPACK_MINOR_VERSION },
            manager_ctx: ptr::null_mut(),
            deleter: Some(delete::<Tensor<T, S, M, L>>),
            flags: DlpackFlags::READ_ONLY,
            dl_tensor,
        };
        let export = Export { header, _shape: shape, _strides: strides, _sample: self };
        Ok(NonNull::from(Box::leak(Box::new(export))).cast())
    }
}
