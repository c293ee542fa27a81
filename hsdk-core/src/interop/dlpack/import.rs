//! Lets GPU work read another library's tensor.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;
use std::{fmt, slice};

use dlpark::ffi::{DLDeviceType, DLManagedTensorVersioned, DLPACK_MAJOR_VERSION, DLTensor};
use hsdk_kernel::Element;

use super::{data_type, device_type};
use crate::base::{Allocation, Backend, DeviceId, Failure, Result};
use crate::edge::ForeignMemory;
use crate::gpu::{HasOperand, Readable};
use crate::operator::Foreign;
use crate::sync::DropNotifier;
use crate::tensor::{BufferState, Contiguous, Device, Memory, MemoryKind, Operand, Role, Storage};

/// Another library's tensor, which GPU work can read in place. It can be an operator's weights, or
/// travel along an edge as a plain value.
///
/// Its deleter is called once all clones are gone, and each partition that has read it has waited for
/// its GPU work, which it does between activations.
pub struct DlpackTensor<T: Element, M: Memory = Device> {
    operand: Operand,
    extents: Arc<[usize]>,
    notifier: DropNotifier,
    _type: PhantomData<(T, M)>,
}

impl<T: Element, M: Memory> DlpackTensor<T, M> {
    /// Takes over a `DLManagedTensorVersioned*`, also if that is then refused.
    ///
    /// It must hold `T`s, row-major and without gaps, in memory of the kind `M`. The CPU's memory is
    /// [`Pageable`](crate::Pageable), or on the host back end any kind.
    ///
    /// # Safety
    /// The pointer must be such a tensor's, which is yours to delete, on any thread. All writes to its
    /// elements must have finished, on the GPU too, and there may be no more until it is deleted.
    pub unsafe fn from_raw(tensor: NonNull<c_void>) -> Result<Self> {
        let mut owner = Owner { header: tensor.cast(), backend: Backend::Host };
        // SAFETY: every version begins with this field.
        let major = unsafe { (*owner.header.as_ptr()).version.major };
        if major != DLPACK_MAJOR_VERSION {
            return Err(refusal(format_args!("has version {major}, not {DLPACK_MAJOR_VERSION}")));
        }
        // SAFETY: the version has this layout.
        let tensor = unsafe { owner.header.as_ref() }.dl_tensor;
        owner.backend = match tensor.device.device_type {
            DLDeviceType::CPU => Backend::Host,
            DLDeviceType::ROCM | DLDeviceType::ROCMHOST => Backend::Hip,
            _ => Backend::Cuda,
        };
        let device = Self::check_type(&tensor)?;
        // SAFETY: the caller vouches for the tensor.
        let (extents, len) = unsafe { row_major_extents(&tensor) }?;

        let address = tensor.data.expose_provenance().wrapping_add(tensor.byte_offset.try_into()?);
        // An empty tensor has a null pointer, which not even an empty slice may have.
        let address = if len == 0 { size_of::<T>() } else { address };
        if address == 0 || !address.is_multiple_of(size_of::<T>()) {
            return Err(refusal(format_args!("is at {address:#x}, where no `{}` can be", T::TYPE)));
        }
        let notifier = DropNotifier::default();
        let role = Role::Buffer(BufferState::borrowed(notifier.clone()).into());
        let storage = Storage::new(T::TYPE, len, M::KIND, role);
        storage.allocation.get_or_init(|| Allocation { address, device, owner: Arc::new(owner) });
        Ok(Self { operand: Operand::prefix(storage, len), extents, notifier, _type: PhantomData })
    }

    fn check_type(tensor: &DLTensor) -> Result<DeviceId> {
        let (dtype, kind) = (tensor.dtype, tensor.device.device_type);
        if dtype != data_type(T::TYPE) {
            let (code, bits, lanes) = (dtype.code.0, dtype.bits, dtype.lanes);
            let found = format!("type code {code}, {bits} bits and {lanes} lanes");
            return Err(refusal(format_args!("has {found}, which is not `{}`", T::TYPE)));
        }
        // DLPack cannot tell HIP's managed memory from that which the host must not touch.
        let hip = (M::KIND != MemoryKind::Managed).then_some(Backend::Hip);
        let backend = [Backend::Host, Backend::Cuda]
            .into_iter()
            .chain(hip)
            .find(|&it| device_type(it, M::KIND) == kind);
        let found = backend.zip(usize::try_from(tensor.device.device_id).ok());
        found.map(|(backend, ordinal)| DeviceId { backend, ordinal }).ok_or_else(|| {
            refusal(format_args!("has device type {}, which is not {} memory", kind.0, M::KIND))
        })
    }

