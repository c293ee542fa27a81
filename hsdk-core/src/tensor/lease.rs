//! The holds that keep a slot from being lent again.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::sync::{IndexStack, LeaseCount, Reason, Waker};

/// Those of one slot.
pub(crate) struct Holders {
    /// The slot's place in its pool.
    pub(super) index: usize,
    pub(super) leases: LeaseCount,
    pub(super) returns: Arc<Returns>,
}

/// The way back to a pool.
pub(super) struct Returns {
    pub(super) slots: IndexStack,
    pub(super) producer: Waker,
    /// How many slots a consumer would like the pool to pass over.
    pub(super) shift: AtomicUsize,
}

/// A hold on a slot. Dropping the last one frees the slot and wakes its producer.
pub(crate) struct Lease(pub(super) Arc<Holders>);

impl Lease {
    pub(crate) fn slot(&self) -> usize {
        self.0.index
    }

    /// Asks its pool to pass over so many slots, once all are free and the producer looks for room.
    pub(crate) fn ask_to_shift(&self, slots: usize) {
        self.0.returns.shift.store(slots, Relaxed);
    }
}

impl Clone for Lease {
    fn clone(&self) -> Self {
        self.0.leases.add();
        Self(Arc::clone(&self.0))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Holders { index, leases, returns } = &*self.0;
        if leases.remove() {
            returns.slots.push(*index);
            returns.producer.wake(Reason::Room);
        }
    }
}
