//! Who has numbered a frame, which tells a join whether two frame ids can be compared.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// An operator, and in the low byte how often its frame ids have begun again. In between they never go down.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Source(pub(super) u32);

impl Source {
    /// That of metadata which no sample has had.
    pub(super) const NONE: Self = Self(0);

    /// For an operator. It comes again only after 16 million others. Each process begins at random, since samples cross.
    pub(super) fn new() -> Self {
        #[expect(clippy::cast_possible_truncation, reason = "any bits will do")]
        static MADE: LazyLock<AtomicU32> =
            LazyLock::new(|| (RandomState::new().hash_one(()) as u32 >> 8).into());
        Self((MADE.fetch_add(1, Relaxed) % (u32::MAX >> 8) + 1) << 8)
    }

    pub(super) fn at_run(self, run: u8) -> Self {
        Self(self.0 & !0xFF | u32::from(run))
    }

    pub(super) fn at_run_of(self, other: Self) -> Self {
        self.at_run(other.run())
    }

    fn run(self) -> u8 {
        self.0.to_le_bytes()[0]
    }

    /// Whether its frame comes before the other's. False if they have been numbered apart.
    pub(crate) fn is_behind(self, frame_id: u64, (other, other_id): (Self, u64)) -> bool {
        let runs = other.run().wrapping_sub(self.run()).cast_signed();
        self.at_run(0) == other.at_run(0) && (runs, other_id) > (0, frame_id)
    }
}
