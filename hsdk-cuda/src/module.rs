//! Loads PTX and cubins, and finds the kernels in them.

use std::ffi::{CStr, CString, c_void};
use std::ptr;
use std::sync::Arc;

use crate::driver::call;
use crate::library::Library;
use crate::sys::{self, CUfunction, CUmodule};
use crate::{Context, DriverError, Error, NoCapture, Result};

/// Device code, loaded into a context.
#[derive(Clone, Debug)]
pub struct Module(Arc<Loaded>);

#[derive(Debug)]
struct Loaded {
    context: Context,
    handle: CUmodule,
    /// If not, it is a [`Library`]'s.
    is_ours: bool,
}

// SAFETY: the driver lets any thread use a module.
unsafe impl Send for Loaded {}
// SAFETY: as for `Send`.
unsafe impl Sync for Loaded {}

impl Module {
    /// Has the driver compile and load PTX.
    pub fn from_ptx(context: &Context, ptx: &str) -> Result<Self> {
        let ptx = ptx.trim_start_matches('\u{feff}').trim_end_matches('\0');
        // The driver tells formats apart by their first bytes, and would trust a binary's offsets.
        let is_text = |c: char| c.is_ascii_graphic() || c.is_ascii_whitespace();
        let text = CString::new(ptx).ok().filter(|_| ptx.chars().take(4).all(is_text));
        let text = text.ok_or_else(|| Error::BadModule("this is not PTX text".into()))?;
        // SAFETY: the driver reads text up to its NUL.
        unsafe { Self::load(context, text.as_ptr().cast()) }
    }

    /// Loads a cubin or a fat binary.
    ///
    /// # Safety
    /// `image` must be a compiler's undamaged output. The driver is told no length, and follows the
    /// offsets in the image. Only an ELF file that is cut short is caught here.
    pub unsafe fn from_cubin(context: &Context, image: &[u8]) -> Result<Self> {
        check_image(image).map_err(|fault| Error::BadModule(fault.into()))?;
        // SAFETY: the caller vouches for the image.
        unsafe { Self::load(context, terminated_words(image).as_ptr().cast()) }
    }

    /// Loads PTX, a cubin or a fat binary for as long as the driver's context lives. All who ask for the
    /// same image share it, and its global variables.
    ///
    /// This is for kernels with a system-wide fence. Each time that driver 580 loads one on an H100,
    /// about 2.6 KiB of device memory are lost, which unloading does not give back.
    ///
    /// # Safety
    /// `image` must be PTX text or a compiler's undamaged output. It is not checked.
    pub unsafe fn lasting(context: &Context, image: &[u8]) -> Result<Self> {
        let _no_capture = NoCapture::hold();
        let _current = context.enter()?;
        // SAFETY: the caller vouches for the image.
        let loaded = unsafe { Library::of(terminated_words(image)) }.and_then(Library::module);
        let handle = loaded.map_err(|error| refusal(error, ""))?;
        Ok(Self(Arc::new(Loaded { context: context.clone(), handle, is_ours: false })))
    }

