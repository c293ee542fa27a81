//! Memory that several processes map.

use std::ffi::c_void;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr;

use crate::driver::call;
use crate::sys::{self, CUmemAccessDesc, CUmemAllocationProp, CUmemLocation};
use crate::{Address, Context, NoCapture, Result};

/// Uninitialised device memory that a descriptor can give to other processes. The driver frees it once none of them has
/// a mapping or a descriptor left, however they have ended.
#[derive(Debug)]
pub struct SharedMemory {
    context: Context,
    address: u64,
    /// A multiple of the device's granularity.
    bytes: usize,
}

/// The driver's reference to the memory, which a mapping does not need.
struct Handle(u64);

impl SharedMemory {
    /// Allocates at least `bytes` bytes.
    pub fn new(context: &Context, bytes: usize) -> Result<(Self, OwnedFd)> {
        let (_no_capture, _current) = (NoCapture::hold(), context.enter()?);
        let (properties, bytes) = (properties(context), rounded(context, bytes)?);
        let (mut handle, mut descriptor) = (0, -1);
        // SAFETY: `handle` is writable, and the properties are complete.
        unsafe { call!(cuMemCreate(&raw mut handle, bytes, &raw const properties, 0))? };
        let (handle, out) = (Handle(handle), (&raw mut descriptor).cast());
        // SAFETY: for this type of handle the driver writes one `int`, which is a new descriptor.
        let descriptor = unsafe {
            call!(cuMemExportToShareableHandle(out, handle.0, properties.requestedHandleTypes, 0))?;
            OwnedFd::from_raw_fd(descriptor)
        };
        Ok((Self::map(context, &handle, bytes)?, descriptor))
    }

    /// Maps what [`new`](Self::new) has made of so many bytes. The driver refuses a descriptor of anything else.
    pub fn open(context: &Context, descriptor: BorrowedFd<'_>, bytes: usize) -> Result<Self> {
        let (_no_capture, _current) = (NoCapture::hold(), context.enter()?);
        let number = ptr::without_provenance_mut(descriptor.as_raw_fd().unsigned_abs() as usize);
        let (mut handle, kind) = (0, sys::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
        // SAFETY: `handle` is writable. A descriptor is passed as the value of the pointer, and stays the caller's.
        unsafe { call!(cuMemImportFromShareableHandle(&raw mut handle, number, kind))? };
        let handle = Handle(handle);
        Self::map(context, &handle, rounded(context, bytes)?)
    }

    fn map(context: &Context, handle: &Handle, bytes: usize) -> Result<Self> {
        let mut address = 0;
        // SAFETY: `address` is writable.
        unsafe { call!(cuMemAddressReserve(&raw mut address, bytes, 0, 0, 0))? };
        let this = Self { context: context.whole(), address, bytes };
        let (location, flags) =
            (properties(context).location, sys::CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
        let access = CUmemAccessDesc { location, flags };
        // SAFETY: the range is reserved, and the driver checks that the memory is as large.
        unsafe {
            call!(cuMemMap(address, bytes, 0, handle.0, 0))?;
            call!(cuMemSetAccess(address, bytes, &raw const access, 1))?;
        }
        Ok(this)
    }

    /// The first byte's address in this process.
    #[expect(clippy::cast_possible_truncation, reason = "CUDA runs on 64-bit hosts only")]
    pub fn address(&self) -> Address {
        self.address as Address
    }
}

fn properties(context: &Context) -> CUmemAllocationProp {
    CUmemAllocationProp {
        type_: sys::CU_MEM_ALLOCATION_TYPE_PINNED,
        requestedHandleTypes: sys::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        location: CUmemLocation {
            type_: sys::CU_MEM_LOCATION_TYPE_DEVICE,
            id: context.device().handle,
        },
        win32HandleMetaData: ptr::null_mut(),
        allocFlags: [0; 8],
    }
}

fn rounded(context: &Context, bytes: usize) -> Result<usize> {
    let (mut unit, properties) = (0, properties(context));
    let least = sys::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
    // SAFETY: `unit` is writable, and the properties are complete.
    unsafe { call!(cuMemGetAllocationGranularity(&raw mut unit, &raw const properties, least))? };
    // The driver refuses what is too large.
    Ok(bytes.max(1).checked_next_multiple_of(unit).unwrap_or(usize::MAX))
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: it is ours, and is released once.
        let _ = unsafe { call!(cuMemRelease(self.0)) };
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: the range is ours. Whoever enqueued work on it promised to keep `self` alive until that was done.
        self.context.release(|| unsafe {
            let unmapped = call!(cuMemUnmap(self.address, self.bytes));
            call!(cuMemAddressFree(self.address, self.bytes)).and(unmapped)
        });
    }
}

/// Keeps host memory page-locked, so that kernels reach it at the same address.
#[derive(Debug)]
pub struct PageLock {
    context: Context,
    address: Address,
}

impl PageLock {
    /// `None` if the device would see it at another address.
    ///
    /// # Safety
    /// The pages must be mapped and writable for as long as this lives.
    pub unsafe fn new(context: &Context, address: Address, bytes: usize) -> Result<Option<Self>> {
        if context
            .device()
            .attribute(sys::CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM)?
            == 0
        {
            return Ok(None);
        }
        let (_no_capture, _current) = (NoCapture::hold(), context.enter()?);
        let flags = sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: the caller vouches for the pages.
        unsafe {
            call!(cuMemHostRegister_v2(
                ptr::with_exposed_provenance_mut::<c_void>(address),
                bytes,
                flags
            ))?;
        };
        Ok(Some(Self { context: context.whole(), address }))
    }
}

impl Drop for PageLock {
    fn drop(&mut self) {
        let first = ptr::with_exposed_provenance_mut(self.address);
        // SAFETY: `new` has registered it.
        self.context.release(|| unsafe { call!(cuMemHostUnregister(first)) });
    }
}
