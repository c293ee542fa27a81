//! Keeps a buffer that is written within one partition.

use std::sync::{Arc, MutexGuard};

use super::storage::{BufferState, Role, Storage};
use crate::base::{Code, Error, lock};
use crate::order::Access;
use crate::sync::{Alert, DropNotifier};

/// One stream's right to use a buffer or a doorbell. Many may read a buffer, or one may write it.
///
/// It must outlive that stream's work on the buffer.
pub(crate) struct Claim {
    storage: Arc<Storage>,
    access: Access,
    /// Another reader that looks while this claim is being dropped has to look again.
    _notifier: Option<DropNotifier>,
}

impl Claim {
    pub(crate) fn read(storage: &Arc<Storage>, alert: &Arc<Alert>) -> Result<Self, Error> {
        let mut state = state_of(storage);
        if state.written {
            return Err(conflict());
        }
        state.claims += 1;
        state.notifier.iter().for_each(|notifier| notifier.subscribe(alert));
        Ok(Self {
            storage: Arc::clone(storage),
            access: Access::Read,
            _notifier: state.notifier.clone(),
        })
    }

    pub(crate) fn widen_to(&mut self, access: Access) -> Result<(), Error> {
        if access > self.access && matches!(self.storage.role, Role::Buffer(_)) {
            let mut state = state_of(&self.storage);
            if state.claims > 1 {
                return Err(conflict());
            }
            (state.written, self.access) = (true, access);
        }
        Ok(())
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, BufferState> {
        state_of(&self.storage)
    }

    /// Whether nothing but claims names the buffer any more.
    pub(crate) fn is_orphaned(&self) -> bool {
        let state = self.state();
        Arc::strong_count(&self.storage) == state.claims
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut state = self.state();
        state.claims -= 1;
        state.written &= state.claims > 0;
    }
}

fn state_of(storage: &Storage) -> MutexGuard<'_, BufferState> {
    match &storage.role {
        Role::Buffer(state) | Role::Doorbell(state) => lock(state),
        _ => unreachable!("only buffers and doorbells are claimed"),
    }
}

fn conflict() -> Error {
    let message = "a `Buffer` that is written is also used by another partition or running session; \
        give each its own, or pass the data along an edge";
    Error::new(Code::BufferShared, message)
}
