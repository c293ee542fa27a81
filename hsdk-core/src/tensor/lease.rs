//! The holds that keep a slot from being lent again.

use std::sync::Arc;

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
}

/// A hold on a slot. Dropping the last one frees the slot and wakes its producer.
pub(crate) struct Lease(pub(super) Arc<Holders>);

impl Lease {
    pub(crate) fn slot(&self) -> usize {
        self.0.index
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
