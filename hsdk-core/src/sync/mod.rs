//! The protocols between threads that are our own.
//!
//! `sleep_state` and `lease_count` import nothing but `atomic`, so that `tests/loom.rs` can check
//! these very files.

mod atomic_bits;
mod lease_count;
mod reminder;
mod signal;
mod sleep_state;

use std::sync::{Mutex, MutexGuard, PoisonError, atomic};

pub(crate) use atomic_bits::AtomicBits;
pub(crate) use lease_count::LeaseCount;
pub(crate) use reminder::{Parting, Reminder};
pub(crate) use signal::Signal;
pub(crate) use sleep_state::{Rest, Standstill};

/// Locks a mutex whose holders leave it consistent even if they panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
