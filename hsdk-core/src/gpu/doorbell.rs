//! A counter in pinned memory, which the GPU can raise to activate an operator.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};
use std::{fmt, ptr};

use smallvec::smallvec;

use super::{Argument, Kernel, KernelCode, Lane, LaunchConfig, Operation};
use crate::error::Result;
use crate::tensor::{Access, Address, ElementType, MemoryKind, Operand, Role, Storage};

/// The source of an `on_doorbell` trigger, which fires once per ring. Clones share the counter.
///
/// GPU work rings it with [`Gpu::ring`](super::Gpu::ring), and any thread with [`ring`](Self::ring).
/// Your own kernel, or another device, adds to the `u32` at
/// [`Lifecycle::doorbell_address`](crate::Lifecycle::doorbell_address). The partition that listens
/// polls without pause.
#[derive(Clone)]
pub struct Doorbell(pub(crate) Arc<Bell>);

pub(crate) struct Bell {
    /// Only devices write it, so it needs no atomics across the bus.
    counter: Operand,
    host_rings: AtomicU32,
    answered: AtomicU32,
}

impl Doorbell {
    /// A doorbell that has not rung.
    pub fn new() -> Self {
        let storage = Storage::new(ElementType::U32, 1, MemoryKind::Pinned, Role::Untracked);
        let (host_rings, answered) = Default::default();
        Self(Arc::new(Bell { counter: Operand::prefix(storage, 1), host_rings, answered }))
    }

    /// Rings it from the host.
    pub fn ring(&self) {
        self.0.host_rings.fetch_add(1, Release);
    }

    pub(crate) fn address(&self, lane: &mut Lane) -> Result<Address> {
        lane.admit(&self.0.counter.storage, Access::Write)?;
        Ok(self.0.counter.address())
    }

    pub(super) fn ringing(&self) -> Operation<'static> {
        Operation::Launch {
            kernel: Arc::clone(&RING),
            config: LaunchConfig::new([1; 3], [1; 3]),
            arguments: smallvec![Argument::Write(self.0.counter.clone())],
        }
    }
}

impl Bell {
    fn rings(&self) -> u32 {
        let allocation = self.counter.storage.allocation.get();
        // SAFETY: `self` keeps the memory alive.
        let by_devices = allocation.map_or(0, |it| unsafe { counter_at(it.address) }.load(Acquire));
        by_devices.wrapping_add(self.host_rings.load(Acquire))
    }

    pub(crate) fn is_ringing(&self) -> bool {
        self.answered.load(Acquire) != self.rings()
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
    // SAFETY: it is aligned host memory, which the host touches only through this function.
    unsafe { AtomicU32::from_ptr(ptr::with_exposed_provenance_mut(address)) }
}

/// The fence makes the stream's earlier writes visible to whoever sees the ring.
const RING_PTX: &str = "
.version 7.0
.target sm_52
.address_size 64
.visible .entry hsdk_ring(.param .u64 counter) {
    .reg .u64 %counter;
    ld.param.u64 %counter, [counter];
    membar.sys;
    red.add.u32 [%counter], 1;
    ret;
}";

static RING: LazyLock<Arc<KernelCode>> = LazyLock::new(|| {
    let twin = |_, arguments: &[Argument]| {
        if let [Argument::Write(counter)] = arguments {
            // SAFETY: `ringing` is the only launch of this kernel, and passes a doorbell.
            unsafe { counter_at(counter.address()) }.fetch_add(1, Ordering::Release);
        }
    };
    Kernel::<(*mut u32,)>::ptx("hsdk_ring", RING_PTX).with_untyped_twin(twin).lasting().code()
});

impl Default for Doorbell {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Doorbell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Doorbell").field("rings", &self.0.rings()).finish()
    }
}
