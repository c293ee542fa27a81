//! Finds ROCm's libraries, and turns the runtime's return codes into errors.

use std::error::Error as _;
use std::ffi::CStr;
use std::path::PathBuf;
use std::sync::OnceLock;

use libloading::Library;

use crate::sys::Runtime;
use crate::{Error, Result};

/// Opens the first of these files that there is, for good, and has `table` look up its functions.
///
/// # Safety
/// `table` must be sound for a library of such a name.
pub(crate) unsafe fn open<T>(
    files: &[&str],
    table: unsafe fn(&'static Library) -> Result<T, libloading::Error>,
) -> Result<T> {
    let folders = match std::env::var_os("ROCM_PATH").filter(|it| !it.is_empty()) {
        Some(root) => vec![PathBuf::from(root).join("lib")],
        None => vec![PathBuf::new(), "/opt/rocm/lib".into()],
    };
    let words = |error: libloading::Error| {
        error.source().map_or_else(|| error.to_string(), ToString::to_string)
    };
    let mut failures = Vec::new();
    for path in folders.iter().flat_map(|folder| files.iter().map(|it| folder.join(it))) {
        // SAFETY: ROCm's initialisers have no preconditions, and the caller vouches for the table.
        match unsafe { Library::new(path.as_os_str()) } {
            Ok(library) => {
                // SAFETY: as above.
                return unsafe { table(Box::leak(Box::new(library))) }
                    .map_err(|it| Error::NoLibrary(words(it)));
            }
            Err(error) => failures.push(words(error)),
        }
    }
    Err(Error::NoLibrary(failures.join("; ")))
}

#[inline]
pub(crate) fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<Result<Runtime>> = OnceLock::new();
    // SAFETY: those are the runtime's names.
    let load = || unsafe { open(&["libamdhip64.so.7", "libamdhip64.so.6"], Runtime::of) };
    RUNTIME.get_or_init(load).as_ref().map_err(Clone::clone)
}

/// Calls a function of the runtime, and names it in the error. Must stand in an `unsafe` block.
macro_rules! call {
    ($function:ident $arguments:tt) => {
        $crate::library::runtime().and_then(|it| match (it.$function) $arguments {
            0 => Ok(()),
            code => Err($crate::library::failure(it, stringify!($function), code)),
        })
    };
}
pub(crate) use call;

#[cold]
pub(crate) fn failure(runtime: &Runtime, call: &'static str, code: u32) -> Error {
    // SAFETY: it gives a static, NUL-terminated string for any number.
    let description = unsafe { CStr::from_ptr((runtime.hipGetErrorString)(code)) };
    Error::Runtime { call, code, description: description.to_string_lossy().into() }
}
