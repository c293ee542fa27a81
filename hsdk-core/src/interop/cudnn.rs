//! A cuDNN handle that can be captured.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Mutex};

use cudarc::cudnn::{result, sys};
use cudarc::driver::CudaContext;

use super::stream::require_library;
use crate::base::{Result, lock};
use crate::command::Argument;
use crate::gpu::{Arguments, Gpu, Signature};
use crate::operator::Lifecycle;
use crate::tensor::Buffer;

/// A cuDNN handle for [`Gpu::cudnn`], with a workspace.
#[derive(Debug)]
pub struct Cudnn {
    handle: Arc<Mutex<Handle>>,
    workspace: Buffer<u8>,
}

/// What a [`Gpu::cudnn`] closure passes to the functions of `cudarc::cudnn::result`. All of it is valid only meanwhile.
///
/// cudarc's own `Cudnn` cannot stand here, because it is bound to one stream once it has a descriptor.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CudnnCall {
    /// It works on our stream.
    pub handle: sys::cudnnHandle_t,
    /// Device memory that the work may overwrite.
    pub workspace: *mut c_void,
    /// The size of that.
    pub workspace_bytes: usize,
}

#[derive(Debug)]
struct Handle {
    raw: sys::cudnnHandle_t,
    _context: Arc<CudaContext>,
}

// SAFETY: cuDNN lets any thread use a handle, as long as no two do at once.
unsafe impl Send for Handle {}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: it is ours, and its context is alive. After a fault of the GPU this fails, and nothing can be done.
        _ = unsafe { result::destroy_handle(self.raw) };
    }
}

impl Cudnn {
    /// Loads cuDNN, and makes a handle on the partition's device, with so much workspace.
    pub fn new(cx: &mut Lifecycle<'_>, workspace_bytes: usize) -> Result<Self> {
        let context = cx.cudarc_context()?;
        require_library!(cudnn, "cuDNN")?;
        let handle = Handle { raw: result::create_handle()?, _context: context };
        let workspace = Buffer::zeros(workspace_bytes);
        // The `real_time` profile would refuse to allocate it later.
        cx.gpu().fill(&workspace, 0)?;
        Ok(Self { handle: Arc::new(handle.into()), workspace })
    }
}

impl Gpu<'_> {
    /// Like [`raw`](Self::raw), but hands `call` a cuDNN handle that works on our stream.
    ///
    /// cuDNN chooses and loads a kernel when it first meets a set of descriptors, so make each call once in `setup`.
    ///
    /// # Safety
    /// As for [`raw`](Self::raw).
    #[expect(clippy::needless_pass_by_value, reason = "as in `raw`")]
    pub unsafe fn cudnn<P: Signature>(
        &mut self,
        cudnn: &Cudnn,
        arguments: impl Arguments<P>,
        call: impl Fn(CudnnCall, P) -> Result<()> + 'static,
    ) -> Result<()> {
        let (handle, mut arguments) = (Arc::clone(&cudnn.handle), arguments.erase());
        let (last, workspace_bytes) = (arguments.len(), cudnn.workspace.len());
        arguments.push(Argument::Write(cudnn.workspace.operand.clone()));
        // SAFETY: the caller vouches for `call`. The handle has our stream only meanwhile, and the workspace is
        // declared as written.
        unsafe {
            self.raw_erased(arguments, move |stream, arguments| {
                let handle = lock(&handle);
                result::set_stream(handle.raw, stream.as_ptr().cast())?;
                let workspace =
                    ptr::with_exposed_provenance_mut(arguments[last].bits().get::<usize>());
                let lent = CudnnCall { handle: handle.raw, workspace, workspace_bytes };
                let done = call(lent, P::as_pointers(arguments));
                done.and(result::set_stream(handle.raw, ptr::null_mut()).map_err(Into::into))
            })
        }
    }
}
