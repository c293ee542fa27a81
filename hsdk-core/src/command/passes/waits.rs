//! Lets the host see which waits for a semaphore have begun, and which are over.

use crate::command::operation::Operation;
use crate::command::recording::{Command, Recording, Step};
use crate::tensor::Operand;

/// Rings the counter before and after each.
pub(crate) fn count_waits(recording: Recording, counter: &Operand) -> Recording {
    let steps = recording.steps.into_iter().flat_map(|step| {
        let wait = step
            .command()
            .filter(|it| matches!(&it.operation, Operation::Semaphore(it) if it.is_wait()));
        let [before, after] = [wait; 2].map(|wait| {
            let operation = Operation::Ring { counter: counter.clone() };
            wait.map(|it| Step::Run(Command { operation, origin: it.origin.clone() }))
        });
        [before, Some(step), after].into_iter().flatten()
    });
    steps.collect()
}
