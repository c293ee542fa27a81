//! Users' own kernels, and how they are launched.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::{Argument, Signature};
use crate::error::{Failure, Result};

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

type Twin = dyn Fn(LaunchConfig, &[Argument]) + Send + Sync;

/// A [`Kernel`] with its signature erased.
#[derive(Clone)]
pub(crate) struct KernelCode {
    pub(crate) name: String,
    pub(crate) image: Image,
    pub(crate) parameter_sizes: &'static [usize],
    /// Stands for the three fields above, so that equal kernels are loaded once.
    pub(crate) digest: [u8; 32],
    /// It is the library's own PTX, has a system-wide fence, and should be loaded only once.
    pub(crate) is_lasting: bool,
    twin: Option<Arc<Twin>>,
}

#[derive(Clone)]
pub(crate) enum Image {
    CudaC(Cow<'static, str>),
    Ptx(Cow<'static, str>),
    Cubin(Cow<'static, [u8]>),
}

impl<P: Signature> Kernel<P> {
    /// The `extern "C" __global__` function `name` in `source`, which NVRTC compiles for the device.
    ///
    /// No headers are available. Multiplications and additions are not contracted, so the kernel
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
        let code = KernelCode {
            name,
            image,
            parameter_sizes: P::SIZES,
            digest,
            is_lasting: false,
            twin: None,
        };
        Self { code: Arc::new(code), _signature: PhantomData }
    }

    /// Adds the Rust function that does the whole launch's work on the host back end.
    #[must_use]
    pub fn host_twin(
        self,
        twin: impl Fn(LaunchConfig, P::Host<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.with_untyped_twin(move |config, arguments| {
            // SAFETY: only `run_twin` calls this, and its caller vouches for the arguments.
            twin(config, unsafe { P::as_host(arguments) });
        })
    }

    pub(super) fn with_untyped_twin(
        mut self,
        twin: impl Fn(LaunchConfig, &[Argument]) + Send + Sync + 'static,
    ) -> Self {
        Arc::make_mut(&mut self.code).twin = Some(Arc::new(twin));
        self
    }

    pub(super) fn lasting(mut self) -> Self {
        Arc::make_mut(&mut self.code).is_lasting = true;
        self
    }

    pub(crate) fn code(&self) -> Arc<KernelCode> {
        Arc::clone(&self.code)
    }
}

impl KernelCode {
    pub(crate) fn has_twin(&self) -> bool {
        self.twin.is_some()
    }

    /// # Safety
    /// The operands must be host memory. While this runs, nothing else may write those that are
    /// read, or touch those that are written; nor may another argument name a written one.
    pub(crate) unsafe fn run_twin(&self, config: LaunchConfig, arguments: &[Argument]) {
        self.twin.as_ref().expect("the host back end refused kernels without one")(
            config, arguments,
        );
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

/// How many threads a launch has, and how they are grouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct LaunchConfig {
    /// Blocks in x, y and z.
    pub grid: [u32; 3],
    /// Threads per block in x, y and z.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory per block.
    pub shared_bytes: u32,
}

impl LaunchConfig {
    /// This many blocks of this many threads.
    pub const fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { grid, block, shared_bytes: 0 }
    }

    /// At least one thread for each of `len` elements, along x in blocks of 256.
    pub fn covering(len: usize) -> Self {
        Self::new([blocks(len, 256), 1, 1], [256, 1, 1])
    }

    /// At least one thread for each pixel, in blocks that are 32 wide (x) and 8 high (y).
    pub fn covering_2d(width: usize, height: usize) -> Self {
        Self::new([blocks(width, 32), blocks(height, 8), 1], [32, 8, 1])
    }

    /// Gives each block this much dynamic shared memory.
    #[must_use]
    pub const fn with_shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Applies the limits that all CUDA devices share, so that the host back end has them too.
    pub(super) fn check(self) -> Result<()> {
        let Self { grid, block, .. } = self;
        let threads = block.iter().fold(1, |all, &n| n.saturating_mul(all));
        if !(1..=1024).contains(&threads) || block[2] > 64 {
            let limits = "a block has 1 to 1,024 threads, and at most 64 in z";
            return Err(Failure::msg(format_args!("`launch` with block {block:?}: {limits}")));
        }
        if grid[0] >= 1 << 31 || grid[1] > 65_535 || grid[2] > 65_535 {
            let limits = "a grid has under 2^31 blocks in x, and at most 65,535 in y and z";
            return Err(Failure::msg(format_args!("`launch` with grid {grid:?}: {limits}")));
        }
        Ok(())
    }
}

/// Saturates, so that `check` refuses what is too large.
fn blocks(threads: usize, per_block: usize) -> u32 {
    u32::try_from(threads.div_ceil(per_block)).unwrap_or(u32::MAX)
}