    /// # Safety
    /// `image` must point to NUL-terminated text or to a well-formed binary.
    unsafe fn load(context: &Context, image: *const c_void) -> Result<Self> {
        let _no_capture = NoCapture::hold();
        let _current = context.enter()?;
        let mut log = [0_u8; 8192];
        let mut options = [sys::CU_JIT_ERROR_LOG_BUFFER, sys::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        let mut handle = ptr::null_mut();
        // SAFETY: the two options describe `log`, and the caller vouches for `image`.
        let loaded = unsafe {
            let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
            call!(cuModuleLoadDataEx(&raw mut handle, image, 2, options, values))
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default();
        loaded.map_err(|error| refusal(error, &log.to_string_lossy()))?;
        Ok(Self(Arc::new(Loaded { context: context.clone(), handle, is_ours: true })))
    }

    /// The kernel with this symbol name, fully loaded, so that its first launch loads nothing.
    pub fn function(&self, name: &str) -> Result<Function> {
        let missing = || Error::NoFunction(name.into());
        let symbol = CString::new(name).map_err(|_| missing())?;
        let _no_capture = NoCapture::hold();
        let _current = self.0.context.enter()?;
        let mut handle = ptr::null_mut();
        // SAFETY: the module is alive, `symbol` ends in NUL and `handle` is writable.
        match unsafe { call!(cuModuleGetFunction(&raw mut handle, self.0.handle, symbol.as_ptr())) }
        {
            Err(error) if error.code == sys::CUDA_ERROR_NOT_FOUND => {
                return Err(missing());
            }
            found => found?,
        }
        // SAFETY: `handle` is a function of a live module.
        unsafe { call!(cuFuncLoad(handle))? };
        Ok(Function { module: self.clone(), handle })
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if self.is_ours {
            // SAFETY: no `Function` is left, and whoever launched one kept it alive until it was done.
            self.context.release(|| unsafe { call!(cuModuleUnload(self.handle)) });
        }
    }
}

/// Blames the image for a failure to load it, unless the device is at fault.
fn refusal(error: DriverError, log: &str) -> Error {
    if error.is_fatal() || error.is_out_of_memory() {
        return error.into();
    }
    Error::BadModule(format!("{error}\n{log}").trim_end().into())
}

/// `include_bytes!` gives no alignment, and the driver reads 64-bit fields in place. Text needs a NUL.
fn terminated_words(image: &[u8]) -> Vec<u64> {
    let word = |chunk: &[u8]| {
        let mut bytes = [0; 8];
        bytes[..chunk.len()].copy_from_slice(chunk);
        u64::from_ne_bytes(bytes)
    };
    image.chunks(8).map(word).chain([0]).collect()
}

/// Catches the usual accidents: a file of another kind, and one that was cut short.
fn check_image(image: &[u8]) -> Result<(), &'static str> {
    const FAT_BINARY: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();
    let field = |offset: usize, bytes: usize| {
        let bytes = image.get(offset..offset + bytes)?;
        Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte)))
    };
    let table_end = |start, entry_size, entries| {
        Some(field(start, 8)? + field(entry_size, 2)? * field(entries, 2)?)
    };
    let end = match image.first_chunk() {
        Some(b"\x7fELF") => {
            let (segments, sections) = (table_end(0x20, 0x36, 0x38), table_end(0x28, 0x3A, 0x3C));
            segments.zip(sections).map(|(segments, sections)| segments.max(sections))
        }
        Some(&FAT_BINARY) => field(6, 2).zip(field(8, 8)).map(|(header, body)| header + body),
        _ => return Err("this is neither a cubin nor a fat binary"),
    };
    match end {
        Some(end) if end <= image.len() as u128 => Ok(()),
        _ => Err("the file is truncated"),
    }
}

/// A kernel. It keeps its [`Module`] loaded.
#[derive(Clone, Debug)]
pub struct Function {
    module: Module,
    pub(crate) handle: CUfunction,
}

// SAFETY: the driver lets any thread use a function.
unsafe impl Send for Function {}
// SAFETY: as for `Send`.
unsafe impl Sync for Function {}

impl Function {
    /// The size in bytes of each parameter.
    pub fn parameter_sizes(&self) -> Result<Vec<usize>> {
        let _current = self.module.0.context.enter()?;
        let mut sizes = Vec::new();
        loop {
            let (index, mut offset, mut size) = (sizes.len(), 0, 0);
            // SAFETY: the function is alive, and both out pointers are writable.
            match unsafe {
                call!(cuFuncGetParamInfo(self.handle, index, &raw mut offset, &raw mut size))
            } {
                Ok(()) => sizes.push(size),
                // This is how the driver says that there are no more.
                Err(error) if error.code == sys::CUDA_ERROR_INVALID_VALUE => {
                    return Ok(sizes);
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Sets the most dynamic shared memory that a launch may ask for. The default is at most 48 KiB.
    pub fn allow_shared_bytes(&self, bytes: u32) -> Result<()> {
        let _current = self.module.0.context.enter()?;
        let limit = sys::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let bytes = i32::try_from(bytes).unwrap_or(i32::MAX);
        // SAFETY: the function is alive, and the driver checks the value.
        Ok(unsafe { call!(cuFuncSetAttribute(self.handle, limit, bytes)) }?)
    }
}

#[cfg(test)]
mod tests {
    use super::check_image;

    #[test]
    fn a_truncated_or_foreign_image_is_refused() {
        let mut image = vec![0; 192];
        image[..4].copy_from_slice(b"\x7fELF");
        (image[0x28], image[0x3A], image[0x3C]) = (64, 64, 2); // Two section headers from byte 64.

        assert_eq!(check_image(&image), Ok(()));
        for length in [4, 60, 191] {
            assert_eq!(check_image(&image[..length]), Err("the file is truncated"));
        }
        assert!(check_image(b".version 8.0").is_err());
    }
}
