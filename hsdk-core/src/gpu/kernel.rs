//! Users' own kernels, and how they are launched.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::arguments::Signature;
use crate::command::{Image, KernelCode, LaunchConfig};

/// A kernel of your own with the parameter list `P`, for [`Gpu::launch`](super::Gpu::launch).
///
/// Building one touches no device. When it is loaded, the sizes in `P` are checked against the
/// driver's.
///
/// ```
/// # use hsdk_core::prelude::*;
/// let reverse = Kernel::<(*const f32, *mut f32, u32)>::cuda_c(
///     "reverse",
///     r#"extern "C" __global__ void reverse(const float* in, float* out, unsigned n) {
///         unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
///         if (i < n) out[i] = in[n - 1 - i];
///     }"#,
/// )
/// .host_twin(|_config, (input, output, _n)| {
///     output.copy_from_slice(input);
///     output.reverse();
/// });
/// ```
pub struct Kernel<P: Signature> {
    code: Arc<KernelCode>,
    _signature: PhantomData<fn(P)>,
}

impl<P: Signature> Kernel<P> {
    /// The `extern "C" __global__` function `name` in `source`, which NVRTC compiles for the device.
    ///
    /// It has `uint8_t` and its like, and `__half`, but no other header. Multiplications and additions are not contracted, so the kernel
    /// rounds like its host twin; call `fmaf` where you want a fused one.
    pub fn cuda_c(name: impl Into<String>, source: impl Into<Cow<'static, str>>) -> Self {
        Self::new(name.into(), Image::CudaC(source.into()))
    }

    /// The entry `name` in `ptx`, which the driver compiles.
    pub fn ptx(name: impl Into<String>, ptx: impl Into<Cow<'static, str>>) -> Self {
        Self::new(name.into(), Image::Ptx(ptx.into()))
    }

    /// The kernel `name` in a cubin or fat binary.
    ///
    /// # Safety
    /// `image` must be a compiler's undamaged output, because the driver trusts the offsets in it. A
    /// truncated file, a file of another kind and one for another architecture are refused.
    pub unsafe fn cubin(name: impl Into<String>, image: impl Into<Cow<'static, [u8]>>) -> Self {
        Self::new(name.into(), Image::Cubin(image.into()))
    }

    fn new(name: String, image: Image) -> Self {
        let (kind, bytes) = match &image {
            Image::CudaC(source) => ("CUDA C", source.as_bytes()),
            Image::Ptx(ptx) => ("PTX", ptx.as_bytes()),
            Image::Cubin(cubin) => ("cubin", &**cubin),
        };
        let header = format!("{:?}", (kind, &name, P::SIZES));
        let digest = Sha256::new().chain_update(header).chain_update(bytes).finalize().into();
        let code = KernelCode { name, image, parameter_sizes: P::SIZES, digest, twin: None };
        Self { code: Arc::new(code), _signature: PhantomData }
    }

    /// Adds the Rust function that does the whole launch's work on the host back end.
    #[must_use]
    pub fn host_twin(
        mut self,
        twin: impl Fn(LaunchConfig, P::Host<'_>) + Send + Sync + 'static,
    ) -> Self {
        Arc::make_mut(&mut self.code).twin = Some(Arc::new(move |config, arguments| {
            // SAFETY: only `run_twin` calls this, and its caller vouches for the arguments.
            twin(config, unsafe { P::as_host(arguments) });
        }));
        self
    }

    pub(crate) fn code(&self) -> Arc<KernelCode> {
        Arc::clone(&self.code)
    }
}

impl<P: Signature> Clone for Kernel<P> {
    fn clone(&self) -> Self {
        Self { code: self.code(), _signature: PhantomData }
    }
}

impl<P: Signature> fmt::Debug for Kernel<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.code.name).finish()
    }
}
