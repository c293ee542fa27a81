//! Orders and enqueues one submission.

use super::state::{Attached, Submitter, no_gpu, usage_of};
use crate::backend::Executor;
use crate::base::{Error, Result};
use crate::command::Operation;
use crate::order::{Access, Stream, StreamId, Timeline};
use crate::tensor::Operand;

/// Counts a submission even if enqueuing it panics, since slots bear its ticket already.
struct Counted<'a>(&'a Timeline);

impl Drop for Counted<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.advance();
    }
}

impl Submitter {
    /// Orders one submission on admitted operands, lets `enqueue` make it, and counts it.
    pub(crate) fn submit<'a, E: From<Error>>(
        &mut self,
        stream: StreamId,
        operands: impl Iterator<Item = (&'a Operand, Access)>,
        enqueue: impl FnOnce(&mut dyn Executor, &dyn Stream) -> Result<(), E>,
    ) -> Result<(), E> {
        let place = self.place(stream);
        let Attached { params, shared_buffers, streams, .. } =
            self.gpu.as_mut().ok_or_else(no_gpu)?;
        let (state, timeline) = (&mut streams[place], &self.timelines[stream]);
        self.news = Some(stream);
        let _counted = Counted(timeline);
        for (operand, access) in operands {
            if let Some(usage) = usage_of(operand, shared_buffers) {
                state.order(usage, access)?;
                usage.stamp(stream, access);
            }
        }
        params.refresh(place, timeline, &mut *state.executor)?;
        let enqueue = || enqueue(&mut *state.executor, &*timeline.stream);
        match state.timer.as_mut().zip(self.timed_task) {
            None => enqueue(),
            Some((timer, task)) => timer.around(task, enqueue),
        }
    }

    /// Copies a slot to memory that belongs to one stream.
    ///
    /// # Safety
    /// Both must have been admitted, and have one length. The source must be held, and no other stream may use the target.
    pub(crate) unsafe fn copy_on(
        &mut self,
        stream: StreamId,
        source: &Operand,
        target: Operand,
    ) -> Result<()> {
        let copy = Operation::Copy { source: source.clone(), target, transfer: None };
        // SAFETY: a copy needs no preparing, `submit` orders the source, and the caller vouches for the rest.
        self.submit(stream, [(source, Access::Read)].into_iter(), |executor, _| unsafe {
            executor.submit(&copy)
        })
    }

    /// Admits, prepares and submits one operation on the main stream.
    pub(crate) fn run(&mut self, operation: &Operation<'_>) -> Result<()> {
        if operation.operands().any(|(operand, _)| operand.is_param()) {
            self.copy_params(self.main, operation.operands())?;
            return self.run(&operation.rebound(|operand| self.local(self.main, operand)));
        }
        operation
            .operands()
            .try_for_each(|(operand, access)| self.admit(&operand.storage, access))?;
        self.prepare(operation)?;
        operation.note_uses()?;
        // SAFETY: the operands were admitted, and `submit` orders the work.
        self.submit(self.main, operation.operands(), |executor, _| unsafe {
            executor.submit(operation)
        })
    }
}
