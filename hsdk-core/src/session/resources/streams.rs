//! Creates the streams that a plan calls for.

use std::sync::Arc;

use index_vec::IndexVec;

use super::contexts::Contexts;
use crate::backend::idle_stream;
use crate::base::{Code, Error};
use crate::graph::PartitionId;
use crate::order::{Completion, Timeline, Timelines};
use crate::plan::{Blueprint, StreamPlan};
use crate::submit::Attachment;

pub(crate) type Attachments = IndexVec<PartitionId, Option<Attachment>>;

pub(crate) fn create(
    plan: &Blueprint,
    contexts: &Contexts,
) -> Result<(Attachments, Timelines), Error> {
    let attach = |partition| {
        Some(Attachment { device: Arc::clone(contexts.of(partition)?), streams: Vec::new() })
    };
    let mut attachments: Attachments = plan.partitions.iter().map(attach).collect();
    let timelines = plan
        .streams
        .all
        .iter()
        .map(|it| add(it, &mut attachments).map_err(|error| blame(plan, it, error)));
    let timelines = timelines.collect::<Result<_, _>>()?;
    Ok((attachments, Arc::new(timelines)))
}

fn add(planned: &StreamPlan, attachments: &mut Attachments) -> Result<Timeline, Error> {
    let &StreamPlan { partition, owner, completion, wait, .. } = planned;
    let shared = owner.filter(|&owner| owner != partition).and_then(|it| attachments[it].as_ref());
    let shared = shared.map(|owner| Arc::clone(&owner.streams[0]));
    let Some(Attachment { device, streams }) = &mut attachments[partition] else {
        return Timeline::new(idle_stream(), wait, None, completion);
    };
    let stream = shared.map_or_else(|| device.new_stream(completion), Ok)?;
    let is_polled = completion != Completion::Events && !stream.is_immediate();
    let progress = is_polled.then(|| device.new_progress_words()).transpose()?;
    streams.push(Arc::clone(&stream));
    Timeline::new(stream, wait, progress, completion)
}

fn blame(plan: &Blueprint, stream: &StreamPlan, mut error: Error) -> Error {
    let partition = &plan.partitions[stream.partition];
    if let Some(region) = stream.region {
        error = error.within(plan.regions[region].title());
    }
    if partition.green.is_some() && error.code() == Code::GpuFailed {
        error = error.with_code(Code::GreenContextFailed);
    }
    error.within(format_args!("partition `{}`", partition.name))
}
