//! Turns operations into driver calls on a stream.

use std::ffi::c_void;

use hsdk_kernel::Scalar;
use smallvec::SmallVec;

use super::api::{Driver, Fixed};
use super::codegen::KernelMode;
use super::kernels::Kernels;
use super::owners::Stream;
use crate::base::{Error, Result};
use crate::command::{Argument, LaunchConfig, Operation};

/// # Safety
/// As for `Executor::submit`, whenever the work runs; and `kernels` must outlive it.
pub(super) unsafe fn enqueue<D: Driver>(
    kernels: &mut Kernels<D>,
    stream: &D::Stream,
    operation: &Operation<'_>,
) -> Result<()> {
    // SAFETY: the caller vouches for the memory, and `Gpu` has checked the lengths. A generated kernel
    // stays within them. A user's kernel has the parameter sizes of its signature, and the caller of
    // `Gpu::launch` vouched for what it does.
    let enqueued = unsafe {
        match operation {
            Operation::Fill { target, value } => {
                stream.fill(target.address(), *value, target.bytes())
            }
            Operation::Copy { source, target, .. } => {
                stream.copy(source.address(), target.address(), target.bytes())
            }
            Operation::CopyRows { source, target, rows } => {
                stream.copy_rows(rows.ends([source, target]), rows.bytes, rows.count)
            }
            Operation::Traced(call) => {
                let kernel = kernels.generated(&call.program, KernelMode::Plain)?;
                with_pointers(kernel.arguments(call, None), |arguments| {
                    stream.launch(&kernel.function, kernel.config(call), arguments)
                })
            }
            Operation::Launch { kernel, config, arguments } => {
                let function = kernels.user(kernel, config.shared_bytes)?;
                with_pointers(arguments.iter().map(Argument::bits), |arguments| {
                    stream.launch(function, *config, arguments)
                })
            }
            Operation::Ring { counter } => {
                launch_one::<D>(stream, kernels.fixed(Fixed::Ring)?, [counter.address() as u64])
            }
            Operation::Semaphore(it) => D::enqueue_semaphore(stream, it),
            Operation::Store { target, offset, bytes } => {
                let (to, words) =
                    (target.address() + offset, bytemuck::cast::<_, [u64; 8]>(*bytes));
                launch_one::<D>(
                    stream,
                    kernels.fixed(Fixed::Store)?,
                    [to as u64].into_iter().chain(words),
                )
            }
            Operation::Raw { arguments, call, .. } => {
                return call(Some(stream.as_raw()), arguments);
            }
        }
    };
    Ok(enqueued?)
}

/// Launches one thread of a kernel whose parameters all have 64 bits.
///
/// # Safety
/// As for the driver's own `launch`.
pub(super) unsafe fn launch_one<D: Driver>(
    stream: &D::Stream,
    kernel: &D::Function,
    words: impl IntoIterator<Item = u64>,
) -> Result<(), Error> {
    let one_thread = LaunchConfig::new([1; 3], [1; 3]);
    // SAFETY: the conditions are the same.
    with_pointers(words.into_iter().map(Scalar::new), |arguments| unsafe {
        stream.launch(kernel, one_thread, arguments)
    })
}

/// Lends a kernel's arguments as the driver takes them.
pub(crate) fn with_pointers<T>(
    arguments: impl Iterator<Item = Scalar>,
    launch: impl FnOnce(&[*const c_void]) -> T,
) -> T {
    let mut values = SmallVec::<[Scalar; 48]>::new();
    values.extend(arguments);
    let pointers = values.iter().map(|value| value.bytes().as_ptr().cast());
    launch(&pointers.collect::<SmallVec<[_; 48]>>())
}
