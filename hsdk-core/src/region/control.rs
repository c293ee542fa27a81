//! Adds the decisions of `until` and `only_if` to a region's recording.

use super::verdict::{Verdict, VerdictWord};
use crate::base::Result;
use crate::command::{Recording, passes};
use crate::gpu::{DeviceFlag, Gpu, HasOperand};
use crate::graph::RegionOptions;
use crate::tensor::{Buffer, ScratchPool};

/// A region has a `verdict` if it has either option.
pub(super) fn add_decisions(
    mut recording: Recording,
    options: &RegionOptions,
    verdict: Option<&VerdictWord>,
) -> Result<Recording> {
    let Some(verdict) = verdict else { return Ok(recording) };
    if let Some((flag, limit)) = options.until.as_ref().zip(options.limit) {
        recording = passes::looped(
            recording,
            until(flag, u32::try_from(limit).unwrap_or(u32::MAX), verdict)?,
        );
    }
    let Some(flag) = &options.only_if else { return Ok(recording) };
    // The chain may change the flag, so it is read first.
    let (mut before, if_raised) =
        (Vec::new(), if options.until.is_some() { Verdict::Pending } else { Verdict::Done });
    Gpu::recording(&mut before, &mut ScratchPool::default())
        .map(flag, verdict, |flag| flag.eq(0).select(Verdict::Skipped as u32, if_raised as u32))?;
    Ok(passes::only_if(recording, flag.operand().clone(), before))
}

/// Lowers the flag first, counts the trips, and tells why they have ended.
fn until(flag: &DeviceFlag, limit: u32, verdict: &VerdictWord) -> Result<passes::Loop> {
    let (mut before_first, mut after_each, mut after_last) = Default::default();
    let scratch = &mut ScratchPool::default();
    let (trips, again) = (flag.trips(), Buffer::<u32>::zeros(1));
    Gpu::recording(&mut before_first, scratch).map((), (flag, trips), |()| (0.into(), 0.into()))?;
    Gpu::recording(&mut after_each, scratch).map(
        (flag, trips),
        (trips, &again),
        |(flag, trips)| (trips + 1, (flag.eq(0) & (trips + 1).lt(limit)).cast()),
    )?;
    Gpu::recording(&mut after_last, scratch).map(flag, verdict, |flag| {
        flag.eq(0).select(Verdict::AtLimit as u32, Verdict::Done as u32)
    })?;
    Ok(passes::Loop { before_first, after_each, after_last, word: again.operand })
}
