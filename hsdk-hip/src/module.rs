//! Loads a code object, and finds a kernel in it.

use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use crate::library::call;
use crate::sys::{self, Handle};
use crate::{Context, Error, Result};

/// A kernel. It keeps its module loaded.
#[derive(Clone, Debug)]
pub struct Function(Arc<Loaded>);

#[derive(Debug)]
struct Loaded {
    context: Context,
    module: Handle,
    function: Handle,
    /// The runtime does not promise to copy it.
    _image: Box<[u8]>,
}

// SAFETY: the runtime lets any thread use a module and its functions.
unsafe impl Send for Loaded {}
// SAFETY: as for `Send`.
unsafe impl Sync for Loaded {}

impl Function {
    /// The kernel with this symbol name.
    ///
    /// # Safety
    /// `image` must be a compiler's undamaged output. The runtime is told no length, and follows the offsets in it.
    pub unsafe fn load(context: &Context, image: &[u8], name: &str) -> Result<Self> {
        let missing = || Error::NoFunction(name.into());
        let (symbol, image) =
            (CString::new(name).map_err(|_| missing())?, Box::<[u8]>::from(image));
        let refusal = |error: Error| {
            if error.is_out_of_memory() { error } else { Error::BadModule(error.to_string()) }
        };
        context.apart_from_captures(|| {
            let mut module = ptr::null_mut();
            // SAFETY: the caller vouches for the image, and `module` is writable.
            unsafe { call!(hipModuleLoadData(&raw mut module, image.as_ptr().cast())) }
                .map_err(refusal)?;
            let mut loaded = Loaded {
                context: context.clone(),
                module,
                function: ptr::null_mut(),
                _image: image,
            };
            // SAFETY: the module is alive, `symbol` ends in NUL, and the handle is writable.
            match unsafe {
                call!(hipModuleGetFunction(&raw mut loaded.function, module, symbol.as_ptr()))
            } {
                Err(error) if error.has_code(sys::hipErrorNotFound) => Err(missing()),
                found => found.map(|()| Self(loaded.into())),
            }
        })
    }

    pub(crate) fn handle(&self) -> Handle {
        self.0.function
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: no `Function` is left, and whoever launched one kept it alive until it was done.
        self.context.release(|| unsafe { call!(hipModuleUnload(self.module)) });
    }
}
