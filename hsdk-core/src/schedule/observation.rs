//! Times an activation, for the report, the trace and NVTX.

use std::time::Instant;

use super::partition_state::PartitionState;
use crate::edge::Inbox;
use crate::operator::OperatorId;
use crate::plan::Options;
use crate::submit::{Row, Span};

pub(super) fn is_wanted(options: &Options) -> bool {
    options.timing || options.trace.is_some() || options.logs_emits || cfg!(feature = "nvtx")
}

pub(super) struct Observation {
    task: OperatorId,
    began: Instant,
    /// Of the oldest new sample at a sink.
    captured: Option<Instant>,
}

impl Observation {
    #[cold]
    pub(super) fn begin(
        state: &mut PartitionState,
        task: OperatorId,
        inputs: &mut [Inbox],
    ) -> Self {
        let is_sink = state.metrics.operators[task].latency.is_some();
        let new = inputs.iter_mut().filter(|input| is_sink && input.has_new());
        let captured = new.filter_map(|input| Some(input.peek()?.metadata.capture_time())).min();
        state.submitter.timed_task = Some(task.index());
        #[cfg(feature = "nvtx")]
        nvtx::range_push!("{}", crate::plan::name_of(&state.plan, task));
        Self { task, began: Instant::now(), captured }
    }

    #[cold]
    pub(super) fn end(self, state: &mut PartitionState) {
        let (Self { task, began, captured }, ended) = (self, Instant::now());
        #[cfg(feature = "nvtx")]
        nvtx::range_pop!();
        state.submitter.timed_task = None;

        let (metrics, duration) = (&state.metrics.operators[task], ended - began);
        metrics.time.iter().for_each(|times| times.add(duration));
        if let Some((latency, captured)) = metrics.latency.as_ref().zip(captured) {
            latency.add(state.clock().now() - captured);
        }
        if let Some(spans) = &state.spans {
            spans.add(Span {
                row: Row::Thread(state.submitter.main()),
                task: task.index(),
                began,
                duration,
            });
        }
    }
}
