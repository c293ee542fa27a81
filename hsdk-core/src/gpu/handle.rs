//! [`Gpu`] itself, and the calls that run work which hsdk has not generated.

use std::rc::Rc;

use super::arguments::{Arguments, Signature};
use super::doorbell::Doorbell;
use super::kernel::Kernel;
use super::traced::Traced;
use crate::base::{Code, Error, Failure, Profile, Result, limits, opaque_debug};
use crate::command::{
    Argument, ArgumentList, LaunchConfig, Operation, RawCall, RawKind, RawStream, SemaphoreUse,
    Transfer,
};
use crate::submit::Submitter;
use crate::tensor::{Operand, ScratchPool};

/// Enqueues GPU work, and can do nothing else.
///
/// In a region the work is recorded once and replayed. Elsewhere it goes straight to the stream.
/// Either way its results are those of the order given, and it runs after the work that produced its inputs. Lengths and
/// shapes are always checked.
pub struct Gpu<'a> {
    pub(super) target: Target<'a>,
    iteration: usize,
    iterations: usize,
}

pub(super) enum Target<'a> {
    Stream(&'a mut Submitter),
    Recording(&'a mut Vec<Operation<'static>>, &'a mut ScratchPool),
}

impl<'a> Gpu<'a> {
    pub(crate) fn immediate(submitter: &'a mut Submitter) -> Self {
        Self { target: Target::Stream(submitter), iteration: 0, iterations: 1 }
    }

    pub(crate) fn recording(
        operations: &'a mut Vec<Operation<'static>>,
        scratch: &'a mut ScratchPool,
    ) -> Self {
        Self { target: Target::Recording(operations, scratch), iteration: 0, iterations: 1 }
    }

    pub(crate) fn in_iteration(self, iteration: usize, iterations: usize) -> Self {
        Self { iteration, iterations, ..self }
    }

    /// Which iteration of a region with `repeat` is being recorded, counted from zero. Elsewhere, 0.
    pub fn iteration(&self) -> usize {
        self.iteration
    }

    /// The region's `repeat`. Elsewhere, 1.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    pub(super) fn copy_as(
        &mut self,
        transfer: Option<Transfer>,
        source: &Operand,
        target: &Operand,
    ) -> Result<()> {
        if source.len() != target.len() {
            let (from, to) = (source.len(), target.len());
            return Err(Failure::msg(format_args!("`copy` from {from} elements to {to}")));
        }
        self.enqueue(Operation::Copy { source: source.clone(), target: target.clone(), transfer })
    }

    pub(super) fn run(&mut self, Traced { call, leases: _held }: Traced) -> Result<()> {
        if let Target::Stream(submitter) = &mut self.target
            && submitter.profile == Profile::Research
        {
            submitter.check_divisors(&call)?;
        }
        self.enqueue(Operation::Traced(call))
    }

    pub(crate) fn use_semaphore(&mut self, it: SemaphoreUse) -> Result<()> {
        if let Target::Stream(_) = self.target {
            let message = format!(
                "semaphore `{}` can be used only in a `cuda_graph` region",
                it.semaphore.name
            );
            return Err(Error::new(Code::Unsupported, message).into());
        }
        self.enqueue(Operation::Semaphore(it))
    }

    pub(super) fn enqueue(&mut self, operation: Operation<'static>) -> Result<()> {
        match &mut self.target {
            _ if operation.is_empty() => {}
            Target::Stream(submitter) => submitter.run(&operation)?,
            Target::Recording(operations, _) if operations.len() == limits::REGION_NODES => {
                let message =
                    format!("more than {} operations were recorded", limits::REGION_NODES);
                return Err(Error::new(Code::LimitExceeded, message).into());
            }
            Target::Recording(operations, _) => operations.push(operation),
        }
        Ok(())
    }
}

