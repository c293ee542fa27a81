//! Finds devices and reads their properties, without creating a context.

use std::ffi::CStr;

use crate::driver::{OLDEST_SUPPORTED, blame_stub, call, driver_version};
use crate::sys::{self, CUdevice};
use crate::{Architecture, Error, Result};

/// A CUDA device. Holding one proves that a recent enough driver is loaded and initialised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    pub(crate) handle: CUdevice,
}

impl Device {
    /// How many devices the driver sees.
    pub fn count() -> Result<usize> {
        driver_version()?;
        // SAFETY: the driver is loaded, and zero is the only valid flag.
        match unsafe { call!(cuInit(0)) } {
            Err(error) if error.code == sys::CUDA_ERROR_NO_DEVICE => return Ok(0),
            initialised => initialised.map_err(blame_stub)?,
        }
        let mut count = 0;
        // SAFETY: `count` is writable.
        unsafe { call!(cuDeviceGetCount(&raw mut count))? };
        Ok(count.unsigned_abs() as usize)
    }

    /// The device with this ordinal, counted from zero.
    pub fn new(ordinal: usize) -> Result<Self> {
        let version = driver_version()?;
        if version < OLDEST_SUPPORTED {
            return Err(Error::DriverTooOld(version));
        }
        let count = Self::count()?;
        let index = i32::try_from(ordinal).ok().filter(|_| ordinal < count);
        let index = index.ok_or(Error::NoDevice { ordinal, count })?;
        let mut handle = 0;
        // SAFETY: `handle` is writable.
        unsafe { call!(cuDeviceGet(&raw mut handle, index))? };
        Ok(Self { handle })
    }

    /// The ordinal of the device whose context is current on this thread.
    pub fn current_ordinal() -> Result<usize> {
        let (count, mut current) = (Self::count()?, Self { handle: 0 });
        // SAFETY: the handle is writable.
        unsafe { call!(cuCtxGetDevice(&raw mut current.handle))? };
        let ordinal = (0..count).find(|&ordinal| Self::new(ordinal).is_ok_and(|it| it == current));
        ordinal.ok_or(Error::NoDevice { ordinal: count, count })
    }

    /// The product's name, such as `NVIDIA H100 80GB HBM3`.
    pub fn name(self) -> Result<String> {
        let mut name = [0_u8; 256];
        // SAFETY: the driver writes at most 255 bytes, which leaves the last NUL in place.
        unsafe { call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.handle))? };
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
    }

    /// As `nvidia-smi -L` prints it.
    pub fn uuid(self) -> Result<String> {
        let mut bytes = [0_u8; 16];
        // SAFETY: `bytes` is writable.
        unsafe { call!(cuDeviceGetUuid_v2(&raw mut bytes, self.handle))? };
        let hex = format!("{:032x}", u128::from_be_bytes(bytes));
        Ok(["GPU", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
    }

    /// Its domain, bus, device and function, such as `0000:18:00.0`.
    pub fn pci_address(self) -> Result<String> {
        let mut text = [0_u8; 32];
        // SAFETY: the driver writes at most 31 bytes, which leaves the last NUL in place.
        unsafe { call!(cuDeviceGetPCIBusId(text.as_mut_ptr().cast(), 31, self.handle))? };
        Ok(CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned())
    }

    /// The architecture to compile for.
    pub fn architecture(self) -> Result<Architecture> {
        Ok(Architecture {
            major: self.attribute(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            minor: self.attribute(sys::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        })
    }

    /// Whether the host may touch managed memory while kernels run.
    pub fn has_concurrent_managed_access(self) -> Result<bool> {
        Ok(self.attribute(sys::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)? != 0)
    }

    /// Whether its memory is the host's, as on a Jetson.
    pub fn is_integrated(self) -> Result<bool> {
        Ok(self.attribute(sys::CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0)
    }

    pub(crate) fn multiprocessors(self) -> Result<u32> {
        self.attribute(sys::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
    }

    /// Whether a display's watchdog ends kernels that run for long.
    pub fn has_watchdog(self) -> Result<bool> {
        Ok(self.attribute(sys::CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0)
    }

    pub(crate) fn attribute(self, attribute: u32) -> Result<u32> {
        let mut value = 0;
        // SAFETY: `value` is writable.
        unsafe { call!(cuDeviceGetAttribute(&raw mut value, attribute, self.handle))? };
        Ok(value.unsigned_abs())
    }
}
