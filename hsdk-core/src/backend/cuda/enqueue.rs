//! Turns operations into driver calls on a stream.

use std::ffi::c_void;

use hsdk_cuda::{self as cuda, Geometry};
use hsdk_kernel::Scalar;
use smallvec::SmallVec;

use super::codegen::KernelMode;
use super::error::coded;
use super::kernels::Kernels;
use crate::base::Result;
use crate::command::{Argument, LaunchConfig, Operation, RawStream};

/// # Safety
/// As for `Executor::submit`, whenever the work runs; and `kernels` must outlive it.
pub(super) unsafe fn enqueue(
    kernels: &mut Kernels,
    stream: &cuda::Stream,
    operation: &Operation<'_>,
) -> Result<()> {
    // SAFETY: the caller vouches for the memory, and `Gpu` has checked the lengths. A generated kernel
    // stays within them. A user's kernel has the parameter sizes of its signature, and the caller of
    // `Gpu::launch` vouched for what it does.
    let enqueued = unsafe {
        match operation {
            Operation::Fill { target, value } => match value.ty().size() {
                1 => stream.fill_u8(target.address(), value.get(), target.bytes()),
                2 => stream.fill_u16(target.address(), value.get(), target.bytes() / 2),
                _ => stream.fill_u32(target.address(), value.get(), target.bytes() / 4),
            },
            Operation::Copy { source, target, .. } => {
                stream.copy(source.address(), target.address(), target.bytes())
            }
            Operation::CopyRows { source, target, rows } => {
                let [from, to] = rows.ends([source, target]);
                stream.copy_rows(from, to, rows.bytes, rows.count)
            }
            Operation::Traced(call) => {
                let kernel = kernels.generated(&call.program, KernelMode::Plain)?;
                with_pointers(kernel.arguments(call, None), |arguments| {
                    stream.launch(&kernel.function, kernel.geometry(call), arguments)
                })
            }
            Operation::Launch { kernel, config, arguments } => {
                let LaunchConfig { grid, block, shared_bytes } = *config;
                let function = kernels.user(kernel, shared_bytes)?;
                with_pointers(arguments.iter().map(Argument::bits), |arguments| {
                    stream.launch(function, Geometry { grid, block, shared_bytes }, arguments)
                })
            }
            Operation::Ring { counter } => {
                launch_one(stream, kernels.ring()?, [counter.address() as u64])
            }
            Operation::Store { target, offset, bytes } => {
                let (to, words) =
                    (target.address() + offset, bytemuck::cast::<_, [u64; 8]>(*bytes));
                launch_one(stream, kernels.store()?, [to as u64].into_iter().chain(words))
            }
            Operation::Raw { arguments, call, .. } => {
                return call(Some(RawStream(stream.as_raw())), arguments);
            }
        }
    };
    Ok(enqueued.map_err(coded)?)
}

/// Launches one thread of a kernel whose parameters all have 64 bits.
///
/// # Safety
/// As for [`cuda::Stream::launch`].
pub(super) unsafe fn launch_one(
    stream: &cuda::Stream,
    kernel: &cuda::Function,
    words: impl IntoIterator<Item = u64>,
) -> cuda::Result<()> {
    let one_thread = Geometry { grid: [1; 3], block: [1; 3], shared_bytes: 0 };
    // SAFETY: the conditions are the same.
    with_pointers(words.into_iter().map(Scalar::new), |arguments| unsafe {
        stream.launch(kernel, one_thread, arguments)
    })
}

/// Lends a kernel's arguments as the driver takes them.
pub(super) fn with_pointers<T>(
    arguments: impl Iterator<Item = Scalar>,
    launch: impl FnOnce(&[*const c_void]) -> T,
) -> T {
    let mut values = SmallVec::<[Scalar; 48]>::new();
    values.extend(arguments);
    let pointers = values.iter().map(|value| value.bytes().as_ptr().cast());
    launch(&pointers.collect::<SmallVec<[_; 48]>>())
}
