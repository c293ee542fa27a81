//! Lets the host see which waits for a semaphore are over.

use crate::command::operation::Operation;
use crate::command::recording::{Command, Recording, Step};
use crate::tensor::Operand;

/// Rings the counter after each.
pub(crate) fn count_waits(recording: Recording, counter: &Operand) -> Recording {
    let steps = recording.steps.into_iter().flat_map(|step| {
        let wait = step
            .command()
            .filter(|it| matches!(&it.operation, Operation::Semaphore(it) if it.is_wait()));
        let ring = wait.map(|it| Command {
            operation: Operation::Ring { counter: counter.clone() },
            origin: it.origin.clone(),
        });
        std::iter::once(step).chain(ring.map(Step::Run))
    });
    steps.collect()
}