    /// The length of each axis, outermost first.
    pub fn extents(&self) -> &[usize] {
        &self.extents
    }
}

/// To emit it as a tensor with its extents. It is deleted once its other clones, those samples and all work on them are gone.
impl<T: Element, M: Memory> From<DlpackTensor<T, M>> for Foreign<T, M> {
    fn from(tensor: DlpackTensor<T, M>) -> Self {
        let (address, len) = (tensor.operand.address(), tensor.operand.len());
        let device = tensor.operand.storage.allocation.get().map(|it| it.device);
        let extents = Some(tensor.extents.to_vec());
        Self(ForeignMemory { address, len, extents, device, owner: Arc::new(tensor) }, PhantomData)
    }
}

/// The extents, and their product.
///
/// # Safety
/// `shape`, and `strides` unless it is null, must have `ndim` entries.
unsafe fn row_major_extents(tensor: &DLTensor) -> Result<(Arc<[usize]>, usize)> {
    let bad_shape = || refusal("has no valid shape");
    let rank = usize::try_from(tensor.ndim).map_err(|_| bad_shape())?;
    let axes = |axes: *mut i64| match rank {
        0 => Some(&[][..]),
        // SAFETY: the caller vouches for the length.
        _ => (!axes.is_null()).then(|| unsafe { slice::from_raw_parts(axes, rank) }),
    };
    let shape = axes(tensor.shape).ok_or_else(bad_shape)?;
    let extents = shape.iter().map(|&extent| usize::try_from(extent).map_err(|_| bad_shape()));
    let extents: Arc<[usize]> = extents.collect::<Result<_>>()?;
    let len = extents.iter().try_fold(1_usize, |len, &extent| len.checked_mul(extent));
    let len = len.filter(|&len| len <= isize::MAX as usize / 16).ok_or_else(bad_shape)?;

    // Before version 1.2, null strides stood for row-major ones.
    let strides = axes(tensor.strides).filter(|_| len > 0).unwrap_or_default();
    let mut axes = shape.iter().zip(strides).rev().filter(|&(&extent, _)| extent > 1);
    match axes.try_fold(1, |inner, (extent, &stride)| (stride == inner).then(|| inner * extent)) {
        Some(_) => Ok((extents, len)),
        None => Err(refusal(format_args!(
            "has the shape {shape:?} and the strides {strides:?}; make it contiguous first"
        ))),
    }
}

fn refusal(fault: impl fmt::Display) -> Failure {
    Failure::msg(format_args!("the DLPack tensor {fault}"))
}

struct Owner {
    header: NonNull<DLManagedTensorVersioned>,
    backend: Backend,
}

// SAFETY: the caller of `from_raw` lets any thread delete the tensor.
unsafe impl Send for Owner {}
// SAFETY: it can do nothing through a reference.
unsafe impl Sync for Owner {}

impl Drop for Owner {
    fn drop(&mut self) {
        // The deleter may free GPU memory, which would spoil another thread's capture.
        let _no_capture = self.backend.hold_off_captures();
        let header = self.header.as_ptr();
        // SAFETY: the tensor is ours to delete, and every version has its deleter in this place.
        unsafe { (*header).deleter.into_iter().for_each(|delete| delete(header)) };
    }
}

impl<T: Element, M: Memory> HasOperand for DlpackTensor<T, M> {
    fn operand(&self) -> &Operand {
        &self.operand
    }
}

impl<T: Element, M: Memory> Readable for DlpackTensor<T, M> {
    type Element = T;
    type Memory = M;
    type Layout = Contiguous;
    type Extents = [usize; 1];
}

impl<T: Element, M: Memory> Clone for DlpackTensor<T, M> {
    fn clone(&self) -> Self {
        Self {
            operand: self.operand.clone(),
            extents: Arc::clone(&self.extents),
            notifier: self.notifier.clone(),
            _type: PhantomData,
        }
    }
}

impl<T: Element, M: Memory> fmt::Debug for DlpackTensor<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "imported {}{:?} in {} memory", T::TYPE, self.extents, M::KIND)
    }
}
