//! The one way in which the library locks a mutex.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose holders leave it consistent even if they panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    #[cfg(feature = "_simulator")]
    TAKEN.set(TAKEN.get() + 1);
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(feature = "_simulator")]
thread_local!(static TAKEN: std::cell::Cell<u64> = const { std::cell::Cell::new(0) });

/// How many locks the library has taken on this thread.
#[cfg(feature = "_simulator")]
pub fn locks_taken() -> u64 {
    TAKEN.get()
}