#[expect(clippy::needless_pass_by_value, reason = "views and references are passed alike")]
impl Gpu<'_> {
    /// Rings a doorbell, once the work before this is done.
    pub fn ring(&mut self, doorbell: &Doorbell) -> Result<()> {
        self.enqueue(Operation::Ring { counter: doorbell.counter().clone() })
    }

    /// Launches a kernel of your own. `arguments` is a tuple that matches its [`Signature`].
    ///
    /// A grid with no blocks launches nothing.
    ///
    /// # Safety
    /// With this configuration and these arguments, the kernel must stay within the tensors and
    /// buffers that it is given, write only through its `*mut` parameters, and keep no pointer.
    pub unsafe fn launch<P: Signature>(
        &mut self,
        kernel: &Kernel<P>,
        config: LaunchConfig,
        arguments: impl Arguments<P>,
    ) -> Result<()> {
        config.check()?;
        self.enqueue(Operation::Launch {
            kernel: kernel.code(),
            config,
            arguments: arguments.erase(),
        })
    }

    /// Hands the stream and raw pointers to other CUDA code, such as cuBLAS or cuFFT.
    ///
    /// The pointer types that `call` takes declare what it does: it reads a `*const T`, and may write
    /// a `*mut T`. In a region, `call` runs during capture; under [`Dispatch::Ordinary`] and outside
    /// regions it runs at every activation. The host back end refuses it, unless it has a [twin](Self::raw_with_twin).
    ///
    /// Create library handles and their workspaces in `setup`. An allocation during capture is
    /// refused (`HSDK0303`).
    ///
    /// # Safety
    /// `call` must put all its work on the given stream, from its own thread, and must not keep the
    /// stream or the pointers. The work must meet the conditions of [`launch`](Self::launch), and any
    /// other memory that it touches must stay valid until the operator's `stop` hook.
    ///
    /// [`Dispatch::Ordinary`]: crate::Dispatch::Ordinary
    pub unsafe fn raw<P: Signature>(
        &mut self,
        arguments: impl Arguments<P>,
        call: impl Fn(RawStream, P) -> Result<()> + 'static,
    ) -> Result<()> {
        let call = move |stream, arguments: &[Argument]| call(stream, P::as_pointers(arguments));
        // SAFETY: the conditions are the same.
        unsafe { self.raw_erased(arguments.erase(), call) }
    }

    /// Like [`raw`](Self::raw), with the function that does the same work on the host back end. That gets slices, as
    /// the [twin](Kernel::host_twin) of a kernel does.
    ///
    /// # Safety
    /// As for [`raw`](Self::raw).
    pub unsafe fn raw_with_twin<P: Signature>(
        &mut self,
        arguments: impl Arguments<P>,
        call: impl Fn(RawStream, P) -> Result<()> + 'static,
        twin: impl Fn(P::Host<'_>) -> Result<()> + 'static,
    ) -> Result<()> {
        self.enqueue_raw(
            arguments.erase(),
            RawKind::WithTwin,
            move |stream, arguments| match stream {
                Some(stream) => call(stream, P::as_pointers(arguments)),
                // SAFETY: only the host back end gives no stream, and it has the sole use of operands that do not overlap.
                None => twin(unsafe { P::as_host(arguments) }),
            },
        )
    }

    /// Runs a function on slices, as the host back end runs a [twin](Self::raw_with_twin). It is for an operator whose
    /// `setup` has found that back end, and has made a CPU library's plan in place of a GPU library's. A GPU refuses it.
    pub fn on_host<P: Signature>(
        &mut self,
        arguments: impl Arguments<P>,
        call: impl Fn(P::Host<'_>) -> Result<()> + 'static,
    ) -> Result<()> {
        let refuse =
            |_, _| Err(Error::new(Code::Unsupported, "`on_host` needs the host back end").into());
        // SAFETY: it puts no work on the stream, and keeps nothing.
        unsafe { self.raw_with_twin(arguments, refuse, call) }
    }

    /// # Safety
    /// As for [`raw`](Self::raw).
    pub(crate) unsafe fn raw_erased(
        &mut self,
        arguments: ArgumentList,
        call: impl Fn(RawStream, &[Argument]) -> Result<()> + 'static,
    ) -> Result<()> {
        self.enqueue_raw(arguments, RawKind::Plain, move |stream, arguments| {
            call(stream.expect("the host back end refuses what has no twin"), arguments)
        })
    }

    pub(crate) fn enqueue_raw(
        &mut self,
        arguments: ArgumentList,
        kind: RawKind,
        call: impl Fn(Option<RawStream>, &[Argument]) -> Result<()> + 'static,
    ) -> Result<()> {
        match &mut self.target {
            Target::Stream(submitter) => {
                submitter.run(&Operation::Raw { arguments, call: RawCall::Lent(&call), kind })
            }
            Target::Recording(..) => {
                self.enqueue(Operation::Raw { arguments, call: RawCall::Kept(Rc::new(call)), kind })
            }
        }
    }
}

opaque_debug!([] Gpu<'_>);
