//! Decides which samples of several inputs go together: by their frame, or by their capture time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::edge::{Carried, Inbox, Select, Skips};

/// That of its oldest sample, unless the input takes no part in pairing.
fn paired_frame(input: &mut Inbox) -> Option<Carried> {
    let is_paired = !input.optional && input.select == Select::Oldest;
    Some(is_paired.then(|| input.peek())??.metadata)
}

/// Drops each oldest sample whose frame has been skipped. Returns whether any was.
#[inline(never)]
pub(super) fn discard_skipped(inputs: &mut [Inbox], skips: &[Arc<Skips>]) -> bool {
    inputs.iter_mut().fold(false, |discarded, input| {
        let is_skipped =
            skips.iter().any(|skips| paired_frame(input).is_some_and(|it| skips.has(&it)));
        (is_skipped && input.discard()) | discarded
    })
}

/// Drops each oldest sample whose frame another branch of the same source has lost. Returns whether any was.
#[inline(never)]
pub(super) fn discard_unpaired(inputs: &mut [Inbox]) -> bool {
    let frame = |input: &mut Inbox| paired_frame(input).map(|it| (it.source, it.frame_id));
    (0..inputs.len()).fold(false, |discarded, index| {
        let is_behind = frame(&mut inputs[index]).is_some_and(|(source, frame_id)| {
            inputs.iter_mut().filter_map(frame).any(|other| source.is_behind(frame_id, other))
        });
        (is_behind && inputs[index].discard()) | discarded
    })
}

/// Keeps back an optional input's sample that belongs to a later alignment, or that is a
/// straggler and has arrived since the trigger fired.
pub(super) fn withhold_unaligned(inputs: &mut [Inbox], window: Duration) {
    let newest = newest_required(inputs);
    let times = inputs.iter_mut().filter_map(capture_time);
    let Some(oldest) = times.filter(|&time| !straggles(time, newest, window)).min() else {
        return;
    };
    for input in inputs.iter_mut().filter(|input| input.optional) {
        if capture_time(input).is_some_and(|time| time < oldest || time - oldest > window) {
            input.withhold();
        }
    }
}

fn capture_time(input: &mut Inbox) -> Option<Instant> {
    input.peek().map(|sample| sample.metadata.capture_time())
}

fn newest_required(inputs: &mut [Inbox]) -> Option<Instant> {
    inputs.iter_mut().filter(|input| !input.optional).filter_map(capture_time).max()
}

fn straggles(time: Instant, newest: Option<Instant>, window: Duration) -> bool {
    newest.is_some_and(|newest| newest.saturating_duration_since(time) > window)
}

/// Drops each oldest sample that is too old for the required inputs' newest. Returns whether any was.
#[inline(never)]
pub(super) fn discard_stragglers(inputs: &mut [Inbox], window: Duration) -> bool {
    let newest = newest_required(inputs);
    inputs.iter_mut().fold(false, |discarded, input| {
        let is_stale = capture_time(input).is_some_and(|time| straggles(time, newest, window));
        (is_stale && input.discard()) | discarded
    })
}
