//! The memory that one operation names, and how the host reaches it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::{ptr, slice};

use hsdk_kernel::Element;
use hsdk_kernel::passes::Memory;

use super::memory::MemoryKind;
use super::storage::{Role, Storage, StorageId};
use crate::base::{Address, Error, Failure, Result};
use crate::order::{Access, Stream};

/// The first `len` elements of some storage.
#[derive(Clone)]
pub struct Operand {
    pub(crate) storage: Arc<Storage>,
    len: usize,
}

impl Operand {
    pub(crate) fn prefix(storage: Arc<Storage>, len: usize) -> Self {
        assert!(len <= storage.capacity, "a view lies within its storage");
        Self { storage, len }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len * self.storage.element.size()
    }

    pub(crate) fn id(&self) -> StorageId {
        Arc::as_ptr(&self.storage)
    }

    pub(crate) fn is_param(&self) -> bool {
        matches!(self.storage.role, Role::Param(_))
    }

    pub(crate) fn aliases(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
    }

    pub(crate) fn address(&self) -> Address {
        self.storage.allocation.get().expect("storage is allocated before it is used").address
    }

    /// # Safety
    /// The CPU must be able to reach the memory, and nothing may write it during `'a`.
    pub(crate) unsafe fn host_slice<'a, T: bytemuck::Pod>(&self) -> &'a [T] {
        let first = ptr::with_exposed_provenance(self.address());
        // SAFETY: the allocation is initialised, aligned and has `bytes()`; any bits are a `T`.
        unsafe { slice::from_raw_parts(first, self.bytes() / size_of::<T>().max(1)) }
    }

    /// # Safety
    /// The CPU must be able to reach the memory, and nothing else may touch it during `'a`.
    pub(crate) unsafe fn host_slice_mut<'a, T: Element>(&self) -> &'a mut [T] {
        let first = ptr::with_exposed_provenance_mut(self.address());
        // SAFETY: as in `host_slice`.
        unsafe { slice::from_raw_parts_mut(first, self.bytes() / size_of::<T>()) }
    }

    /// Waits until the host may touch a slot in this way. Device memory is refused.
    pub(crate) fn await_host(&self, access: Access) -> Result<()> {
        match &self.storage.role {
            Role::Slot(usage) if self.storage.memory != MemoryKind::Device => {
                Ok(usage.await_host(access)?)
            }
            _ => Err(Failure::msg("the CPU cannot reach device memory")),
        }
    }

    /// Waits for a slot's contents, and copies them to the host.
    ///
    /// # Safety
    /// Until this returns, no further write to the slot may be started.
    pub(crate) unsafe fn slot_to_vec<T: Element>(&self) -> Result<Vec<T>> {
        match &self.storage.role {
            Role::Slot(usage) if self.storage.memory == MemoryKind::Device => {
                // SAFETY: that stream made the last write, or else is the producer's, which `compile`
                // has made sure is on the slot's device. The caller rules out new writes.
                Ok(unsafe { self.download(&*usage.timelines[usage.last_write().0].stream) }?)
            }
            _ => {
                self.await_host(Access::Read)?;
                // SAFETY: the host can reach it, earlier writes are done, and no others will start.
                Ok(unsafe { self.host_slice() }.to_vec())
            }
        }
    }

    /// Waits for a slot's contents, and copies them to `to`, which for device memory may be of any kind.
    ///
    /// # Safety
    /// As for [`Self::slot_to_vec`], and as many bytes must be the caller's to write there.
    pub(crate) unsafe fn copy_slot_to(&self, to: Address) -> Result<()> {
        if let (Role::Slot(usage), MemoryKind::Device) = (&self.storage.role, self.storage.memory) {
            let stream = &usage.timelines[usage.last_write().0].stream;
            // SAFETY: that stream made the last write, and the caller rules out another.
            return Ok(unsafe { stream.copy_and_wait(self.address(), to, self.bytes()) }?);
        }
        self.await_host(Access::Read)?;
        let (from, to) = (
            std::ptr::with_exposed_provenance::<u8>(self.address()),
            std::ptr::with_exposed_provenance_mut(to),
        );
        // SAFETY: the host can reach both, and the writes are done.
        unsafe { from.copy_to_nonoverlapping(to, self.bytes()) };
        Ok(())
    }

    /// Copies the elements to the host, behind all work that `stream` has been given.
    ///
    /// # Safety
    /// `stream` must belong to the memory's device, and until this returns, only work that is on
    /// `stream` already may write the memory.
    pub(crate) unsafe fn download<T: Element>(&self, stream: &dyn Stream) -> Result<Vec<T>, Error> {
        let mut values: Vec<T> = bytemuck::zeroed_vec(self.bytes() / size_of::<T>());
        let to = values.as_mut_ptr().expose_provenance();
        // SAFETY: `values` is ours and has room, and the caller vouches for the source.
        unsafe { stream.copy_and_wait(self.address(), to, size_of_val(&*values))? };
        Ok(values)
    }
}

impl Memory for Operand {
    fn elements(&self) -> usize {
        self.len
    }

    /// Only an imported tensor can be otherwise, and that has its memory from the start.
    fn is_aligned(&self) -> bool {
        self.storage.allocation.get().is_none_or(|it| it.address.is_multiple_of(16))
    }

    fn is_remote(&self) -> bool {
        self.storage.memory == MemoryKind::Pinned
    }
}

impl PartialEq for Operand {
    fn eq(&self, other: &Self) -> bool {
        self.aliases(other) && self.len == other.len
    }
}

impl Eq for Operand {}

impl Hash for Operand {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}
