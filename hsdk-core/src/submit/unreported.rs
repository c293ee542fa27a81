//! A second graph for a region with a small result, which the host watches in place of a report.

use std::rc::Rc;

use super::submitter::Submitter;
use crate::backend::{Ending, Executable};
use crate::command::{Command, Fault, Operation, Recording, Step};
use crate::order::{Access, ResultWords, StreamId, Timeline};
use crate::tensor::{MemoryKind, Operand, Role};

pub(super) struct Unreported {
    executable: Box<dyn Executable>,
    result: Operand,
}

impl Unreported {
    /// `None` unless the recording is one `map` that writes only a small pinned egress, in whole words.
    pub(super) fn capture(
        submitter: &mut Submitter,
        stream: StreamId,
        recording: &Rc<Recording>,
    ) -> Result<Option<Self>, Fault> {
        let [Step::Run(Command { operation: Operation::Traced(call), .. })] = &recording.steps[..]
        else {
            return Ok(None);
        };
        let [result] = &call.outputs[..] else { return Ok(None) };
        let storage = &result.storage;
        let suits = matches!(&storage.role, Role::Slot(usage) if usage.is_pooled)
            && storage.memory == MemoryKind::Pinned
            && storage.element.size() >= size_of::<u32>()
            && (1..=ResultWords::MAX_BYTES).contains(&result.bytes())
            && call.program.is_elementwise()
            && call.points() == result.len()
            && !call.inputs.iter().any(|input| input.aliases(result));
        let Some(memory) = storage.allocation.get().filter(|_| suits) else {
            return Ok(None);
        };
        // SAFETY: it is pinned, and begins with the result, whose elements are whole words.
        let words = unsafe { ResultWords::new(memory.clone(), result.bytes()) };
        if submitter.timeline(stream).result.set(words).is_err() {
            return Ok(None);
        }
        let executable = submitter.executor(stream)?.capture(recording, Ending::Silent)?;
        Ok(Some(Self { executable, result: result.clone() }))
    }

    /// Marks the result for the next submission, and returns the graph that this must launch. `None` while
    /// the stream is busy, or any other may still read the result's place.
    ///
    /// # Safety
    /// The timeline must be that of its stream, and the caller must keep the egress from being lent or read.
    pub(super) unsafe fn begin(&self, timeline: &Timeline) -> Option<&dyn Executable> {
        let (Role::Slot(usage), latest) = (&self.result.storage.role, timeline.submitted()) else {
            return None;
        };
        let words = timeline
            .result
            .get()
            .filter(|_| timeline.has_completed(latest) && usage.is_free_for(Access::Write))?;
        // SAFETY: the caller keeps the host from it, and all work on it and on the stream is done. A `map`
        // writes each element once, and this one writes nothing else.
        unsafe { words.mark(latest + 1) };
        Some(&*self.executable)
    }
}
