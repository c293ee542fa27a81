//! Finds waits that will never end, and tells of those that are only long.

mod liveness;
mod threads;
mod verdict;
pub(super) mod watch;
