//! A point in time as one word, which fits an atomic.

use std::num::NonZeroU64;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// What stands for the epoch itself.
const MIDDLE: u64 = 1 << 63;

/// An [`Instant`], exact to the nanosecond within 292 years of the epoch on either side.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment(NonZeroU64);

impl Moment {
    /// Zero stands for none.
    #[inline]
    pub(super) fn from_bits(bits: u64) -> Option<Self> {
        NonZeroU64::new(bits).map(Self)
    }

    #[inline]
    pub(super) fn bits(self) -> u64 {
        self.0.get()
    }
}

impl From<Instant> for Moment {
    #[inline]
    fn from(instant: Instant) -> Self {
        let nanoseconds = |span: Duration| u64::try_from(span.as_nanos()).unwrap_or(u64::MAX);
        let bits = match instant.checked_duration_since(*EPOCH) {
            Some(after) => MIDDLE.saturating_add(nanoseconds(after)),
            None => MIDDLE.saturating_sub(nanoseconds(*EPOCH - instant)),
        };
        Self::from_bits(bits).unwrap_or(Self(NonZeroU64::MIN))
    }
}

impl From<Moment> for Instant {
    #[inline]
    fn from(moment: Moment) -> Self {
        let span = Duration::from_nanos(moment.bits().abs_diff(MIDDLE));
        // Linux's clock is signed, so it reaches back far enough.
        if moment.bits() < MIDDLE {
            EPOCH.checked_sub(span).unwrap_or(*EPOCH)
        } else {
            *EPOCH + span
        }
    }
}
