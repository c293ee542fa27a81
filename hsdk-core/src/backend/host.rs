//! The host back end: runs each operation at once, on the calling thread.

use std::any::Any;
use std::cell::RefCell;
use std::fmt::Display;
use std::path::Path;
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Release;

use hsdk_kernel::cpu::{Interpreter, splat};

use super::host_memory;
use super::traits::{Device, DeviceStream, Ending, Executable, Executor};
use crate::base::{Address, Allocation, Backend, Code, DeviceId, Error, Result, Wait};
use crate::command::{Argument, Fault, KernelCode, Operation, RawKind, Recording, Runner};
use crate::order::{Access, Completion, Event, Stream};
use crate::report::NodeCounts;
use crate::tensor::{MemoryKind, Operand};

/// Every ordinal names the CPU, so that a graph for several devices runs here too.
pub(crate) struct HostDevice {
    pub(crate) ordinal: usize,
}

impl Device for HostDevice {
    fn id(&self) -> DeviceId {
        DeviceId { backend: Backend::Host, ordinal: self.ordinal }
    }

    fn name(&self) -> Result<String, Error> {
        Ok("CPU".into())
    }

    fn free_bytes(&self, _: MemoryKind) -> Result<Option<usize>, Error> {
        Ok(host_memory::free_bytes())
    }

    fn allocate(&self, _: MemoryKind, bytes: usize) -> Result<Allocation, Error> {
        host_memory::allocate(self.id(), bytes)
    }

    fn new_stream(&self, _: Completion) -> Result<Arc<dyn DeviceStream>, Error> {
        Ok(Arc::new(HostStream))
    }

    fn hold_off_captures(&self) -> Box<dyn Any> {
        Box::new(())
    }
}

pub(crate) struct HostStream;

impl DeviceStream for HostStream {
    fn executor(self: Arc<Self>, _: Option<&Path>) -> Result<Box<dyn Executor>, Error> {
        Ok(Box::new(HostExecutor::default()))
    }
}

impl Stream for HostStream {
    fn is_immediate(&self) -> bool {
        true
    }

    fn check(&self) -> Result<(), Error> {
        Ok(())
    }

    fn new_event(self: Arc<Self>, _: Wait) -> Result<Arc<dyn Event>, Error> {
        unreachable!("an immediate stream has nothing to wait for")
    }

    fn wait_for(&self, _: &dyn Event) -> Result<(), Error> {
        unreachable!("the host back end has no events")
    }

    fn synchronize(&self) -> Result<(), Error> {
        Ok(())
    }

