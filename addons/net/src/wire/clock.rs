//! Capture times as numbers that another process can read.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

/// A reading of `Instant`'s own clock, which all processes of a machine share, beside that of the system.
fn now(clock: ClockId) -> (Instant, i128) {
    let (instant, time) = (Instant::now(), clock_gettime(clock));
    (instant, i128::from(time.tv_sec) * 1_000_000_000 + i128::from(time.tv_nsec))
}

/// The wall clock is read anew each time, since it is set now and then.
fn anchor(is_local: bool) -> (Instant, i128) {
    static MONOTONIC: LazyLock<(Instant, i128)> = LazyLock::new(|| {
        // A thread may be preempted between two readings, so the closest pair of a few counts.
        let pairs = (0..8).map(|_| now(ClockId::Monotonic)).map(|it| (it.0.elapsed(), it));
        pairs.min().expect("there are eight").1
    });
    if is_local { *MONOTONIC } else { now(ClockId::Realtime) }
}

/// On the monotonic clock for this machine, and since 1970 for another.
pub(super) fn to_nanos(time: Instant, is_local: bool) -> i64 {
    let (instant, nanos) = anchor(is_local);
    let [after, before] = [time - instant, instant - time].map(|it| it.as_nanos().cast_signed());
    i64::try_from(nanos + after - before).unwrap_or(if after > 0 { i64::MAX } else { i64::MIN })
}

pub(super) fn from_nanos(time: i64, is_local: bool) -> Instant {
    let (instant, nanos) = anchor(is_local);
    let offset = i128::from(time) - nanos;
    let span = Duration::from_nanos_u128(offset.unsigned_abs());
    // Linux's clock has 64 bits of seconds, with a sign.
    if offset < 0 { instant.checked_sub(span) } else { instant.checked_add(span) }
        .unwrap_or(instant)
}
