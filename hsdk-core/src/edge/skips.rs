//! Tells the joins behind a region which frames its `only_if` has skipped, so that they do not wait for those.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Mutex;

use super::metadata::Carried;
use super::source::Source;
use crate::base::lock;
use crate::sync::{Reason, Waker};

/// A join that lags by more learns of the older skips from the next frame that was not skipped.
const RUNS: usize = 64;

pub(crate) struct Skips {
    state: Mutex<State>,
    joins: Vec<Waker>,
}

struct State {
    /// The frame ids of launches that were skipped one after another, oldest first.
    runs: VecDeque<(Source, RangeInclusive<u64>)>,
    was_latest_skipped: bool,
}

impl Skips {
    pub(crate) fn new(joins: Vec<Waker>) -> Self {
        let state = State { runs: VecDeque::with_capacity(RUNS), was_latest_skipped: false };
        Self { state: state.into(), joins }
    }

    /// Notes how the next launch has ended.
    pub(crate) fn note(&self, &Carried { source, frame_id, .. }: &Carried, is_skipped: bool) {
        let State { runs, was_latest_skipped } = &mut *lock(&self.state);
        let continues = std::mem::replace(was_latest_skipped, is_skipped);
        if !is_skipped {
            return;
        }
        let run = runs.pop_back_if(|(of, _)| continues && *of == source);
        let first = run.map_or(frame_id, |(_, ids)| *ids.start());
        if runs.len() == RUNS {
            runs.pop_front();
        }
        runs.push_back((source, first..=frame_id));
        self.joins.iter().for_each(|join| join.wake(Reason::Event));
    }

    pub(crate) fn has(&self, frame: &Carried) -> bool {
        let runs = &lock(&self.state).runs;
        runs.iter().any(|(source, ids)| *source == frame.source && ids.contains(&frame.frame_id))
    }
}
