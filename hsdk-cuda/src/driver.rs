//! Loads the driver once, and turns its return codes into errors.

use std::error::Error as _;
use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::{fmt, mem, ptr};

use libloading::Library;

use crate::sys::{self, CUresult, Functions};
use crate::{DriverError, Error, Result};

/// The first driver with every function that this crate calls outside Green Contexts.
pub(crate) const OLDEST_SUPPORTED: Version = Version { major: 12, minor: 4 };

/// A CUDA release, such as 13.0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// The number before the dot.
    pub major: u32,
    /// The number after the dot.
    pub minor: u32,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// Calls a driver function, and gives its status. Must stand in an `unsafe` block.
macro_rules! status {
    ($function:ident($($argument:expr),* $(,)?)) => {
        match $crate::driver::functions().and_then(|functions| functions.$function) {
            Some(function) => function($($argument),*),
            None => $crate::sys::CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER,
        }
    };
}
pub(crate) use status;

/// Calls a driver function and names it in the error. Must stand in an `unsafe` block.
macro_rules! call {
    ($function:ident $arguments:tt) => {
        $crate::driver::check(stringify!($function), $crate::driver::status!($function $arguments))
    };
}
pub(crate) use call;

static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

/// `None` until [`driver_version`] has loaded the driver.
#[inline]
pub(crate) fn functions() -> Option<&'static Functions> {
    FUNCTIONS.get()
}

#[inline]
pub(crate) fn check(call: &'static str, code: CUresult) -> Result<(), DriverError> {
    match code {
        0 => Ok(()),
        _ => Err(DriverError { call, code, description: describe(code) }),
    }
}

#[cold]
fn describe(code: CUresult) -> String {
    let mut text = ptr::null();
    // SAFETY: `text` is writable, and the driver takes any number.
    unsafe { status!(cuGetErrorString(code, &raw mut text)) };
    match code {
        sys::CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER => "the call needs a newer driver".into(),
        _ if text.is_null() => "unknown error".into(),
        // SAFETY: the driver returned one of its static, NUL-terminated strings.
        _ => unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned(),
    }
}

/// The newest CUDA release that the installed driver supports.
pub fn driver_version() -> Result<Version> {
    static VERSION: OnceLock<Result<Version>> = OnceLock::new();
    VERSION.get_or_init(load).clone()
}

fn load() -> Result<Version> {
    // Not `libcuda.so`, which is the name of the toolkit's stub.
    let functions = open("libcuda.so.1")?;
    FUNCTIONS.get_or_init(|| functions);

    let mut number = 0;
    // SAFETY: `number` is writable, and this call is allowed before `cuInit`.
    unsafe { call!(cuDriverGetVersion(&raw mut number)) }.map_err(blame_stub)?;
    let number = number.unsigned_abs();
    Ok(Version { major: number / 1000, minor: number % 1000 / 10 })
}

/// The library stays loaded for good.
fn open(name: &'static str) -> Result<Functions> {
    // SAFETY: a library of one of the driver's names is the driver or its stub, whose initialisers
    // have no preconditions.
    unsafe {
        let library =
            Library::new(name).map_err(|error| Error::NoDriver(loader_message(&error)))?;
        Ok(Functions::of(Box::leak(Box::new(library))))
    }
}

/// Names the driver's file, if the error says that it is a stub.
pub(crate) fn blame_stub(error: DriverError) -> Error {
    match (error.code, functions().and_then(file_of)) {
        (sys::CUDA_ERROR_STUB_LIBRARY, Some(file)) => Error::StubDriver(file),
        _ => error.into(),
    }
}

/// Fails if the loader takes `libcuda.so` from the toolkit's stubs. This crate does not use that name,
/// but other libraries do.
pub fn refuse_stub() -> Result<()> {
    let Ok(functions) = open("libcuda.so") else { return Ok(()) };
    // SAFETY: the call may be repeated, and zero is the only valid flag.
    match (functions.cuInit.map(|init| unsafe { init(0) }), file_of(&functions)) {
        (Some(sys::CUDA_ERROR_STUB_LIBRARY), Some(file)) => Err(Error::StubDriver(file)),
        _ => Ok(()),
    }
}

/// Where the loader found them.
fn file_of(functions: &Functions) -> Option<PathBuf> {
    // SAFETY: the record is four pointers, which may be null. The address is only looked up, and the
    // name ends in NUL and lives as long as its library, which is never unloaded.
    unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        libc::dladdr(functions.cuInit? as *const c_void, &raw mut found);
        let name = (!found.dli_fname.is_null()).then(|| CStr::from_ptr(found.dli_fname))?;
        Some(OsStr::from_bytes(name.to_bytes()).into())
    }
}

/// The dynamic loader's own words, which name the file.
pub(crate) fn loader_message(error: &libloading::Error) -> String {
    error.source().map_or_else(|| error.to_string(), ToString::to_string)
}
