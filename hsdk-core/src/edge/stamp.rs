//! What an activation stamps on all that it emits.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Instant;

use super::metadata::{Carried, Metadata};
use super::moment::Moment;
use super::source::Source;
use crate::base::Clock;

/// The activation's time, frame and state, which an operator's ports share. Only one thread touches it.
///
/// Reading the clock costs as much as a hop, so it is read only once something asks.
#[derive(Default)]
#[repr(C)] // What each activation touches comes first, and so shares cache lines.
pub(crate) struct Stamp {
    /// A [`Moment`], or zero.
    time: AtomicU64,
    /// The same for when its work entered its latency budget.
    entered: AtomicU64,
    degraded: AtomicBool,
    /// The least rank among the inputs that have been received from since the latest emit.
    rank: AtomicU32,
    /// Tells the frames that this operator begins from those of any other.
    pub(super) source: Source,
    cause: Cause,
    pub(crate) clock: Clock,
}

/// The frame of the sample that has fired an activation, where several inputs or samples could have.
#[derive(Default)]
struct Cause {
    frame_id: AtomicU64,
    captured: AtomicU64,
    source: AtomicU32,
    /// How many samples have been received on the input that ranks first.
    count: AtomicU64,
}

impl Stamp {
    pub(crate) fn new(clock: Clock) -> Self {
        Self { source: Source::new(), clock, ..Self::default() }
    }

    /// For the next activation.
    #[inline]
    pub(crate) fn reset(&self) {
        self.time.store(0, Relaxed);
        self.degraded.store(false, Relaxed);
    }

    pub(crate) fn time(&self) -> Instant {
        if let Some(moment) = Moment::from_bits(self.time.load(Relaxed)) {
            return moment.into();
        }
        let now = self.clock.now();
        self.time.store(Moment::from(now).bits(), Relaxed);
        now
    }

    /// What is emitted from now on belongs to this sample's frame.
    pub(super) fn follow(&self, sample: &Carried) {
        self.cause.frame_id.store(sample.frame_id, Relaxed);
        self.cause.captured.store(Moment::from(sample.capture_time()).bits(), Relaxed);
        self.cause.source.store(sample.source.0, Relaxed);
    }

    /// Follows a sample that has just been received, unless one of a lesser rank has been since the latest emit.
    pub(super) fn follow_received(&self, rank: u32, sample: &Carried) {
        self.cause.count.store(self.causes() + u64::from(rank == 0), Relaxed);
        if rank <= self.rank.load(Relaxed) {
            self.rank.store(rank, Relaxed);
            self.follow(sample);
        }
    }

    /// The next sample that is received is followed, whatever its rank.
    #[inline]
    pub(super) fn forget_rank(&self) {
        self.rank.store(u32::MAX, Relaxed);
    }

    /// `None` before any sample has been followed.
    pub(super) fn cause(&self) -> Option<Carried> {
        let Cause { frame_id, captured, source, .. } = &self.cause;
        let metadata = Metadata::new(
            frame_id.load(Relaxed),
            Moment::from_bits(captured.load(Relaxed))?.into(),
        );
        Some(Carried::new(metadata, Source(source.load(Relaxed))))
    }

    pub(super) fn causes(&self) -> u64 {
        self.cause.count.load(Relaxed)
    }

    /// So many will be received again.
    pub(super) fn forget_causes(&self, count: usize) {
        self.cause.count.store(self.causes().saturating_sub(count as u64), Relaxed);
    }

    pub(crate) fn enter_budget(&self, when: Option<Moment>) {
        self.entered.store(when.map_or(0, Moment::bits), Relaxed);
    }

    #[inline]
    pub(crate) fn entered(&self) -> Option<Moment> {
        Moment::from_bits(self.entered.load(Relaxed))
    }

    pub(crate) fn degrade(&self) {
        self.degraded.store(true, Relaxed);
    }

    #[inline]
    pub(crate) fn is_degraded(&self) -> bool {
        self.degraded.load(Relaxed)
    }
}
