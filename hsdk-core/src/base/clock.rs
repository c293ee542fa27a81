//! The time that a session's operators see.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::lock::lock;

/// The system's clock, or one that stands still until a test moves it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    manual: Option<Arc<Mutex<Instant>>>,
}

impl Clock {
    pub(crate) fn manual(start: Instant) -> Self {
        Self { manual: Some(Arc::new(start.into())) }
    }

    pub(crate) fn is_manual(&self) -> bool {
        self.manual.is_some()
    }

    #[inline]
    pub(crate) fn now(&self) -> Instant {
        self.manual.as_ref().map_or_else(Instant::now, |time| *lock(time))
    }

    /// The system's clock cannot be set.
    pub(crate) fn set(&self, to: Instant) {
        self.manual.iter().for_each(|time| *lock(time) = to);
    }
}
