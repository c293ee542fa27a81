//! Collects durations in fixed memory.

use std::sync::Mutex;
use std::time::Duration;

use hdrhistogram::Histogram;

use super::Percentiles;
use crate::base::lock;

/// Nanoseconds, to two digits. Anything above an hour counts as one.
pub(crate) struct Times(Mutex<Histogram<u64>>);

impl Times {
    pub(crate) fn new() -> Self {
        Self(Histogram::new_with_max(3_600_000_000_000, 2).expect("these bounds are valid").into())
    }

    pub(crate) fn add(&self, time: Duration) {
        lock(&self.0).saturating_record(time.as_nanos().try_into().unwrap_or(u64::MAX));
    }

    pub(crate) fn percentiles(&self) -> Option<Percentiles> {
        // A copy keeps the lock for less long than the searches would.
        let times = lock(&self.0).clone();
        let [median, p99, max] =
            [0.5, 0.99, 1.0].map(|share| Duration::from_nanos(times.value_at_quantile(share)));
        (!times.is_empty()).then_some(Percentiles { median, p99, max })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_a_hundredth() {
        let times = Times::new();
        assert_eq!(times.percentiles(), None);
        (1..=1000).for_each(|count| times.add(Duration::from_micros(count)));
        let Percentiles { median, p99, max } = times.percentiles().unwrap();
        for (found, exact) in [(median, 500), (p99, 990), (max, 1000)] {
            assert!((exact..=exact + exact / 100).contains(&found.as_micros()), "{found:?}");
        }
    }
}
