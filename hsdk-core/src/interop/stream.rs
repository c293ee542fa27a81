//! Lends our stream to cudarc.

use std::cell::OnceCell;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream};

use super::slices::SliceSignature;
use crate::backend::foreign;
use crate::base::{Backend, Code, Error, Result};
use crate::command::{Argument, ArgumentList};
use crate::gpu::{Arguments, Gpu};
use crate::operator::Lifecycle;

impl Lifecycle<'_> {
    /// cudarc's handle on the primary context of the partition's device, for loading modules. It
    /// also serves a partition that has a Green Context.
    pub fn cudarc_context(&mut self) -> Result<Arc<CudaContext>> {
        let device = self.submitter.device()?.id();
        if device.backend != Backend::Cuda {
            let (backend, needed) =
                (device.backend, if device.backend == Backend::Host { "a GPU" } else { "CUDA" });
            let message = format!(
                "the {backend} back end cannot run this: cudarc and its libraries need {needed}"
            );
            return Err(Error::new(Code::Unsupported, message).into());
        }
        // Now, so that no capture has to make it.
        own_context()?;
        Ok(CudaContext::new(device.ordinal)?)
    }
}

impl Gpu<'_> {
    /// Like [`raw`](Self::raw), but hands `call` the stream and the arguments as cudarc's types.
    ///
    /// `P` is spelt like a kernel's signature, and says what is read and what is written.
    ///
    /// # Safety
    /// As for [`raw`](Self::raw). No clone of the stream, and nothing made with one, may outlive the call.
    #[expect(clippy::needless_pass_by_value, reason = "as in `raw`")]
    pub unsafe fn cudarc<P: SliceSignature>(
        &mut self,
        arguments: impl Arguments<P>,
        call: impl Fn(&Arc<CudaStream>, P::Slices<'_>) -> Result<()> + 'static,
    ) -> Result<()> {
        // SAFETY: the conditions are the same.
        unsafe {
            self.with_cudarc_stream(arguments.erase(), move |stream, arguments| {
                call(stream, P::as_slices(arguments, stream))
            })
        }
    }

    /// # Safety
    /// As for [`cudarc`](Self::cudarc).
    pub(super) unsafe fn with_cudarc_stream(
        &mut self,
        arguments: ArgumentList,
        call: impl Fn(&Arc<CudaStream>, &[Argument]) -> Result<()> + 'static,
    ) -> Result<()> {
        // SAFETY: the caller vouches for `call`. The stream lives throughout it, and is of the current
        // context, or of a Green Context within that.
        unsafe {
            self.raw_erased(arguments, move |stream, arguments| {
                call(&own_context()?.wrap_borrowed_stream(stream.as_ptr().cast()), arguments)
            })
        }
    }
}

/// The context that is current on a partition's thread, which never changes. It is not the user's handle:
/// one that has made a stream has each launch wait for events, which a capture forbids.
fn own_context() -> Result<Arc<CudaContext>> {
    thread_local! {
        static CONTEXT: OnceCell<Arc<CudaContext>> = const { OnceCell::new() };
    }
    if let Some(context) = CONTEXT.with(|context| context.get().cloned()) {
        return Ok(context);
    }
    let context = CudaContext::new(foreign::current_ordinal()?);
    if context.is_err() {
        // cudarc prefers `libcuda.so` to the driver's own name, and panics when it prints a stub's error.
        foreign::refuse_stub()?;
    }
    let context = context?;
    Ok(CONTEXT.with(|kept| Arc::clone(kept.get_or_init(|| context))))
}

/// Fails if one of cudarc's libraries is not installed, where cudarc would panic.
#[cfg(any(feature = "cublas", feature = "cudnn", feature = "cufft"))]
macro_rules! require_library {
    ($module:ident, $name:literal) => {{
        // Where a program links the library, cudarc has no such function to hide this one.
        #[allow(dead_code)]
        unsafe fn is_culib_present() -> bool {
            true
        }
        // SAFETY: it loads NVIDIA's library, whose initialisers have no preconditions.
        let is_present = unsafe {
            #[allow(unused_imports, clippy::wildcard_imports)]
            use cudarc::$module::sys::*;
            is_culib_present()
        };
        let fault =
            concat!($name, " is not on the loader's path, in a release that cudarc was built for");
        if is_present { Ok(()) } else { Err($crate::Error::new($crate::Code::Unsupported, fault)) }
    }};
}
#[cfg(any(feature = "cublas", feature = "cudnn", feature = "cufft"))]
pub(super) use require_library;
