//! What a task can be waiting for.

use crate::edge::Backpressure;

/// Why a task does not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Waiting {
    /// Nothing tells when its trigger fires, so it has to be asked again.
    Poll,
    Sample,
    /// Room in a consumer's queue.
    Room,
    /// That someone drops a sample, who may be outside the graph.
    Slot,
    Tick,
    Descriptor,
    /// Anything else from outside the graph, a verdict of the GPU, or its own restart.
    Event,
    Finished,
}

impl Waiting {
    pub(super) const KINDS: usize = Self::Finished as usize + 1;

    /// Whether it has to be looked for, because nobody tells of it.
    pub(super) fn is_unannounced(self) -> bool {
        matches!(self, Self::Tick | Self::Descriptor)
    }

    pub(super) fn is_held_back(self) -> bool {
        matches!(self, Self::Room | Self::Slot)
    }
}

impl From<Backpressure> for Waiting {
    fn from(backpressure: Backpressure) -> Self {
        if backpressure == Backpressure::Exhausted { Self::Slot } else { Self::Room }
    }
}
