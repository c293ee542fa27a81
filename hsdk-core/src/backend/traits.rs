//! What a back end has to provide.

use std::any::Any;
use std::ffi::c_void;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::Arc;

use super::shared_host;
use crate::base::{Allocation, Code, DeviceId, Error, Result};
use crate::command::{
    Fault, KernelCode, Operation, RawStream, Recording, SemaphoreHandle, SemaphoreKind,
};
use crate::order::{Completion, ProgressWords, Stream};
use crate::report::NodeCounts;
use crate::tensor::MemoryKind;

/// A device or one of its Green Contexts, shared by the threads of a session.
pub(crate) trait Device: Send + Sync {
    fn id(&self) -> DeviceId;

    fn name(&self) -> Result<String, Error>;

    /// How much more of this memory can be had, if that is known.
    fn free_bytes(&self, memory: MemoryKind) -> Result<Option<usize>, Error>;

    /// Zeroed memory, ready for any stream.
    fn allocate(&self, memory: MemoryKind, bytes: usize) -> Result<Allocation, Error>;

    /// The same with a descriptor by which other processes can map it. It is never managed memory.
    fn allocate_shared(
        &self,
        _memory: MemoryKind,
        bytes: usize,
    ) -> Result<(Allocation, OwnedFd), Error> {
        shared_host::allocate(self.id(), bytes)
    }

    /// Maps what another process has allocated so.
    fn open_shared(
        &self,
        _memory: MemoryKind,
        descriptor: BorrowedFd<'_>,
        bytes: usize,
    ) -> Result<Allocation, Error> {
        shared_host::open(self.id(), descriptor, bytes)
    }

    /// A name for the memory of this kind, which is the same wherever that can be shared with it.
    fn sharing_domain(&self, _memory: MemoryKind) -> Result<String, Error> {
        Ok(shared_host::DOMAIN.into())
    }

    fn new_stream(&self, completion: Completion) -> Result<Arc<dyn DeviceStream>, Error>;

    /// A Green Context for each range of the device's units of `quantum` SMs.
    fn split(&self, _quantum: u32, _grants: &[Range<u32>]) -> Result<Vec<Arc<dyn Device>>, Error> {
        unreachable!("`compile` refuses Green Contexts on this back end")
    }

    /// Copies a graph that other code has captured, unless its nodes cannot be replayed.
    ///
    /// # Safety
    /// It must be a live graph of this device, which no other thread uses meanwhile.
    unsafe fn copy_graph(&self, _graph: NonNull<c_void>) -> Result<Arc<dyn ForeignGraph>, Error> {
        Err(Error::new(
            Code::Unsupported,
            "the host back end cannot run this: a child graph needs a GPU",
        ))
    }

    /// # Safety
    /// The descriptor must stand for such an allocation on this device.
    unsafe fn import_memory(
        &self,
        _descriptor: OwnedFd,
        _bytes: usize,
        _is_dedicated: bool,
    ) -> Result<Allocation, Error> {
        Err(self.id().backend.lacks("external memory"))
    }

    /// # Safety
    /// The descriptor must stand for such a semaphore on this device.
    unsafe fn import_semaphore(
        &self,
        _descriptor: OwnedFd,
        _kind: SemaphoreKind,
    ) -> Result<Box<dyn SemaphoreHandle>, Error> {
        Err(self.id().backend.lacks("external semaphores"))
    }

    /// Drops it, and tells of a failure to destroy its Green Context.
    fn close(self: Arc<Self>) -> Result<(), Error> {
        Ok(())
    }

    fn new_progress_words(&self) -> Result<ProgressWords, Error> {
        let words = self.allocate(MemoryKind::Pinned, ProgressWords::BYTES)?;
        // SAFETY: both have that size, and the host can reach pinned memory.
        Ok(unsafe {
            ProgressWords::new(words, self.allocate(MemoryKind::Device, ProgressWords::BYTES)?)
        })
    }

    /// A guard under which users' code may do things that would spoil another thread's capture.
    fn hold_off_captures(&self) -> Box<dyn Any>;

    /// Refuses a request that cannot be met, before the system is asked for it.
    fn check_free(&self, memory: MemoryKind, bytes: usize) -> Result<(), Error> {
        match self.free_bytes(memory)? {
            Some(free) if bytes > free => Err(Error::new(
                Code::LimitExceeded,
                format!("{bytes} bytes of {memory} memory are needed, but {free} are free"),
            )),
            _ => Ok(()),
        }
    }
}

/// What [`Device::copy_graph`] gives.
pub(crate) trait ForeignGraph: Send + Sync {
    /// Launches it, or adds it to the stream's capture.
    ///
    /// # Safety
    /// Its work must be sound whenever it runs.
    unsafe fn enqueue(&self, stream: RawStream) -> Result<(), Error>;
}

/// A stream that one or several partitions put work on.
pub(crate) trait DeviceStream: Stream {
    /// The means for the calling thread to do so. Given a folder of kernels, it compiles none.
    fn executor(self: Arc<Self>, prebuilt: Option<&Path>) -> Result<Box<dyn Executor>, Error>;
}

/// Where a session's kernels come from.
#[derive(Clone, Debug, Default)]
pub(crate) enum KernelSupply {
    #[default]
    Compiled,
    /// They are compiled, and also built for these architectures and saved.
    Saved {
        folder: PathBuf,
        architectures: Vec<String>,
    },
    Loaded(PathBuf),
}

/// Puts work on one stream. It keeps the kernels that it loads, so it must outlive that work.
pub(crate) trait Executor {
    fn prepare_kernel(&mut self, kernel: &KernelCode) -> Result<(), Error>;

    /// Loads what the operation needs, or says why this back end cannot run it.
    fn prepare(&mut self, operation: &Operation<'_>) -> Result<(), Error>;

    /// Enqueues an operation.
    ///
    /// # Safety
    /// `prepare` must have accepted it.
    /// The operands must be this device's memory, and must outlive the work. Whatever else writes
    /// what it reads, or touches what it writes, must be ordered before or after it.
    unsafe fn submit(&mut self, operation: &Operation<'_>) -> Result<()>;

    /// Turns prepared operations on allocated operands into one graph. Runs none of them.
    fn capture(
        &mut self,
        recording: &Rc<Recording>,
        ending: Ending,
    ) -> Result<Box<dyn Executable>, Fault>;
}

/// What a graph does once its recording is done.
pub(crate) enum Ending {
    Silent,
    /// It tells the host.
    Report(Arc<ProgressWords>),
    /// It tells the host, and waits on the GPU for its next launch.
    Reside(Arc<ProgressWords>),
}

/// A captured recording.
pub(crate) trait Executable {
    fn nodes(&self) -> NodeCounts;

    /// Enqueues the recording on the stream of the executor that captured it.
    ///
    /// # Safety
    /// That executor must be alive, and each operation must meet the conditions of its `submit`.
    unsafe fn launch(&self) -> Result<(), Fault>;
}
