//! One thread's means to put work on a driver's stream.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use super::api::Fixed;
use super::capture::{Capturer, WholeCapture};
use super::enqueue::enqueue;
use super::kernels::Kernels;
use super::owners::Stream;
use crate::backend::traits::{Ending, Executable, Executor};
use crate::base::{Error, Result};
use crate::command::{Fault, KernelCode, Operation, Recording};

pub(super) struct GpuExecutor<D: WholeCapture> {
    kernels: Kernels<D>,
    stream: Arc<D::Stream>,
    /// For as long as the thread has this executor, also for users' library calls.
    _current: D::Current,
}

impl<D: WholeCapture> GpuExecutor<D> {
    pub(super) fn new(stream: Arc<D::Stream>, prebuilt: Option<&Path>) -> Result<Self, Error> {
        let context = stream.context();
        Ok(Self { kernels: Kernels::new(context, prebuilt)?, _current: context.enter()?, stream })
    }
}

impl<D: WholeCapture> Executor for GpuExecutor<D> {
    fn prepare_kernel(&mut self, kernel: &KernelCode) -> Result<(), Error> {
        self.kernels.user(kernel, 0).map(drop)
    }

    fn prepare(&mut self, operation: &Operation<'_>) -> Result<(), Error> {
        match operation {
            Operation::Traced(call) => self.kernels.prepare(call),
            Operation::Launch { kernel, config, .. } => {
                self.kernels.user(kernel, config.shared_bytes).map(drop)
            }
            Operation::Ring { .. } => self.kernels.fixed(Fixed::Ring).map(drop),
            Operation::Semaphore(it) => it.semaphore.check_unspent(),
            Operation::Store { .. } => self.kernels.fixed(Fixed::Store).map(drop),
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
        D::capture(Capturer::new(&mut self.kernels, recording)?, &self.stream, ending)
    }
}
