//! A GPU, or one of its Green Contexts.

use std::any::Any;
use std::ffi::c_void;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use hsdk_kernel::Scalar;

use super::capture::WholeCapture;
use super::owners::{Owner, Stream};
use super::stream::GpuStream;
use crate::backend::traits::{Device, DeviceStream, ForeignGraph};
use crate::backend::{host_memory, shared_host};
use crate::base::{Address, Allocation, Code, DeviceId, Error};
use crate::command::{SemaphoreHandle, SemaphoreKind};
use crate::order::Completion;
use crate::tensor::MemoryKind;

pub(crate) struct GpuDevice<D: WholeCapture> {
    ordinal: usize,
    context: D,
    /// Zeroes new memory, so that allocating does not wait for a partition's work.
    zeroing: D::Stream,
}

impl<D: WholeCapture> GpuDevice<D> {
    pub(crate) fn open(ordinal: usize) -> Result<Arc<dyn Device>, Error> {
        Self::in_context(ordinal, D::open(ordinal)?)
    }

    fn in_context(ordinal: usize, context: D) -> Result<Arc<dyn Device>, Error> {
        Ok(Arc::new(Self { ordinal, zeroing: context.new_stream()?, context }))
    }

    fn own(&self, (address, owner): (Address, Owner)) -> Allocation {
        Allocation { address, device: self.id(), owner }
    }

    /// # Safety
    /// It must be new memory of this kind and size.
    unsafe fn zeroed(
        &self,
        new: (Address, Owner),
        memory: MemoryKind,
        bytes: usize,
    ) -> Result<Allocation, Error> {
        if memory == MemoryKind::Pinned {
            // SAFETY: the caller vouches for it, and the host can reach it.
            unsafe { ptr::with_exposed_provenance_mut::<u8>(new.0).write_bytes(0, bytes) };
        } else if bytes > 0 {
            let _current = self.context.enter()?;
            // SAFETY: the caller vouches for it, and it outlives the wait.
            unsafe { self.zeroing.fill(new.0, Scalar::new(0_u8), bytes)? };
            self.zeroing.synchronize()?;
        }
        Ok(self.own(new))
    }

    /// Makes shared host memory of this kind.
    fn as_kind(
        &self,
        memory: MemoryKind,
        mapping: Allocation,
        bytes: usize,
    ) -> Result<Allocation, Error> {
        if memory != MemoryKind::Pinned {
            return Ok(mapping);
        }
        // SAFETY: the mapping is writable, and is dropped after the lock.
        let lock = unsafe { self.context.lock_pages(mapping.address, bytes.max(1)) }?;
        let refusal = "this device cannot pin memory that processes share; use `Pageable`";
        let lock = lock.ok_or_else(|| Error::new(Code::Unsupported, refusal))?;
        Ok(Allocation { owner: Arc::new((lock, mapping.owner)), ..mapping })
    }
}

impl<D: WholeCapture> Device for GpuDevice<D> {
    fn id(&self) -> DeviceId {
        DeviceId { backend: D::BACKEND, ordinal: self.ordinal }
    }

    fn name(&self) -> Result<String, Error> {
        self.context.name()
    }

    fn free_bytes(&self, memory: MemoryKind) -> Result<Option<usize>, Error> {
        // For an integrated GPU the driver's figure leaves out the page cache, which Linux gives up.
        if matches!(memory, MemoryKind::Pinned | MemoryKind::Pageable)
            || self.context.is_integrated()?
        {
            return Ok(host_memory::free_bytes());
        }
        self.context.free_memory().map(Some)
    }

    fn allocate(&self, memory: MemoryKind, bytes: usize) -> Result<Allocation, Error> {
        if memory == MemoryKind::Pageable {
            return host_memory::allocate(self.id(), bytes);
        }
        if memory == MemoryKind::Managed && !self.context.has_concurrent_managed_access()? {
            let message = "on this device the CPU may not touch managed memory while any kernel runs; use `Pinned`";
            return Err(Error::new(Code::Unsupported, message));
        }
        // SAFETY: it is new.
        let zeroed = self
            .context
            .allocate(memory, bytes)
            .and_then(|it| unsafe { self.zeroed(it, memory, bytes) });
        zeroed.map_err(|it| it.within(format_args!("allocating {bytes} bytes of {memory} memory")))
    }

    fn allocate_shared(
        &self,
        memory: MemoryKind,
        bytes: usize,
    ) -> Result<(Allocation, OwnedFd), Error> {
        if memory != MemoryKind::Device {
            let (mapping, descriptor) = shared_host::allocate(self.id(), bytes)?;
            return Ok((self.as_kind(memory, mapping, bytes)?, descriptor));
        }
        let within =
            |it: Error| it.within(format_args!("allocating {bytes} bytes of shared device memory"));
        let (new, descriptor) = self.context.allocate_shared(bytes).map_err(within)?;
        // SAFETY: it is new.
        Ok((unsafe { self.zeroed(new, memory, bytes)? }, descriptor))
    }

    fn open_shared(
        &self,
        memory: MemoryKind,
        descriptor: BorrowedFd<'_>,
        bytes: usize,
    ) -> Result<Allocation, Error> {
        if memory != MemoryKind::Device {
            return self.as_kind(memory, shared_host::open(self.id(), descriptor, bytes)?, bytes);
        }
        self.context.open_shared(descriptor, bytes).map(|it| self.own(it))
    }

    fn sharing_domain(&self, memory: MemoryKind) -> Result<String, Error> {
        match memory {
            MemoryKind::Device => self.context.sharing_domain(),
            _ => Ok(shared_host::DOMAIN.into()),
        }
    }

    fn new_stream(&self, completion: Completion) -> Result<Arc<dyn DeviceStream>, Error> {
        let new =
            if completion == Completion::Resident { D::new_resident_stream } else { D::new_stream };
        Ok(Arc::new(GpuStream::<D>(new(&self.context)?.into())))
    }

    fn split(&self, quantum: u32, grants: &[Range<u32>]) -> Result<Vec<Arc<dyn Device>>, Error> {
        let contexts = self.context.split(quantum, grants)?.into_iter();
        let devices = contexts.map(|it| Self::in_context(self.ordinal, it));
        devices.collect::<Result<_, Error>>().map_err(|it| it.with_code(Code::GreenContextFailed))
    }

    unsafe fn copy_graph(&self, graph: NonNull<c_void>) -> Result<Arc<dyn ForeignGraph>, Error> {
        // SAFETY: the conditions are the same.
        unsafe { self.context.copy_graph(graph) }
    }

    unsafe fn import_memory(
        &self,
        descriptor: OwnedFd,
        bytes: usize,
        is_dedicated: bool,
    ) -> Result<Allocation, Error> {
        // SAFETY: the conditions are the same.
        unsafe { self.context.import_memory(descriptor, bytes, is_dedicated) }
            .map(|it| self.own(it))
    }

    unsafe fn import_semaphore(
        &self,
        descriptor: OwnedFd,
        kind: SemaphoreKind,
    ) -> Result<Box<dyn SemaphoreHandle>, Error> {
        // SAFETY: the conditions are the same.
        unsafe { self.context.import_semaphore(descriptor, kind) }
    }

    fn close(self: Arc<Self>) -> Result<(), Error> {
        let context = self.context.clone();
        drop(self);
        context.close()
    }

    fn hold_off_captures(&self) -> Box<dyn Any> {
        D::hold_off_captures()
    }
}
