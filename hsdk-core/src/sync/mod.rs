//! The protocols between threads that are our own.
//!
//! Those that take their atomics from `atomic` are checked by `tests/loom.rs`, which compiles these very
//! files.

mod alert;
mod atomic;
mod atomic_box;
mod handles;
mod index_stack;
mod lease_count;
pub(crate) mod ring;
mod signal;
mod sleep_state;
mod wake_list;
mod waker;

pub(crate) use alert::{Alert, DropNotifier};
pub(crate) use atomic_box::AtomicBox;
pub(crate) use handles::{Handle, Listener};
pub(crate) use index_stack::IndexStack;
pub(crate) use lease_count::LeaseCount;
pub(crate) use signal::Signal;
pub(crate) use wake_list::Reason;
pub(crate) use waker::Subscribers;
pub use waker::Waker;
