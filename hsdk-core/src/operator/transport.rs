//! How an endpoint moves the tensors of any contiguous type out of this process, and into it.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use hsdk_kernel::Element;

use super::activation::Activation;
use super::lifecycle::Lifecycle;
use super::output::Output;
use super::sample::Sample;
use crate::base::{Code, Error, Result};
use crate::edge::{ForeignMemory, Metadata, Received};
use crate::order::Access;
use crate::tensor::{
    DynRank, DynTensor, Memory, MemoryKind, Operand, Role, Shape, SharedMemory, Tensor, TensorInfo,
    TensorType,
};

/// A contiguous [`Tensor`], or a [`DynTensor`].
pub trait Dense: Sealed + Send + Sync + 'static {}

pub trait Sealed {}

impl<T: Element, S: Shape, M: Memory> Sealed for Tensor<T, S, M> {}
impl<T: Element, S: Shape, M: Memory> Dense for Tensor<T, S, M> {}
impl Sealed for DynTensor {}
impl Dense for DynTensor {}

const IS_TENSOR: &str = "a port that is declared with a tensor carries one";

impl<P: Dense> Sample<P> {
    /// The same sample, with its type as a value.
    #[expect(clippy::missing_panics_doc, reason = "it is a tensor")]
    pub fn into_dyn(self) -> Sample<DynTensor> {
        let Received { content, metadata } = self.received;
        let storage = &content.view().expect(IS_TENSOR).operand.storage;
        let ty = TensorType::dynamic(storage.element, storage.memory);
        Sample::new(Received { content: content.retyped(Some(&ty)), metadata })
    }
}

impl Sample<DynTensor> {
    /// Its slot, which it begins, if other processes can map that. See [`EventSource::shares`](crate::endpoint::EventSource::shares).
    pub fn shared(&self) -> Option<Arc<SharedMemory>> {
        Arc::clone(&self.0.operand.storage.allocation.get()?.owner).downcast().ok()
    }

    /// Whether [`wait`](Self::wait) is known to return at once.
    pub fn is_written(&self) -> bool {
        matches!(&self.0.operand.storage.role, Role::Slot(usage) if usage.is_free_for(Access::Read))
    }

    /// Waits for it, and gives its elements in place. `None` in device memory.
    pub fn bytes(&self) -> Result<Option<&[u8]>, Error> {
        let operand = &self.0.operand;
        let first = std::ptr::with_exposed_provenance(operand.address());
        self.wait()?;
        let is_visible = operand.storage.memory != MemoryKind::Device;
        // SAFETY: the host can reach it, and its writes are done. The lease keeps it alive, and from being lent again.
        Ok(is_visible.then(|| unsafe { std::slice::from_raw_parts(first, operand.bytes()) }))
    }

    /// Waits for it, and copies it to the start of that memory.
    ///
    /// # Safety
    /// Nothing else may read or write the memory meanwhile, in any process.
    pub unsafe fn copy_to_shared(&self, to: &SharedMemory) -> Result<()> {
        let (operand, address) = (&self.0.operand, to.allocation.address);
        if operand.bytes() > to.bytes
            || (to.kind == MemoryKind::Device && operand.storage.memory != to.kind)
        {
            return Err(
                Error::new(Code::EdgeMismatch, "the shared memory is for another tensor").into()
            );
        }
        // SAFETY: it has room, and can be reached. The caller rules out other access, and the lease a write.
        unsafe { operand.copy_slot_to(address) }
    }
}

impl Lifecycle<'_> {
    /// Names the memory of this kind. Processes of one machine that get the same name can share it. `None` if the back end cannot.
    pub fn sharing_domain(&mut self, memory: MemoryKind) -> Result<Option<String>, Error> {
        let (device, kind) = self.submitter.sharer(memory)?;
        let can = kind != MemoryKind::Device || device.id().backend.features().shared_device_memory;
        can.then(|| device.sharing_domain(kind)).transpose()
    }
}

impl Activation<'_> {
    /// Zeroed memory with room for such a tensor. It is pageable for a managed one, and in a partition without a GPU.
    pub fn allocate_shared(&mut self, tensor: TensorInfo) -> Result<Arc<SharedMemory>, Error> {
        let ((device, kind), bytes) = (self.submitter.sharer(tensor.memory)?, tensor.bytes());
        device.check_free(kind, bytes)?;
        Ok(SharedMemory::new(device.allocate_shared(kind, bytes)?, kind, bytes))
    }

    /// Maps another process's memory for such a tensor.
    pub fn open_shared(
        &mut self,
        descriptor: OwnedFd,
        tensor: TensorInfo,
    ) -> Result<Arc<SharedMemory>, Error> {
        let ((device, kind), bytes) = (self.submitter.sharer(tensor.memory)?, tensor.bytes());
        let allocation = device.open_shared(kind, descriptor.as_fd(), bytes)?;
        Ok(SharedMemory::new((allocation, descriptor), kind, bytes))
    }
}

impl<P: Dense> Output<'_, P> {
    /// Emits a tensor with these extents, whose bytes are the pieces, one after another.
    pub fn emit_bytes(
        &mut self,
        extents: &[usize],
        pieces: &[&[u8]],
        metadata: Metadata,
        cx: &mut Activation<'_>,
    ) -> Result<()> {
        self.emit_written(extents, metadata, |target| {
            let given: usize = pieces.iter().map(|it| it.len()).sum();
            if given != target.bytes() {
                return Err(format!("the tensor has {} bytes, not {given}", target.bytes()).into());
            }
            cx.submitter.upload_pieces(pieces, target)
        })
    }

    /// Emits the tensor with these extents that begins that memory: where it lies, if `in_place` and the output admits that, and
    /// otherwise as a copy. Returns whether it has stayed in place. `owner` is dropped once nothing reads the memory any more.
    ///
    /// # Safety
    /// The memory must not change until then.
    pub unsafe fn emit_shared(
        &mut self,
        (memory, owner): (Arc<SharedMemory>, impl Send + Sync + 'static),
        extents: &[usize],
        in_place: bool,
        metadata: Metadata,
        cx: &mut Activation<'_>,
    ) -> Result<bool> {
        let ty =
            self.outbox.pool().ok_or("only an output with slots can emit shared memory")?.spec.ty;
        let (address, len) = (memory.allocation.address, memory.bytes / ty.element.size());
        if in_place && self.outbox.foreign_store().is_some() && memory.kind == ty.memory {
            let (device, extents) = (Some(memory.allocation.device), Some(extents.into()));
            let memory =
                ForeignMemory { address, len, extents, device, owner: Arc::new((memory, owner)) };
            let metadata = self.outbox.adopt(metadata);
            return self.outbox.emit_foreign(memory, Some(metadata)).map(|()| true);
        }
        let copy = |target: &Operand| {
            if target.len() > len {
                return Err("the shared memory is smaller than the tensor".into());
            }
            // SAFETY: it is large enough, and the caller rules out a change, which a slot of this output would undergo.
            unsafe { cx.submitter.copy_in(address, memory.kind, target) }
        };
        self.emit_written(extents, metadata, copy).map(|()| false)
    }

    fn emit_written(
        &mut self,
        extents: &[usize],
        metadata: Metadata,
        write: impl FnOnce(&Operand) -> Result<()>,
    ) -> Result<()> {
        let extents = DynRank::extents(extents).ok_or("a tensor has at most six axes")?;
        let lent = self.outbox.lend(Some(extents))?;
        write(&lent.content.view().expect(IS_TENSOR).operand)?;
        let metadata = self.outbox.adopt(metadata);
        self.outbox.emit(lent, Some(metadata))
    }
}
