//! Device code that the driver keeps until the process ends, and loads once into each context.

use std::collections::BTreeMap;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use crate::DriverError;
use crate::driver::call;
use crate::sys::{CUlibrary, CUmodule};

/// It is never unloaded.
#[derive(Clone, Copy)]
pub(crate) struct Library(CUlibrary);

// SAFETY: the driver lets any thread use a library.
unsafe impl Send for Library {}

impl Library {
    /// The one library with this image.
    ///
    /// # Safety
    /// `image` must be NUL-terminated text or a well-formed binary.
    pub(crate) unsafe fn of(image: Vec<u64>) -> Result<Self, DriverError> {
        static LOADED: Mutex<BTreeMap<Vec<u64>, Library>> = Mutex::new(BTreeMap::new());

        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&library) = loaded.get(&image) {
            return Ok(library);
        }
        let (mut handle, code, none) = (null_mut(), image.as_ptr().cast(), null_mut());
        // SAFETY: the caller vouches for the image, which the driver copies. There are no options.
        unsafe {
            call!(cuLibraryLoadData(
                &raw mut handle,
                code,
                null_mut(),
                none,
                0,
                null_mut(),
                none,
                0
            ))?;
        }
        loaded.insert(image, Self(handle));
        Ok(Self(handle))
    }

    /// Its module in the current context, which lives as long as that context.
    pub(crate) fn module(self) -> Result<CUmodule, DriverError> {
        let mut module = null_mut();
        // SAFETY: the library is alive, and `module` is writable.
        unsafe { call!(cuLibraryGetModule(&raw mut module, self.0))? };
        Ok(module)
    }
}
