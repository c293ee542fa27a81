//! Splits a device's SMs, and makes Green Contexts of the parts.

use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::driver::{Version, call, driver_version};
use crate::sys::{self, CUcontext, CUgreenCtx};
use crate::{Device, Error, NoCapture, Result};

/// The first driver that says how it can split a device.
pub(crate) const OLDEST_WITH_GREEN_CONTEXTS: Version = Version { major: 13, minor: 0 };

const SMS: u32 = sys::CU_DEV_RESOURCE_TYPE_SM;

/// Some of a device's SMs. Having it reserves nothing.
///
/// This is `CUdevResource`, with the fields that it has for SMs.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(8))]
pub struct SmSet {
    internal: [u32; 24],
    count: u32,
    min_partition: u32,
    alignment: u32,
    reserved: [u32; 9],
}

const _: () = assert!(size_of::<SmSet>() == 144);

impl SmSet {
    const UNWRITTEN: Self =
        Self { internal: [0; _], count: 0, min_partition: 0, alignment: 0, reserved: [0; _] };

    /// All of a device's. This creates no context.
    pub fn of(device: Device) -> Result<Self> {
        let version = driver_version()?;
        if version < OLDEST_WITH_GREEN_CONTEXTS {
            return Err(Error::NoGreenContexts(version));
        }
        let mut all = Self::UNWRITTEN;
        // SAFETY: `all` is writable, and has the driver's layout.
        unsafe { call!(cuDeviceGetDevResource(device.handle, (&raw mut all).cast(), SMS))? };
        Ok(all)
    }

    /// How many there are.
    pub fn count(&self) -> u32 {
        self.count
    }

    /// The fewest that a part of them can have.
    pub fn min_partition(&self) -> u32 {
        self.min_partition
    }

    /// How many are always scheduled together. The size of a part is a multiple of this.
    pub fn alignment(&self) -> u32 {
        self.alignment
    }

    /// How many parts [`split`](Self::split) would give.
    pub fn count_parts(&self, size: u32) -> Result<u32> {
        let (mut parts, this, none) = (0, ptr::from_ref(self).cast(), ptr::null_mut());
        // SAFETY: with no array, the driver only writes the count.
        unsafe { call!(cuDevSmResourceSplitByCount(none, &raw mut parts, this, none, 0, size))? };
        Ok(parts)
    }

    /// As many disjoint parts of at least this size as there can be. Parts of different splits may
    /// overlap.
    pub fn split(&self, size: u32) -> Result<Vec<Self>> {
        let mut count = self.count_parts(size)?;
        let mut parts = vec![Self::UNWRITTEN; count as usize];
        let (array, this) = (parts.as_mut_ptr().cast(), ptr::from_ref(self).cast());
        // SAFETY: `parts` has room for `count` sets.
        unsafe {
            call!(cuDevSmResourceSplitByCount(
                array,
                &raw mut count,
                this,
                ptr::null_mut(),
                0,
                size
            ))?;
        }
        parts.truncate(count as usize);
        Ok(parts)
    }
}

/// It is never made current, which only one thread at a time could do. Its streams are enough.
#[derive(Debug)]
pub(crate) struct Green {
    handles: Mutex<GreenHandles>,
    pub(crate) sms: u32,
}

/// The driver does not synchronise the calls that name one Green Context.
#[derive(Debug)]
pub(crate) struct GreenHandles {
    /// Null once it has been destroyed.
    pub(crate) green: CUgreenCtx,
    pub(crate) as_context: CUcontext,
}

// SAFETY: any thread may use the handles, if only one does so at a time.
unsafe impl Send for GreenHandles {}

impl Green {
    pub(crate) fn new(device: Device, parts: &[SmSet]) -> Result<Self> {
        let _no_capture = NoCapture::hold();
        let (mut parts, mut descriptor) = (parts.to_vec(), ptr::null_mut());
        let count = u32::try_from(parts.len()).unwrap_or(0);
        let handles = GreenHandles { green: ptr::null_mut(), as_context: ptr::null_mut() };
        let mut this = Self { handles: handles.into(), sms: 0 };
        let mut handles = this.lock();
        let (flags, mut granted) = (sys::CU_GREEN_CTX_DEFAULT_STREAM, SmSet::UNWRITTEN);
        // SAFETY: the sets are the driver's own, and the out pointers are writable.
        unsafe {
            call!(cuDevResourceGenerateDesc(
                &raw mut descriptor,
                parts.as_mut_ptr().cast(),
                count
            ))?;
            call!(cuGreenCtxCreate(&raw mut handles.green, descriptor, device.handle, flags))?;
            call!(cuCtxFromGreenCtx(&raw mut handles.as_context, handles.green))?;
            call!(cuGreenCtxGetDevResource(handles.green, (&raw mut granted).cast(), SMS))?;
        }
        drop(handles);
        this.sms = granted.count;
        Ok(this)
    }

    /// A capture takes this too, so whoever has it must not wait for a [`NoCapture`].
    pub(crate) fn lock(&self) -> MutexGuard<'_, GreenHandles> {
        self.handles.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn destroy(&mut self) -> Result<()> {
        let _no_capture = NoCapture::hold();
        let handle = std::mem::take(&mut self.lock().green);
        if !handle.is_null() {
            // SAFETY: the handle is ours, and each of its streams kept `self` alive.
            unsafe { call!(cuGreenCtxDestroy(handle))? };
        }
        Ok(())
    }
}

impl Drop for Green {
    fn drop(&mut self) {
        let _ = self.destroy();
    }
}
