//! A cuFFT plan that can be captured.

use std::sync::{Arc, Mutex};

use cudarc::cufft::CudaFft;
use cudarc::cufft::result::CufftError;
use cudarc::driver::CudaStream;

use super::slices::SliceSignature;
use super::stream::require_library;
use crate::backend::foreign;
use crate::base::{Result, lock, opaque_debug};
use crate::command::Argument;
use crate::gpu::{Arguments, Gpu};
use crate::operator::Lifecycle;
use crate::tensor::Buffer;

/// A cuFFT plan for [`Gpu::cufft`].
pub struct Cufft {
    plan: Arc<Mutex<CudaFft>>,
    /// Stands for the plan's work area, so that a second partition that uses the plan is refused.
    work_area: Buffer<u8>,
}

impl Cufft {
    /// Loads cuFFT, and has `plan` make a plan on the partition's device, as in
    /// `|stream| CudaFft::plan_1d(1024, CUFFT_R2C, 1, stream)`.
    pub fn new(
        cx: &mut Lifecycle<'_>,
        plan: impl FnOnce(Arc<CudaStream>) -> Result<CudaFft, CufftError>,
    ) -> Result<Self> {
        let context = cx.cudarc_context()?;
        require_library!(cufft, "cuFFT")?;
        let plan = Arc::new(plan(context.default_stream())?.into());
        // Planning may leave work on the default stream, which ours does not wait for.
        foreign::synchronize_default_stream()?;
        let work_area = Buffer::zeros(1);
        cx.gpu().fill(&work_area, 0)?;
        Ok(Self { plan, work_area })
    }
}

impl Gpu<'_> {
    /// Like [`cudarc`](Self::cudarc), but hands `call` a cuFFT plan that works on our stream. Slices of
    /// [`Complex`](crate::Complex) numbers stand for cuFFT's `float2` and `double2`.
    ///
    /// # Safety
    /// As for [`raw`](Self::raw). The slices must have the lengths that the plan takes, which cudarc
    /// does not check.
    #[expect(clippy::needless_pass_by_value, reason = "as in `raw`")]
    pub unsafe fn cufft<P: SliceSignature>(
        &mut self,
        cufft: &Cufft,
        arguments: impl Arguments<P>,
        call: impl Fn(&CudaFft, P::Slices<'_>) -> Result<()> + 'static,
    ) -> Result<()> {
        let (plan, mut arguments) = (Arc::clone(&cufft.plan), arguments.erase());
        arguments.push(Argument::Write(cufft.work_area.operand.clone()));
        // SAFETY: the caller vouches for `call`. The plan has our stream only meanwhile.
        unsafe {
            self.with_cudarc_stream(arguments, move |stream, arguments| {
                let mut plan = lock(&plan);
                plan.set_stream(Arc::clone(stream))?;
                let done = call(&plan, P::as_slices(arguments, stream));
                done.and(plan.set_stream(stream.context().default_stream()).map_err(Into::into))
            })
        }
    }
}

opaque_debug!([] Cufft);
