//! What a sample says about itself.

use std::fmt;
use std::mem::MaybeUninit;
use std::time::Instant;

use super::source::Source;

/// The facts that travel with a sample.
///
/// A source numbers its frames, and stamps each with the activation's time. An input-driven operator passes on the
/// frame id and the capture time of the sample that fired it. [`emit_with`](crate::Output::emit_with) overrides
/// both. Through a capture-eligible operator, and through a region, all fields follow the first input's sample.
#[derive(Clone, Copy)]
pub struct Metadata {
    /// How many samples the output that stamped it had emitted before.
    pub sequence: u64,
    /// Which frame it belongs to. By default, the sequence number that its source gave it.
    pub frame_id: u64,
    /// When its data was captured. `on_aligned` and `latest_within` go by this.
    pub capture_time: Instant,
    /// Yours to use, apart from [`DEGRADED`](Self::DEGRADED) and [`AT_LIMIT`](Self::AT_LIMIT).
    pub flags: u32,
    /// The source of the sample that it was taken from, and the frame id that it had then.
    pub(super) origin: (Source, u64),
}

impl Metadata {
    /// The flag of a sample whose producer started late, under `on_violation = degrade`.
    pub const DEGRADED: u32 = 1 << 31;

    /// The flag of a result whose region reached its `limit` before the flag of its `until` was raised.
    pub const AT_LIMIT: u32 = 1 << 30;

    /// That of a frame of your own, with the frame id as its sequence number, and no flags.
    pub fn new(frame_id: u64, capture_time: Instant) -> Self {
        Self { sequence: frame_id, frame_id, capture_time, flags: 0, origin: (Source::NONE, 0) }
    }

    /// Stands for whoever has numbered its frame. An endpoint takes it to another process, so that a join there can pair by frame id.
    pub fn numbering(&self) -> u32 {
        if self.origin.1 == self.frame_id { self.origin.0 } else { Source::NONE }.0
    }

    /// With what [`numbering`](Self::numbering) has given.
    #[must_use]
    pub fn with_numbering(self, numbering: u32) -> Self {
        Self { origin: (Source(numbering), self.frame_id), ..self }
    }
}

impl PartialEq for Metadata {
    fn eq(&self, other: &Self) -> bool {
        let fields = |it: &Self| (it.sequence, it.frame_id, it.capture_time, it.flags);
        fields(self) == fields(other)
    }
}

impl Eq for Metadata {}

impl fmt::Debug for Metadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metadata")
            .field("sequence", &self.sequence)
            .field("frame_id", &self.frame_id)
            .field("capture_time", &self.capture_time)
            .field("flags", &self.flags)
            .finish_non_exhaustive()
    }
}

/// [`Metadata`] as it travels.
#[derive(Clone, Copy)]
pub struct Carried {
    pub(super) sequence: u64,
    pub(crate) frame_id: u64,
    /// Always initialised. The wrapper keeps an `Option` from putting its tag inside the time.
    capture_time: MaybeUninit<Instant>,
    pub(crate) flags: u32,
    pub(crate) source: Source,
}

impl Carried {
    #[inline(always)]
    pub(super) fn new(metadata: Metadata, source: Source) -> Self {
        let Metadata { sequence, frame_id, capture_time, flags, .. } = metadata;
        Self { sequence, frame_id, capture_time: MaybeUninit::new(capture_time), flags, source }
    }

    /// The same, moved in the pieces in which it was written.
    #[inline(always)]
    pub(super) fn by_fields(self) -> Self {
        Self::new(self.get(), self.source)
    }

    #[inline(always)]
    pub(crate) fn capture_time(&self) -> Instant {
        // SAFETY: `new` has initialised it.
        unsafe { self.capture_time.assume_init() }
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Metadata {
        let Self { sequence, frame_id, flags, source, .. } = *self;
        Metadata {
            sequence,
            frame_id,
            capture_time: self.capture_time(),
            flags,
            origin: (source, frame_id),
        }
    }
}

/// The fields that `record` has set on a write view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Overrides {
    pub(crate) sequence: Option<u64>,
    pub(crate) frame_id: Option<u64>,
    pub(crate) capture_time: Option<Instant>,
    pub(crate) flags: Option<u32>,
}

impl Overrides {
    /// These, and where they are silent those of an earlier member.
    pub(crate) fn or(self, earlier: Self) -> Self {
        Self {
            sequence: self.sequence.or(earlier.sequence),
            frame_id: self.frame_id.or(earlier.frame_id),
            capture_time: self.capture_time.or(earlier.capture_time),
            flags: self.flags.or(earlier.flags),
        }
    }

    pub(crate) fn apply(self, to: Metadata) -> Metadata {
        Metadata {
            sequence: self.sequence.unwrap_or(to.sequence),
            frame_id: self.frame_id.unwrap_or(to.frame_id),
            capture_time: self.capture_time.unwrap_or(to.capture_time),
            flags: self.flags.unwrap_or(to.flags),
            origin: to.origin,
        }
    }
}
