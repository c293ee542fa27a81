//! A counter in pinned memory, which the GPU can raise to activate an operator.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::{fmt, ptr};

use hsdk_kernel::ElementType;

use crate::base::Address;
use crate::sync::Handle;
use crate::tensor::{MemoryKind, Operand, Role, Storage};

/// The source of an `on_doorbell` trigger, which fires once per ring. Clones share the counter.
///
/// GPU work rings it with [`Gpu::ring`](super::Gpu::ring), and any thread with [`ring`](Self::ring).
/// Your own kernel, or another device, adds to the `u32` at
/// [`Lifecycle::doorbell_address`](crate::Lifecycle::doorbell_address). The partition that listens
/// polls without pause.
///
/// Only one device may ring it, because additions from two are not atomic with each other. A doorbell that no
/// device has been given ends like a [`Notifier`](crate::Notifier), with its last handle. Rings that a run leaves
/// unanswered are counted as discarded.
#[derive(Clone)]
pub struct Doorbell {
    pub(crate) bell: Arc<Bell>,
    pub(crate) handle: Handle,
}

pub(crate) struct Bell {
    /// Only devices write it, so it needs no atomics across the bus.
    counter: Operand,
    host_rings: AtomicU32,
    answered: AtomicU32,
}

impl Doorbell {
    /// A doorbell that has not rung.
    pub fn new() -> Self {
        let storage = Storage::new(
            ElementType::U32,
            1,
            MemoryKind::Pinned,
            Role::Doorbell(std::sync::Mutex::default()),
        );
        let (host_rings, answered) = Default::default();
        Self {
            bell: Arc::new(Bell { counter: Operand::prefix(storage, 1), host_rings, answered }),
            handle: Handle::new(),
        }
    }

    /// Rings it from the host.
    pub fn ring(&self) {
        self.bell.host_rings.fetch_add(1, Release);
    }

    pub(crate) fn counter(&self) -> &Operand {
        &self.bell.counter
    }
}

impl Bell {
    pub(crate) fn rings(&self) -> u32 {
        let allocation = self.counter.storage.allocation.get();
        // SAFETY: `self` keeps the memory alive.
        let by_devices = allocation.map_or(0, |it| unsafe { counter_at(it.address) }.load(Acquire));
        by_devices.wrapping_add(self.host_rings.load(Acquire))
    }

    pub(crate) fn is_ringing(&self) -> bool {
        self.answered.load(Acquire) != self.rings()
    }

    /// Whether a device has ever been able to ring it.
    pub(crate) fn has_device(&self) -> bool {
        self.counter.storage.allocation.get().is_some()
    }

    /// Returns how many rings were unanswered.
    pub(crate) fn answer_all(&self) -> u32 {
        let rings = self.rings();
        rings.wrapping_sub(self.answered.swap(rings, AcqRel))
    }

    /// Takes one ring, if there is one.
    pub(crate) fn answer(&self) -> bool {
        let next = |answered: u32| (answered != self.rings()).then(|| answered.wrapping_add(1));
        self.answered.try_update(AcqRel, Acquire, next).is_ok()
    }
}

/// # Safety
/// `address` must be a doorbell's, which is alive during `'a`.
unsafe fn counter_at<'a>(address: Address) -> &'a AtomicU32 {
    // SAFETY: it is aligned host memory, which the host touches only as an atomic.
    unsafe { AtomicU32::from_ptr(ptr::with_exposed_provenance_mut(address)) }
}

impl Default for Doorbell {
    fn default() -> Self {
        Self::new()
    }
}

#[expect(clippy::missing_fields_in_debug, reason = "the count of rings says it all")]
impl fmt::Debug for Doorbell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Doorbell").field("rings", &self.bell.rings()).finish()
    }
}
