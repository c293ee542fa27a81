//! A doorbell as the source of a trigger.

use std::sync::Arc;

use super::event_source::{EventSource, SourceState};
use crate::gpu::{Bell, Doorbell};
use crate::sync::Listener;

/// One operator's end.
struct Rings(Arc<Bell>, Listener);

impl Doorbell {
    pub(crate) fn source(&self, is_own: bool) -> Arc<dyn EventSource> {
        if is_own {
            self.handle.resign();
        }
        Arc::new(Rings(Arc::clone(&self.bell), self.handle.listen()))
    }
}

impl EventSource for Rings {
    fn state(&self) -> SourceState {
        // A device needs no handle to ring it.
        let is_deserted = self.1.is_alone() && !self.0.has_device();
        match self.0.is_ringing() {
            true => SourceState::Open(None),
            false if is_deserted => SourceState::Ended,
            false => SourceState::ShutAndSilent,
        }
    }

    fn pass(&self) -> bool {
        self.0.answer()
    }

    fn discard(&self) -> u64 {
        if self.1.leave() { self.0.answer_all().into() } else { 0 }
    }
}
