//! An output's slots.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::lease::{Holders, Lease, Returns};
use super::shape::Extents;
use super::spec::TensorSpec;
use super::storage::{Role, Storage};
use super::typed::View;
use crate::sync::{IndexStack, LeaseCount, Waker};

struct Slot {
    storage: Arc<Storage>,
    holders: Arc<Holders>,
}

impl Slot {
    fn on_loan(&self) -> &AtomicBool {
        match &self.storage.role {
            Role::Slot(usage) => &usage.on_loan,
            _ => unreachable!("a pool holds only slots"),
        }
    }
}

/// The slots of one output.
pub(crate) struct Pool {
    pub(crate) spec: TensorSpec,
    slots: Vec<Slot>,
    /// By slot, how it was last lent.
    views: Vec<Arc<View>>,
    returns: Arc<Returns>,
    /// In the order of lending. What came back first has had the longest for its GPU work to end.
    free: VecDeque<usize>,
    /// How many have been emitted, and are not known to be back.
    published: usize,
    /// While set, it is as if no other slot were free. Only a region's few slots are lent this way.
    pub(crate) only: Option<usize>,
}

impl Pool {
    pub(crate) fn new(spec: TensorSpec, storages: Vec<Arc<Storage>>, producer: Waker) -> Self {
        let returns =
            Arc::new(Returns { slots: IndexStack::new(storages.len()), producer, shift: 0.into() });
        let views =
            storages.iter().map(|it| Arc::new(spec.view(Arc::clone(it), spec.extents))).collect();
        let slot = |(index, storage): (usize, Arc<Storage>)| {
            let holders = Arc::new(Holders {
                index,
                leases: LeaseCount::new(),
                returns: Arc::clone(&returns),
            });
            storage.holders.get_or_init(|| Arc::downgrade(&holders));
            Slot { storage, holders }
        };
        let slots: Vec<_> = storages.into_iter().enumerate().map(slot).collect();
        Self {
            spec,
            free: (0..slots.len()).collect(),
            slots,
            views,
            returns,
            published: 0,
            only: None,
        }
    }

    /// Takes back the slots whose last lease has been dropped.
    #[inline]
    pub(crate) fn collect(&mut self) {
        if !self.returns.slots.is_empty() {
            self.collect_returns();
        }
    }

    fn collect_returns(&mut self) {
        let mut emitted = 0;
        self.returns.slots.drain(|index| {
            // A loan that was never emitted is lent again first.
            if self.slots[index].on_loan().load(Relaxed) {
                self.free.push_front(index);
            } else {
                self.free.push_back(index);
                emitted += 1;
            }
        });
        self.published -= emitted;
        // They came with the latest first.
        let end = self.free.len();
        (0..emitted / 2).for_each(|step| self.free.swap(end - emitted + step, end - 1 - step));
    }

    pub(crate) fn has_free_slot(&mut self) -> bool {
        self.collect();
        self.next_slot().is_some()
    }

    /// Among those that were free at the latest look, the one that is lent next.
    #[inline]
    pub(crate) fn next_slot(&self) -> Option<usize> {
        match self.only {
            None => self.free.front().copied(),
            only => only.filter(|it| self.free.contains(it)),
        }
    }

    fn take_free(&mut self) -> Option<usize> {
        self.collect();
        match self.only {
            None => self.free.pop_front(),
            Some(only) => self.free.remove(self.free.iter().position(|&index| index == only)?),
        }
    }

    /// Whether the producer could emit this often, from free slots or those that it has on loan.
    pub(crate) fn has_room(&mut self, emits: usize) -> bool {
        if self.only.is_some() {
            return self.has_free_slot();
        }
        self.collect();
        if self.free.len() == self.slots.len() && self.returns.shift.load(Relaxed) != 0 {
            self.free.rotate_left(self.returns.shift.swap(0, Relaxed));
        }
        self.slots.len() - self.published >= emits
    }

    /// Lends a free slot, seen with `extents`, which must not exceed the specification's.
    pub(crate) fn lend(&mut self, extents: Extents) -> Option<(Arc<View>, Lease)> {
        let next = self.take_free()?;
        let slot = &self.slots[next];
        slot.holders.leases.start();
        slot.on_loan().store(true, Relaxed);
        let view = &mut self.views[next];
        if view.extents != extents {
            *Arc::make_mut(view) = self.spec.view(Arc::clone(&slot.storage), extents);
        }
        Some((Arc::clone(view), Lease(Arc::clone(&slot.holders))))
    }

    pub(crate) fn storages(&self) -> impl Iterator<Item = Arc<Storage>> {
        self.slots.iter().map(|slot| Arc::clone(&slot.storage))
    }

    /// The whole of each slot that nothing holds, from the one that would be lent next.
    pub(crate) fn free_views(&mut self) -> impl Iterator<Item = View> {
        self.collect();
        self.free
            .iter()
            .map(|&it| self.spec.view(Arc::clone(&self.slots[it].storage), self.spec.extents))
    }

    /// Whether the lease is on one of this pool's slots.
    pub(crate) fn lent(&self, lease: &Lease) -> bool {
        Arc::ptr_eq(&self.returns, &lease.0.returns)
    }

    /// Ends a loan of this pool: from here on the slot is read-only.
    pub(crate) fn publish(&mut self, lease: &Lease) {
        self.slots[lease.slot()].on_loan().store(false, Release);
        self.published += 1;
    }
}
