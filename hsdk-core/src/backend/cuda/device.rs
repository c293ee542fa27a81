//! A CUDA device, or one of its Green Contexts.

use std::any::Any;
use std::ffi::c_void;
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use hsdk_cuda::{self as cuda, Context, Memory, NoCapture, PageLock, SharedMemory};

use super::error::coded;
use super::{child, green};
use crate::backend::traits::{Device, DeviceStream, ForeignGraph};
use crate::backend::{host_memory, shared_host};
use crate::base::{Address, Allocation, Backend, Code, DeviceId, Error};
use crate::order::Completion;
use crate::tensor::MemoryKind;

pub(crate) fn hold_off_cuda_captures() -> Box<dyn Any> {
    Box::new(NoCapture::hold())
}

pub(crate) struct CudaDevice {
    ordinal: usize,
    context: Context,
    /// Zeroes new memory, so that allocating does not wait for a partition's work.
    zeroing: cuda::Stream,
}

impl CudaDevice {
    pub(crate) fn open(ordinal: usize) -> Result<Self, Error> {
        let device = cuda::Device::new(ordinal).map_err(|error| {
            let code = match error {
                cuda::Error::NoDevice { count: 1.., .. } => Code::NoSuchDevice,
                _ => Code::Unsupported,
            };
            let message = format!("{error}, or choose the host back end");
            Error::new(code, message).within("the CUDA back end cannot start")
        })?;
        Self::in_context(ordinal, Context::primary(device).map_err(coded)?)
    }

    fn in_context(ordinal: usize, context: Context) -> Result<Self, Error> {
        let zeroing = cuda::Stream::new(&context).map_err(coded)?;
        Ok(Self { ordinal, context, zeroing })
    }

    fn allocate_zeroed(&self, kind: cuda::MemoryKind, bytes: usize) -> cuda::Result<Memory> {
        let memory = Memory::new(&self.context, kind, bytes)?;
        if kind == cuda::MemoryKind::Pinned {
            // SAFETY: this is new host memory of that size.
            unsafe {
                ptr::with_exposed_provenance_mut::<u8>(memory.address()).write_bytes(0, bytes);
            };
        } else {
            // SAFETY: it is new, and has that size.
            unsafe { self.zero(memory.address(), bytes)? };
        }
        Ok(memory)
    }

    /// # Safety
    /// The bytes must be the caller's to write.
    unsafe fn zero(&self, address: Address, bytes: usize) -> cuda::Result<()> {
        let _current = self.context.enter()?;
        // SAFETY: the caller vouches for them until the wait is over.
        unsafe { self.zeroing.fill_u8(address, 0, bytes)? };
        self.zeroing.synchronize()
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
        let lock = unsafe { PageLock::new(&self.context, mapping.address, bytes.max(1)) }
            .map_err(coded)?;
        let lock = lock.ok_or_else(|| {
            Error::new(
                Code::Unsupported,
                "this device cannot pin memory that processes share; use `Pageable`",
            )
        })?;
        Ok(Allocation { owner: Arc::new((lock, mapping.owner)), ..mapping })
    }
}

impl Device for CudaDevice {
    fn id(&self) -> DeviceId {
        DeviceId { backend: Backend::Cuda, ordinal: self.ordinal }
    }

    fn name(&self) -> Result<String, Error> {
        self.context.device().name().map_err(coded)
    }

    fn free_bytes(&self, memory: MemoryKind) -> Result<Option<usize>, Error> {
        // For an integrated GPU the driver's figure leaves out the page cache, which Linux gives up.
        let is_on_host = matches!(memory, MemoryKind::Pinned | MemoryKind::Pageable)
            || self.context.device().is_integrated().map_err(coded)?;
        if is_on_host {
            return Ok(host_memory::free_bytes());
        }
        self.context.free_memory().map(Some).map_err(coded)
    }

    fn allocate(&self, memory: MemoryKind, bytes: usize) -> Result<Allocation, Error> {
        let kind = match memory {
            MemoryKind::Pageable => return host_memory::allocate(self.id(), bytes),
            MemoryKind::Device => cuda::MemoryKind::Device,
            MemoryKind::Pinned => cuda::MemoryKind::Pinned,
            MemoryKind::Managed => {
                if !self.context.device().has_concurrent_managed_access().map_err(coded)? {
                    let message = "on this device the CPU may not touch managed memory while any \
                        kernel runs; use `Pinned`";
                    return Err(Error::new(Code::Unsupported, message));
                }
                cuda::MemoryKind::Managed
            }
        };
        let owner = self.allocate_zeroed(kind, bytes).map_err(|error| {
            coded(error).within(format_args!("allocating {bytes} bytes of {memory} memory"))
        })?;
        Ok(Allocation { address: owner.address(), device: self.id(), owner: Arc::new(owner) })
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
        let (owner, descriptor) = SharedMemory::new(&self.context, bytes).map_err(|it| {
            coded(it).within(format_args!("allocating {bytes} bytes of shared device memory"))
        })?;
        // SAFETY: it is new, and has that size.
        unsafe { self.zero(owner.address(), bytes) }.map_err(coded)?;
        Ok((
            Allocation { address: owner.address(), device: self.id(), owner: Arc::new(owner) },
            descriptor,
        ))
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
        let owner = SharedMemory::open(&self.context, descriptor, bytes).map_err(coded)?;
        Ok(Allocation { address: owner.address(), device: self.id(), owner: Arc::new(owner) })
    }

    fn sharing_domain(&self, memory: MemoryKind) -> Result<String, Error> {
        match memory {
            MemoryKind::Device => self.context.device().uuid().map_err(coded),
            _ => Ok(shared_host::DOMAIN.into()),
        }
    }

    fn new_stream(&self, completion: Completion) -> Result<Arc<dyn DeviceStream>, Error> {
        if completion != Completion::Resident {
            return Ok(Arc::new(cuda::Stream::new(&self.context).map_err(coded)?));
        }
        if self.context.device().has_watchdog().map_err(coded)? {
            let message = "this GPU drives a display, whose watchdog ends kernels that stay on it; \
                remove `resident`, or use another GPU";
            return Err(Error::new(Code::RegionOptions, message));
        }
        // Streams of one priority may share a hardware queue, which a resident graph would block.
        Ok(Arc::new(cuda::Stream::urgent(&self.context).map_err(coded)?))
    }

    fn split(&self, quantum: u32, grants: &[Range<u32>]) -> Result<Vec<Arc<dyn Device>>, Error> {
        let contexts = green::split(&self.context, quantum, grants)?.into_iter();
        let devices = contexts.map(|it| Ok(Arc::new(Self::in_context(self.ordinal, it)?) as _));
        devices.collect::<Result<_, Error>>().map_err(|it| it.with_code(Code::GreenContextFailed))
    }

    unsafe fn copy_graph(&self, graph: NonNull<c_void>) -> Result<Arc<dyn ForeignGraph>, Error> {
        if self.context.is_green() {
            let message = "a child graph runs on the SMs of the context that it was captured in, and so \
                would leave this partition's Green Context; enqueue its work with `raw`";
            return Err(Error::new(Code::Unsupported, message));
        }
        // SAFETY: the conditions are the same.
        unsafe { child::copy_of(&self.context, graph.as_ptr()) }
    }

    fn close(self: Arc<Self>) -> Result<(), Error> {
        let context = self.context.clone();
        drop(self);
        context.close().map_err(|error| coded(error).with_code(Code::GreenContextFailed))
    }

    fn hold_off_captures(&self) -> Box<dyn Any> {
        hold_off_cuda_captures()
    }
}
