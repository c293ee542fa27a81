//! Gives foreign memory back to its owner once the GPU has finished with it, and has nobody wait for that.

use std::sync::{Arc, Mutex};

use crate::base::{Allocation, Error, Failure, lock, warn};
use crate::order::{Access, Timelines, Usage, Watcher};

/// What the tensors of one output share.
pub(crate) struct Releaser(Mutex<Option<Watcher<Allocation>>>);

impl Releaser {
    pub(crate) fn start(timelines: &Timelines) -> Result<Arc<Self>, Error> {
        // After a fault no work runs any more.
        let release = |memory: Allocation, _| {
            if let Err(failure) = Failure::catch_drop(|| drop(memory)) {
                warn(format_args!("the owner of foreign memory {failure}, as it was dropped"));
            }
        };
        Ok(Arc::new(Self(Some(Watcher::start(Arc::clone(timelines), release)?).into())))
    }

    /// Keeps the memory until the work on it is done. False if the caller has to wait for that itself.
    pub(super) fn take_over(&self, usage: &Usage, memory: &Allocation) -> bool {
        let Some(watcher) = &*lock(&self.0) else { return false };
        let handed_over = usage.try_each_conflict(Access::Write, |stream, ticket| {
            if !usage.timelines[stream].has_completed(ticket) {
                usage.timelines[stream].mark()?;
                watcher.watch(stream, ticket, memory.clone());
            }
            Ok::<_, Error>(())
        });
        handed_over.is_ok()
    }

    /// Waits until all that it has taken over is back with its owners.
    pub(crate) fn finish(&self) {
        let watcher = lock(&self.0).take();
        drop(watcher);
    }
}
