//! A small result in pinned memory, whose arrival tells the host that its kernel is done.
//!
//! A report has to wait for the result to cross the bus, and then to cross it itself. Instead the host
//! fills the result's place with a marker, and watches for the kernel to overwrite every word of it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::{ptr, slice};

use super::stream::Ticket;
use crate::base::Allocation;

pub(crate) struct ResultWords {
    memory: Allocation,
    len: usize,
    /// The submission for which they were marked last.
    marked_for: AtomicU64,
}

impl ResultWords {
    /// Marking and watching more would cost what the report does.
    pub(crate) const MAX_BYTES: usize = 256;

    /// # Safety
    /// The host must be able to reach the memory, which must be aligned for a word and have these bytes.
    pub(crate) unsafe fn new(memory: Allocation, bytes: usize) -> Self {
        Self { memory, len: bytes / size_of::<u32>(), marked_for: 0.into() }
    }

    fn words(&self) -> &[AtomicU32] {
        // SAFETY: the caller of `new` vouched for the memory, which `self` keeps alive.
        unsafe {
            slice::from_raw_parts(ptr::with_exposed_provenance(self.memory.address), self.len)
        }
    }

    /// # Safety
    /// Nobody may be using the memory, and the stream must be idle. That submission must be the next to
    /// write the memory, must write each word once, and must leave nothing else that the host or another
    /// stream reads.
    pub(crate) unsafe fn mark(&self, ticket: Ticket) {
        self.words().iter().for_each(|word| word.store(marker(ticket), Relaxed));
        self.marked_for.store(ticket, Release);
    }

    pub(super) fn is_marked_for(&self, ticket: Ticket) -> bool {
        self.marked_for.load(Acquire) == ticket
    }

    /// Whether the result of the submission that they were marked for is there. One that happens to
    /// contain the marker is never seen to be.
    pub(super) fn have_arrived(&self, ticket: Ticket) -> bool {
        self.words().iter().all(|word| word.load(Acquire) != marker(ticket))
    }
}

/// It differs from launch to launch, so that no data meets it more often than by chance.
#[expect(clippy::cast_possible_truncation, reason = "any bits will do")]
fn marker(ticket: Ticket) -> u32 {
    (ticket as u32).wrapping_mul(0x9E37_79B9)
}
