//! Asks a partition's thread, from any other, to see to something between its rounds.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::sync::{Arc, Mutex, Weak};

use super::signal::Signal;
use crate::base::lock;

pub(crate) struct Alert {
    is_due: AtomicBool,
    partition: Arc<Signal>,
}

impl Alert {
    pub(crate) fn new(partition: &Arc<Signal>) -> Arc<Self> {
        Arc::new(Self { is_due: false.into(), partition: Arc::clone(partition) })
    }

    pub(crate) fn raise(&self) {
        self.is_due.store(true, Release);
        self.partition.wake();
    }

    /// Whether it has been raised since this was last asked.
    #[inline]
    pub(crate) fn take(&self) -> bool {
        self.is_due.load(Relaxed) && self.is_due.swap(false, AcqRel)
    }
}

/// Dropping any clone raises each subscribed alert. So it stands after the field that it speaks for.
#[derive(Clone, Default)]
pub(crate) struct DropNotifier(Arc<Mutex<Vec<Weak<Alert>>>>);

impl DropNotifier {
    pub(crate) fn subscribe(&self, alert: &Arc<Alert>) {
        lock(&self.0).push(Arc::downgrade(alert));
    }
}

impl Drop for DropNotifier {
    fn drop(&mut self) {
        lock(&self.0).retain(|alert| alert.upgrade().inspect(|it| it.raise()).is_some());
    }
}
