//! Tells partitions, from any thread, that something which they hold may have no other holder left.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::sync::{Arc, Mutex, Weak};

use super::{Signal, lock};

/// One partition's end.
pub(crate) struct Reminder {
    is_due: AtomicBool,
    partition: Arc<Signal>,
}

impl Reminder {
    pub(crate) fn new(partition: &Arc<Signal>) -> Arc<Self> {
        Arc::new(Self { is_due: false.into(), partition: Arc::clone(partition) })
    }

    /// Whether it has gone off since this was last asked.
    #[inline]
    pub(crate) fn take(&self) -> bool {
        self.is_due.load(Relaxed) && self.is_due.swap(false, AcqRel)
    }
}

/// Dropping any clone sets off each subscribed reminder. So it stands after the field that it speaks for.
#[derive(Clone, Default)]
pub(crate) struct Parting(Arc<Mutex<Vec<Weak<Reminder>>>>);

impl Parting {
    pub(crate) fn subscribe(&self, reminder: &Arc<Reminder>) {
        lock(&self.0).push(Arc::downgrade(reminder));
    }
}

impl Drop for Parting {
    fn drop(&mut self) {
        let set_off = |reminder: &Arc<Reminder>| {
            reminder.is_due.store(true, Release);
            reminder.partition.wake();
        };
        lock(&self.0).retain(|reminder| reminder.upgrade().inspect(set_off).is_some());
    }
}
