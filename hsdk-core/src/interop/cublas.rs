//! A cuBLAS handle that can be captured.

use std::ptr;
use std::sync::{Arc, Mutex};

use cudarc::cublas::{CudaBlas, sys};

use super::slices::SliceSignature;
use super::stream::require_library;
use crate::base::{Result, lock};
use crate::command::Argument;
use crate::gpu::{Arguments, Gpu};
use crate::operator::Lifecycle;
use crate::tensor::Buffer;

/// What NVIDIA recommends for Hopper, and more than earlier architectures need.
const WORKSPACE_BYTES: usize = 32 << 20;

/// A cuBLAS handle for [`Gpu::cublas`]. It has 32 MiB of workspace, without which cuBLAS would allocate
/// inside a capture.
#[derive(Debug)]
pub struct Cublas {
    handle: Arc<Mutex<CudaBlas>>,
    workspace: Buffer<u8>,
}

impl Cublas {
    /// Loads cuBLAS, and makes a handle on the partition's device.
    pub fn new(cx: &mut Lifecycle<'_>) -> Result<Self> {
        let context = cx.cudarc_context()?;
        require_library!(cublas, "cuBLAS")?;
        let handle = Arc::new(CudaBlas::new(context.default_stream())?.into());
        let workspace = Buffer::zeros(WORKSPACE_BYTES);
        // The `real_time` profile would refuse to allocate it later.
        cx.gpu().fill(&workspace, 0)?;
        Ok(Self { handle, workspace })
    }
}

impl Gpu<'_> {
    /// Like [`cudarc`](Self::cudarc), but hands `call` a cuBLAS handle that works on our stream.
    ///
    /// # Safety
    /// As for [`raw`](Self::raw).
    #[expect(clippy::needless_pass_by_value, reason = "as in `raw`")]
    pub unsafe fn cublas<P: SliceSignature>(
        &mut self,
        cublas: &Cublas,
        arguments: impl Arguments<P>,
        call: impl Fn(&CudaBlas, P::Slices<'_>) -> Result<()> + 'static,
    ) -> Result<()> {
        let (handle, mut arguments) = (Arc::clone(&cublas.handle), arguments.erase());
        let last = arguments.len();
        arguments.push(Argument::Write(cublas.workspace.operand.clone()));
        // SAFETY: the caller vouches for `call`. The handle has our stream only meanwhile. Setting
        // that resets its workspace, and the new one is declared as written.
        unsafe {
            self.with_cudarc_stream(arguments, move |stream, arguments| {
                let mut handle = lock(&handle);
                handle.set_stream(Arc::clone(stream))?;
                let workspace =
                    ptr::with_exposed_provenance_mut(arguments[last].bits().get::<usize>());
                sys::cublasSetWorkspace_v2(*handle.handle(), workspace, WORKSPACE_BYTES)
                    .result()?;
                let done = call(&handle, P::as_slices(arguments, stream));
                done.and(handle.set_stream(stream.context().default_stream()).map_err(Into::into))
            })
        }
    }
}
