//! Gives storage its memory on first use, and keeps it alive while one stream may be using it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::backend::Device;
use crate::base::{Allocation, Code, Error};
use crate::order::{Access, Timeline};
use crate::sync::{Alert, Signal};
use crate::tensor::{Claim, MemoryKind, Role, Storage, StorageId};

/// It must be dropped only after the stream has drained.
pub(super) struct LiveStorage {
    /// A region's own tensors, copies of parameters, and doorbells whose address is known.
    kept: FxHashMap<StorageId, Arc<Storage>>,
    /// Doorbells too.
    buffers: FxHashMap<StorageId, Claim>,
    /// How much more may be claimed before the next look for buffers that everyone else has dropped.
    /// A look costs as many as there are claims, and a claim one for each page.
    credit: usize,
    /// Asks for such a look at once.
    alert: Arc<Alert>,
    pub(super) device: Arc<dyn Device>,
}

impl LiveStorage {
    const PAGE_BYTES: usize = 4096;

    pub(super) fn new(device: Arc<dyn Device>, partition: &Arc<Signal>) -> Self {
        let (kept, buffers, credit) = Default::default();
        Self { kept, buffers, credit, alert: Alert::new(partition), device }
    }

    /// If `sealed`, allocating is an error.
    pub(super) fn admit(
        &mut self,
        storage: &Arc<Storage>,
        access: Access,
        timeline: &Timeline,
        sealed: bool,
    ) -> Result<(), Error> {
        let key = Arc::as_ptr(storage);
        match &storage.role {
            // A pool's slot, whose own destructor waits for the work on it.
            Role::Slot(usage) if usage.is_pooled => self.check_reach(storage),
            Role::Slot(_) | Role::Scratch | Role::Untracked => {
                if storage.allocation.get().is_none() {
                    let allocation = self.allocate(storage, sealed)?;
                    storage.allocation.get_or_init(|| allocation);
                }
                self.keep(storage);
                self.check_reach(storage)
            }
            // Only its copies have memory.
            Role::Param(_) => Ok(()),
            Role::Buffer(_) | Role::Doorbell(_) => {
                if let Some(claim) = self.buffers.get_mut(&key) {
                    return claim.widen_to(access);
                }
                self.credit = self.credit.saturating_sub(1 + storage.bytes() / Self::PAGE_BYTES);
                if self.alert.take() || self.credit == 0 {
                    self.sweep_buffers(timeline)?;
                }
                let claim = self.claim(storage, timeline, sealed)?;
                self.buffers.entry(key).or_insert(claim).widen_to(access)
            }
        }
    }

    fn allocate(&self, storage: &Storage, sealed: bool) -> Result<Allocation, Error> {
        if sealed {
            let message = "the `real_time` profile allocates only at start-up; use each `Buffer`, \
                `DeviceParam` and `Doorbell` once in `setup`";
            return Err(Error::new(Code::NotAdmitted, message));
        }
        self.device.check_free(storage.memory, storage.bytes())?;
        self.device.allocate(storage.memory, storage.bytes())
    }

    fn check_reach(&self, storage: &Storage) -> Result<(), Error> {
        let here = self.device.id();
        match storage.allocation.get().map(|allocation| allocation.device) {
            _ if storage.memory == MemoryKind::Pageable => Ok(()),
            Some(there) if there.backend != here.backend => {
                let (there, here) = (there.backend, here.backend);
                let message = format!(
                    "a `Buffer`, `Doorbell` or imported tensor whose memory is the {there} back end's \
                    cannot move to the {here} back end"
                );
                Err(Error::new(Code::Unsupported, message))
            }
            // Additions to pinned memory are not atomic between devices, so rings could be lost.
            Some(there) if there != here && matches!(storage.role, Role::Doorbell(_)) => {
                let (there, here) = (there.ordinal, here.ordinal);
                let message = format!(
                    "a `Doorbell` of device {there} cannot also be rung by device {here}; give each its own"
                );
                Err(Error::new(Code::CrossDevice, message))
            }
            Some(there) if there != here && storage.memory == MemoryKind::Device => {
                let (there, here) = (there.ordinal, here.ordinal);
                let message = format!("memory of device {there} cannot be used on device {here}");
                Err(Error::new(Code::CrossDevice, message))
            }
            _ => Ok(()),
        }
    }

    /// Claims a buffer, and gives it its memory and first contents if it has none yet.
    fn claim(
        &self,
        storage: &Arc<Storage>,
        timeline: &Timeline,
        sealed: bool,
    ) -> Result<Claim, Error> {
        let claim = Claim::read(storage, &self.alert)?;
        let mut state = claim.state();
        if storage.allocation.get().is_none() {
            let allocation = self.allocate(storage, sealed)?;
            if let Some(bytes) = &state.initial {
                let (from, to) = (bytes.as_ptr().expose_provenance(), allocation.address);
                // SAFETY: the allocation is new and has the size of the initial contents.
                unsafe { timeline.stream.copy_and_wait(from, to, bytes.len())? };
            }
            state.initial = None;
            storage.allocation.get_or_init(|| allocation);
        }
        drop(state);
        self.check_reach(storage).map(|()| claim)
    }

    /// Keeps admitted storage until the session ends, whoever else drops it.
    pub(super) fn keep(&mut self, storage: &Arc<Storage>) {
        self.kept.entry(Arc::as_ptr(storage)).or_insert_with(|| Arc::clone(storage));
    }

    /// Lets go of a parameter's copy, on which no work may be under way.
    pub(super) fn release(&mut self, copy: &Arc<Storage>) {
        self.kept.remove(&Arc::as_ptr(copy));
    }

    /// Lets go of the imported tensors that have been dropped.
    #[inline]
    pub(super) fn give_back(&mut self, timeline: &Timeline) -> Result<(), Error> {
        if self.alert.take() { self.sweep_buffers(timeline) } else { Ok(()) }
    }

    /// Frees dropped buffers and doorbells, so that an operator that makes one per activation does not leak.
    fn sweep_buffers(&mut self, timeline: &Timeline) -> Result<(), Error> {
        if self.buffers.values().any(Claim::is_orphaned) {
            timeline.synchronize()?;
            self.buffers.retain(|_, claim| !claim.is_orphaned());
        }
        self.credit = self.buffers.len();
        Ok(())
    }
}
