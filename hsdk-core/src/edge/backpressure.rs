//! Why an output has no room.

use std::fmt;

use crate::base::Failure;

/// Why an output with `backpressure = retry` cannot go on just now.
///
/// Handle it, or return it from `compute`. The activation then does not count, and is tried again
/// with the same samples once there is room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backpressure {
    /// Every slot is held.
    Exhausted,
    /// A consumer's queue is full.
    QueueFull,
}

impl fmt::Display for Backpressure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Exhausted => "the output has no free slot",
            Self::QueueFull => "a queue of the output is full",
        })
    }
}

impl std::error::Error for Backpressure {}

impl Failure {
    /// Whether this is a [`Backpressure`], which trying again later can overcome.
    pub fn is_retryable(&self) -> bool {
        self.downcast_ref::<Backpressure>().is_some()
    }
}
