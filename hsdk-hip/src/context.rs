//! A device, which HIP makes current for each thread.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::library::call;
use crate::{Error, NoCapture, Result, sys};

/// One device. HIP keeps its context for as long as the process lives.
#[derive(Clone, Debug)]
pub struct Context {
    ordinal: i32,
    properties: Arc<Properties>,
}

/// What the runtime says of a device.
#[derive(Debug)]
#[non_exhaustive]
pub struct Properties {
    /// Its product name.
    pub name: String,
    /// Its processor, as [`Rtc`](crate::Rtc) takes it: `gfx942`. Code for that runs with any of its optional features.
    pub target: String,
    /// Whether its memory is the host's.
    pub is_integrated: bool,
    /// Whether the host may touch managed memory while a kernel runs.
    pub has_concurrent_managed_access: bool,
    /// The runtime's own release, as 10,000,000 × major + 100,000 × minor + patch.
    pub runtime_version: i32,
}

impl Context {
    /// How many devices the runtime sees.
    pub fn count() -> Result<usize> {
        let mut count = 0;
        // SAFETY: `count` is writable.
        match unsafe { call!(hipGetDeviceCount(&raw mut count)) } {
            Err(error) if error.has_code(sys::hipErrorNoDevice) => Ok(0),
            counted => counted.map(|()| count.unsigned_abs() as usize),
        }
    }

    /// The device with this ordinal.
    pub fn new(ordinal: usize) -> Result<Self> {
        let count = Self::count()?;
        let ordinal = i32::try_from(ordinal)
            .ok()
            .filter(|_| ordinal < count)
            .ok_or(Error::NoDevice { ordinal, count })?;
        let mut runtime_version = 0;
        // SAFETY: the properties are plain C data, and both out pointers are writable.
        let found = unsafe {
            let mut found: sys::DeviceProperties = std::mem::zeroed();
            call!(hipGetDevicePropertiesR0600(&raw mut found, ordinal))?;
            call!(hipRuntimeGetVersion(&raw mut runtime_version))?;
            found
        };
        let [name, target] = [&found.name, &found.gcnArchName]
            .map(|it| CStr::from_bytes_until_nul(it).unwrap_or_default().to_string_lossy());
        let properties = Properties {
            name: name.into(),
            target: target.split(':').take(1).collect(),
            is_integrated: found.integrated != 0,
            has_concurrent_managed_access: found.concurrentManagedAccess != 0,
            runtime_version,
        };
        Ok(Self { ordinal, properties: properties.into() })
    }

    /// What the runtime says of it.
    pub fn properties(&self) -> &Properties {
        &self.properties
    }

    /// Makes the device current on this thread until the guard is dropped.
    pub fn enter(&self) -> Result<CurrentContext> {
        let mut previous = 0;
        // SAFETY: `previous` is writable, and the runtime checks the ordinal.
        unsafe {
            call!(hipGetDevice(&raw mut previous))?;
            call!(hipSetDevice(self.ordinal))?;
        }
        Ok(CurrentContext {
            previous: Some(previous).filter(|&it| it != self.ordinal),
            _thread_bound: PhantomData,
        })
    }

    /// How many bytes of device memory are free.
    pub fn free_memory(&self) -> Result<usize> {
        let (_current, mut free, mut total) = (self.enter()?, 0, 0);
        // SAFETY: both are writable.
        unsafe { call!(hipMemGetInfo(&raw mut free, &raw mut total)) }.map(|()| free)
    }

    /// Makes a call that may wait for the whole device, with the device current and no capture under way.
    pub(crate) fn apart_from_captures<T>(&self, call: impl FnOnce() -> Result<T>) -> Result<T> {
        let _guards = (NoCapture::hold(), self.enter()?);
        call()
    }

    /// The same for a destructor. That fails only after a fault, which the work that met it has reported.
    pub(crate) fn release(&self, destroy: impl FnOnce() -> Result<()>) {
        let _ = self.apart_from_captures(destroy);
    }
}

/// Keeps a [`Context`] current on this thread, and then restores the previous one.
#[derive(Debug)]
#[must_use = "the device is current only while the guard lives"]
pub struct CurrentContext {
    previous: Option<i32>,
    _thread_bound: PhantomData<*const ()>,
}

impl Drop for CurrentContext {
    fn drop(&mut self) {
        // SAFETY: the runtime checks the ordinal.
        let _ = self.previous.map(|it| unsafe { call!(hipSetDevice(it)) });
    }
}
