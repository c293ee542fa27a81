//! What the drivers do in different ways. The last methods have bodies for a driver that lacks what CUDA has.

use std::ffi::c_void;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::Arc;

use super::compiler::Compiler;
use super::nodes::Node;
use super::owners::{Context, Owner, Stream};
use super::target::Target;
use crate::backend::traits::ForeignGraph;
use crate::base::{Address, Backend, Error};
use crate::command::{KernelCode, LaunchConfig, SemaphoreHandle, SemaphoreKind, SemaphoreUse};

/// Our kernels that stand for an operation of that name.
#[derive(Clone, Copy)]
pub(crate) enum Fixed {
    Ring,
    Store,
}

/// A context of one driver.
pub(crate) trait Driver: Context {
    const BACKEND: Backend;

    /// A node whose value is set before each launch.
    type SemaphoreNode;

    fn open(ordinal: usize) -> Result<Self, Error>;

    fn name(&self) -> Result<String, Error>;

    fn is_integrated(&self) -> Result<bool, Error>;

    fn has_concurrent_managed_access(&self) -> Result<bool, Error>;

    fn target(&self) -> Result<Box<dyn Target>, Error>;

    /// The driver's release, which decides what it can load.
    fn version(&self) -> String;

    /// Loads a kernel of ours, which may stay loaded for good if it `is_lasting`.
    ///
    /// # Safety
    /// The image must be the undamaged output of its target's compiler.
    unsafe fn load(
        &self,
        image: &[u8],
        name: &str,
        is_lasting: bool,
    ) -> Result<Self::Function, Error>;

    /// The same from its source.
    fn compile(
        &self,
        compiler: &Compiler,
        name: &str,
        source: &str,
        is_lasting: bool,
    ) -> Result<Self::Function, Error> {
        // SAFETY: this is the compiler's output, fresh or with its checksum verified.
        compiler.load(name, source, |image| unsafe { self.load(image, name, is_lasting) })
    }

    fn load_fixed(&self, compiler: &Compiler, kernel: Fixed) -> Result<Self::Function, Error>;

    /// Loads a user's kernel, and checks its parameters.
    fn load_users(&self, compiler: &Compiler, code: &KernelCode) -> Result<Self::Function, Error>;

    fn nodes(graph: &Self::Graph) -> Result<Vec<Node>, Error>;

    /// Lets a kernel have so much dynamic shared memory.
    fn allow_shared_bytes(_function: &Self::Function, _bytes: u32) -> Result<(), Error> {
        Ok(())
    }

    /// The most blocks with which a generated kernel gains by starting while the one before it runs.
    fn overlap_limit(&self) -> Result<usize, Error> {
        Ok(0)
    }

    /// Launches such a kernel.
    ///
    /// # Safety
    /// As for any launch, and it must wait for the kernel before it by itself.
    unsafe fn launch_early(
        stream: &Self::Stream,
        function: &Self::Function,
        config: LaunchConfig,
        arguments: &[*const c_void],
    ) -> Result<(), Error> {
        // SAFETY: the conditions are the same.
        unsafe { stream.launch(function, config, arguments) }
    }

    fn new_resident_stream(&self) -> Result<Self::Stream, Error> {
        Err(Self::BACKEND.lacks("`resident` regions"))
    }

    /// A Green Context for each range of the device's units of `quantum` SMs.
    fn split(&self, _quantum: u32, _grants: &[Range<u32>]) -> Result<Vec<Self>, Error> {
        Err(Self::BACKEND.lacks("Green Contexts"))
    }

    /// Drops it, and tells of a failure to destroy its Green Context.
    fn close(self) -> Result<(), Error> {
        Ok(())
    }

    /// # Safety
    /// As for `Device::copy_graph`.
    unsafe fn copy_graph(&self, _graph: NonNull<c_void>) -> Result<Arc<dyn ForeignGraph>, Error> {
        Err(Self::BACKEND.lacks("child graphs"))
    }

    /// # Safety
    /// As for `Device::import_memory`.
    unsafe fn import_memory(
        &self,
        _descriptor: OwnedFd,
        _bytes: usize,
        _is_dedicated: bool,
    ) -> Result<(Address, Owner), Error> {
        Err(Self::BACKEND.lacks("external memory"))
    }

    /// # Safety
    /// As for `Device::import_semaphore`.
    unsafe fn import_semaphore(
        &self,
        _descriptor: OwnedFd,
        _kind: SemaphoreKind,
    ) -> Result<Box<dyn SemaphoreHandle>, Error> {
        Err(Self::BACKEND.lacks("external semaphores"))
    }

    /// With the semaphore's next value.
    ///
    /// # Safety
    /// The semaphore must outlive it.
    unsafe fn enqueue_semaphore(_stream: &Self::Stream, _it: &SemaphoreUse) -> Result<(), Error> {
        Err(Self::BACKEND.lacks("external semaphores"))
    }

    fn record_semaphore(
        _capture: &Self::Capture,
        _it: &SemaphoreUse,
    ) -> Result<Self::SemaphoreNode, Error> {
        Err(Self::BACKEND.lacks("external semaphores"))
    }

    /// Device memory that other processes can map. It is not initialised.
    fn allocate_shared(&self, _bytes: usize) -> Result<((Address, Owner), OwnedFd), Error> {
        Err(Self::BACKEND.lacks("device memory that processes share"))
    }

    fn open_shared(
        &self,
        _descriptor: BorrowedFd<'_>,
        _bytes: usize,
    ) -> Result<(Address, Owner), Error> {
        Err(Self::BACKEND.lacks("device memory that processes share"))
    }

    /// A name that is the same wherever that memory can be mapped.
    fn sharing_domain(&self) -> Result<String, Error> {
        Err(Self::BACKEND.lacks("device memory that processes share"))
    }
}
