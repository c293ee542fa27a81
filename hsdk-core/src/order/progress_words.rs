//! Words in pinned memory, through which the GPU says how far it has come and is given more to do,
//! without a driver call. `progress.cuh` is the other half of this protocol.

use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::stream::Ticket;
use crate::base::{Address, Allocation};

/// Each direction has a cache line of its own.
#[repr(C)]
struct Words {
    /// Twice the number of rings, plus [`LEAVE`].
    bell: AtomicU64,
    _gap: [u64; 15],
    /// How many launches, or rings, the GPU has finished.
    done: AtomicU64,
    /// Not zero while resident work is on the GPU, and has not begun to leave.
    present: AtomicU64,
}

const LEAVE: u64 = 1;

pub(crate) struct ProgressWords {
    words: Allocation,
    /// The GPU's own counts.
    counts: Allocation,
    promised_count: AtomicU64,
    promised_ticket: AtomicU64,
}

impl ProgressWords {
    /// The size of each allocation.
    pub(crate) const BYTES: usize = size_of::<Words>();

    /// # Safety
    /// Both must have [`Self::BYTES`], and the host must be able to reach `words`.
    pub(crate) unsafe fn new(words: Allocation, counts: Allocation) -> Self {
        let (promised_count, promised_ticket) = Default::default();
        Self { words, counts, promised_count, promised_ticket }
    }

    fn words(&self) -> &Words {
        // SAFETY: the memory is ours, zeroed and aligned, and the host touches it only as atomics.
        unsafe { &*ptr::with_exposed_provenance(self.words.address) }
    }

    /// A kernel's last two arguments.
    pub(crate) fn addresses(&self) -> [Address; 2] {
        [self.words.address, self.counts.address]
    }

    /// Notes that this submission, which has been made, ends with a report. One thread does so.
    pub(crate) fn promise(&self, ticket: Ticket) {
        self.promised_count.store(self.promised_count.load(Relaxed) + 1, Release);
        self.promised_ticket.store(ticket, Release);
    }

    /// The latest such submission, and a number of reports by which it is done. In this order, a
    /// promise in between only makes that number larger.
    pub(super) fn latest_promise(&self) -> (Ticket, u64) {
        (self.promised_ticket.load(Acquire), self.promised_count.load(Acquire))
    }

    pub(super) fn done(&self) -> u64 {
        self.words().done.load(Acquire)
    }

    /// What the GPU does.
    #[cfg(feature = "_simulator")]
    pub(crate) fn report_done(&self) {
        self.words().done.fetch_add(1, Release);
    }

    /// Asks resident work for one more pass. Returns whether it is sure to notice.
    ///
    /// Before it leaves, it clears `present`, fences, and looks at the bell once more. So either it
    /// sees this ring, or this sees it leaving.
    pub(crate) fn ring(&self) -> bool {
        let words = self.words();
        words.bell.fetch_add(2, SeqCst) & LEAVE == 0 && words.present.load(SeqCst) != 0
    }

    /// Resident work then ends, as soon as it has answered every ring.
    pub(crate) fn ask_to_leave(&self) {
        self.words().bell.fetch_or(LEAVE, SeqCst);
    }

    /// Prepares for a launch of resident work, of which none may be on the GPU.
    pub(crate) fn welcome(&self) {
        self.words().present.store(1, SeqCst);
        self.words().bell.fetch_and(!LEAVE, SeqCst);
    }
}
