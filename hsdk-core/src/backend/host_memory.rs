//! Ordinary host memory, for pageable tensors and for all of the host back end.

use std::alloc::{self, Layout};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::{Address, Allocation, Code, DeviceId, Error};

/// What DLPack asks for, and what CUDA gives.
const ALIGNMENT: usize = 256;

/// The bytes of all live blocks.
static ALLOCATED: AtomicUsize = AtomicUsize::new(0);

struct Block {
    address: Address,
    layout: Layout,
}

pub(super) fn allocate(device: DeviceId, bytes: usize) -> Result<Allocation, Error> {
    let refused = || {
        Error::new(Code::LimitExceeded, format!("{bytes} bytes of host memory cannot be allocated"))
    };
    // Asked for this alignment, the allocator would write the zeros itself, and so touch every page.
    let padded = bytes.checked_add(ALIGNMENT).ok_or_else(refused)?;
    let layout = Layout::array::<u8>(padded).map_err(|_| refused())?;
    // SAFETY: the layout's size is not zero.
    let first = unsafe { alloc::alloc_zeroed(layout) };
    if first.is_null() {
        return Err(refused());
    }
    ALLOCATED.fetch_add(layout.size(), Relaxed);
    let address = first.expose_provenance();
    let owner = Arc::new(Block { address, layout });
    Ok(Allocation { address: address.next_multiple_of(ALIGNMENT), device, owner })
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the block was allocated with this layout.
        unsafe { alloc::dealloc(ptr::with_exposed_provenance_mut(self.address), self.layout) };
        ALLOCATED.fetch_sub(self.layout.size(), Relaxed);
    }
}

/// What Linux could hand out without swapping. It overcommits, so allocating alone would not tell.
///
/// Linux counts a page only once it is written, so the blocks that cannot be resident are taken off.
pub(super) fn free_bytes() -> Option<usize> {
    let resident = statistic("/proc/self/status", "RssAnon:").unwrap_or(usize::MAX);
    let untouched = ALLOCATED.load(Relaxed).saturating_sub(resident);
    Some(statistic("/proc/meminfo", "MemAvailable:")?.saturating_sub(untouched))
}

/// In bytes.
fn statistic(file: &str, label: &str) -> Option<usize> {
    let text = std::fs::read_to_string(file).ok()?;
    let line = text.lines().find_map(|line| line.strip_prefix(label))?;
    line.trim().strip_suffix(" kB")?.parse::<usize>().ok()?.checked_mul(1024)
}
