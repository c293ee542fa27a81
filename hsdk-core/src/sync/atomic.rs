//! The atomics of the protocols that loom checks, which puts its own in their place.

pub(super) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering};
