//! One thread's means to put work on a CUDA stream.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use hsdk_cuda::{self as cuda, CurrentContext};

use super::capture::capture;
use super::enqueue::enqueue;
use super::kernels::Kernels;
use crate::backend::traits::{Ending, Executable, Executor};
use crate::base::{Error, Result};
use crate::command::{Fault, KernelCode, Operation, Recording};

pub(super) struct CudaExecutor {
    kernels: Kernels,
    stream: Arc<cuda::Stream>,
    /// For as long as the thread has this executor, also for users' library calls.
    _current: CurrentContext,
}

impl CudaExecutor {
    pub(super) fn new(stream: Arc<cuda::Stream>, prebuilt: Option<&Path>) -> cuda::Result<Self> {
        let context = stream.context();
        Ok(Self { kernels: Kernels::new(context, prebuilt)?, _current: context.enter()?, stream })
    }
}

impl Executor for CudaExecutor {
    fn prepare_kernel(&mut self, kernel: &KernelCode) -> Result<(), Error> {
        self.kernels.user(kernel, 0).map(drop)
    }

    fn prepare(&mut self, operation: &Operation<'_>) -> Result<(), Error> {
        match operation {
            Operation::Traced(call) => self.kernels.prepare(call),
            Operation::Launch { kernel, config, .. } => {
                self.kernels.user(kernel, config.shared_bytes).map(drop)
            }
            Operation::Ring { .. } => self.kernels.ring().map(drop),
            Operation::Store { .. } => self.kernels.store().map(drop),
            Operation::Fill { .. }
            | Operation::Copy { .. }
            | Operation::CopyRows { .. }
            | Operation::Raw { .. } => Ok(()),
        }
    }

    unsafe fn submit(&mut self, operation: &Operation<'_>) -> Result<()> {
        // SAFETY: the conditions are the same.
        unsafe { enqueue(&mut self.kernels, &self.stream, operation) }
    }

    fn capture(
        &mut self,
        recording: &Rc<Recording>,
        ending: Ending,
    ) -> Result<Box<dyn Executable>, Fault> {
        capture(&mut self.kernels, &self.stream, recording, ending)
    }
}
