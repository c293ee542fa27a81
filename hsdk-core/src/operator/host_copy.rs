//! A device sample's way to the host, for an endpoint whose partition must not wait for it.

use super::activation::Activation;
use super::sample::Sample;
use crate::base::{Error, Result, opaque_debug};
use crate::command::Operation;
use crate::order::{StreamId, Ticket, Timelines};
use crate::tensor::{DynTensor, MemoryKind, Operand, Role, Storage, TensorInfo};

/// Pinned memory that a partition's stream copies a sample to, and that any thread can then read.
pub struct HostCopy {
    /// As much of the memory as the latest sample has filled.
    target: Operand,
    timelines: Timelines,
    copied: (StreamId, Ticket),
}

impl Activation<'_> {
    /// One with room for such a tensor. The session keeps its memory until it ends, so use it again.
    pub fn allocate_host_copy(&mut self, tensor: TensorInfo) -> Result<HostCopy, Error> {
        let ((device, _), bytes) = (self.submitter.sharer(MemoryKind::Device)?, tensor.bytes());
        device.check_free(MemoryKind::Pinned, bytes)?;
        let allocation = device.allocate(MemoryKind::Pinned, bytes)?;
        let storage = Storage::new(
            tensor.element,
            bytes / tensor.element.size(),
            MemoryKind::Pinned,
            Role::Untracked,
        );
        storage.allocation.get_or_init(|| allocation);
        let (timelines, main) = (self.submitter.all_timelines().clone(), self.submitter.main());
        Ok(HostCopy { target: Operand::prefix(storage, 0), timelines, copied: (main, 0) })
    }
}

impl HostCopy {
    /// Enqueues the copy behind the work that writes the sample, which need not be kept.
    pub fn begin(&mut self, sample: &Sample<DynTensor>, cx: &mut Activation<'_>) -> Result<()> {
        let (source, storage) = (&sample.0.operand, &self.target.storage);
        if source.storage.element != storage.element || source.len() > storage.capacity {
            return Err("the host copy is for another tensor".into());
        }
        // The last copy may have been another stream's.
        self.wait()?;
        self.target = Operand::prefix(storage.clone(), source.len());
        (self.timelines, self.copied) =
            (cx.submitter.all_timelines().clone(), (cx.submitter.main(), 0));
        let copy =
            Operation::Copy { source: source.clone(), target: self.target.clone(), transfer: None };
        let enqueued = if copy.is_empty() { Ok(()) } else { cx.submitter.run(&copy) };
        let timeline = &self.timelines[self.copied.0];
        self.copied.1 = timeline.submitted();
        timeline.mark()?;
        enqueued
    }

    fn wait(&self) -> Result<(), Error> {
        self.timelines[self.copied.0].wait(self.copied.1)
    }

    /// Waits for the copy, and gives it.
    pub fn bytes(&self) -> Result<&[u8], Error> {
        self.wait()?;
        let first = std::ptr::with_exposed_provenance(self.target.address());
        // SAFETY: it is pinned memory, which was zeroed. The copy is done, and another needs `&mut self`.
        Ok(unsafe { std::slice::from_raw_parts(first, self.target.bytes()) })
    }
}

opaque_debug!([] HostCopy);