    unsafe fn copy_and_wait(&self, from: Address, to: Address, bytes: usize) -> Result<(), Error> {
        let (from, to) = (ptr::with_exposed_provenance(from), ptr::with_exposed_provenance_mut(to));
        // SAFETY: all memory is host memory here, and the caller vouches for the ranges.
        unsafe { ptr::copy_nonoverlapping::<u8>(from, to, bytes) };
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct HostExecutor {
    interpreter: Rc<RefCell<Interpreter>>,
}

impl Executor for HostExecutor {
    fn prepare_kernel(&mut self, kernel: &KernelCode) -> Result<(), Error> {
        if kernel.has_twin() {
            return Ok(());
        }
        let name = &kernel.name;
        Err(unsupported(&format!("kernel `{name}` has no twin; give it one with `host_twin`")))
    }

    fn prepare(&mut self, operation: &Operation<'_>) -> Result<(), Error> {
        match operation {
            Operation::Launch { kernel, arguments, .. } => {
                self.prepare_kernel(kernel)?;
                check_aliases(arguments, format_args!("kernel `{}`", kernel.name))
            }
            Operation::Traced(call) => {
                self.interpreter.borrow_mut().prepare(&call.program);
                Ok(())
            }
            Operation::Semaphore(_) => Err(unsupported("a semaphore needs the CUDA back end")),
            Operation::Raw { kind: RawKind::ChildGraph, .. } => {
                Err(unsupported("a child graph needs a GPU"))
            }
            Operation::Raw { kind: RawKind::Plain, .. } => {
                Err(unsupported("`raw` needs a CUDA stream; use `raw_with_twin`"))
            }
            Operation::Raw { arguments, .. } => check_aliases(arguments, "`raw_with_twin`"),
            _ => Ok(()),
        }
    }

    unsafe fn submit(&mut self, operation: &Operation<'_>) -> Result<()> {
        // SAFETY: the conditions are the same.
        unsafe { execute(&mut self.interpreter.borrow_mut(), operation) }
    }

    fn capture(
        &mut self,
        recording: &Rc<Recording>,
        _: Ending,
    ) -> Result<Box<dyn Executable>, Fault> {
        recording.try_each(|operation| Ok(self.prepare(operation)?))?;
        Ok(Box::new(HostGraph {
            recording: Rc::clone(recording),
            interpreter: Rc::clone(&self.interpreter),
        }))
    }
}

fn unsupported(reason: &str) -> Error {
    Error::new(Code::Unsupported, format!("the host back end cannot run this: {reason}"))
}

/// Refuses to give a twin a `&mut` slice that overlaps another of its slices.
fn check_aliases(arguments: &[Argument], taker: impl Display) -> Result<(), Error> {
    let operands = || arguments.iter().filter_map(Argument::operand);
    let overlaps = operands().any(|(written, access)| {
        access == Access::Write
            && operands().filter(|(other, _)| other.aliases(written)).count() > 1
    });
    if overlaps {
        let fault = "is given the memory that it writes twice, which its twin cannot be";
        return Err(unsupported(&format!("{taker} {fault}; pass it once")));
    }
    Ok(())
}

/// # Safety
/// `prepare` must have accepted the operation, which must meet the conditions of `submit`.
unsafe fn execute(interpreter: &mut Interpreter, operation: &Operation<'_>) -> Result<()> {
    // SAFETY: all memory is host memory here, and the caller promises that no other thread conflicts.
    // `Gpu` drops a copy onto itself, and `prepare` refuses a twin's overlapping slices.
    unsafe {
        match operation {
            Operation::Fill { target, value } => splat(value.bytes(), target.host_slice_mut()),
            Operation::Copy { source, target, .. } => {
                target.host_slice_mut::<u8>().copy_from_slice(source.host_slice());
            }
            Operation::CopyRows { source, target, rows } => {
                let (source, target) = (source.host_slice::<u8>(), target.host_slice_mut::<u8>());
                for row in 0..rows.count {
                    let [from, to] = rows.pitches.map(|pitch| row * pitch);
                    target[to..][..rows.bytes].copy_from_slice(&source[from..][..rows.bytes]);
                }
            }
            Operation::Semaphore(_) => unreachable!("`prepare` refuses it"),
            Operation::Ring { counter } => {
                AtomicU32::from_ptr(ptr::with_exposed_provenance_mut(counter.address()))
                    .fetch_add(1, Release);
            }
            Operation::Store { target, offset, bytes } => {
                target.host_slice_mut()[*offset..][..bytes.len()].copy_from_slice(bytes);
            }
            Operation::Traced(call) => interpreter.run(call, |it| (it.address(), it.bytes())),
            Operation::Launch { kernel, config, arguments } => kernel.run_twin(*config, arguments),
            Operation::Raw { arguments, call, .. } => call(None, arguments)?,
        }
    }
    Ok(())
}

struct HostGraph {
    recording: Rc<Recording>,
    interpreter: Rc<RefCell<Interpreter>>,
}

impl Executable for HostGraph {
    fn nodes(&self) -> NodeCounts {
        let mut nodes = NodeCounts::default();
        for command in self.recording.commands() {
            *match command.operation {
                Operation::Fill { .. } => &mut nodes.fills,
                Operation::Copy { .. } | Operation::CopyRows { .. } => &mut nodes.copies,
                Operation::Raw { .. } => &mut nodes.others,
                _ => &mut nodes.kernels,
            } += 1;
        }
        nodes
    }

    unsafe fn launch(&self) -> Result<(), Fault> {
        let interpreter = &mut self.interpreter.borrow_mut();
        // SAFETY: `capture` prepared it, and the caller vouches for the operands.
        unsafe { replay(interpreter, &self.recording) }
    }
}

/// # Safety
/// Each operation must meet the conditions of [`execute`].
pub(crate) unsafe fn replay(
    interpreter: &mut Interpreter,
    recording: &Recording,
) -> Result<(), Fault> {
    struct AtOnce<'a>(&'a mut Interpreter);

    impl Runner for AtOnce<'_> {
        fn run(&mut self, operation: &Operation<'static>) -> Result<()> {
            // SAFETY: the caller of `replay` vouches for it.
            unsafe { execute(self.0, operation) }
        }

        fn holds(&mut self, word: &Operand) -> Result<bool> {
            // SAFETY: the word is among the recording's operands.
            Ok(unsafe { word.host_slice::<u32>() } != [0])
        }
    }

    recording.run(&mut AtOnce(interpreter))
}
