//! Removes the stores of tensors that nothing reads, which then never get any memory.

use std::collections::HashSet;

use hsdk_kernel::passes::retain_outputs;

use crate::command::operation::Operation;
use crate::command::recording::{Command, Recording, Step};
use crate::order::Access;
use crate::tensor::Operand;

/// `is_private` tells the tensors that nothing but this recording can read.
pub(crate) fn drop_unread_outputs(
    mut recording: Recording,
    is_private: impl Fn(&Operand) -> bool,
) -> Recording {
    let read = recording.commands().flat_map(|Command { operation, .. }| {
        // A kernel may read through a pointer that it may write through.
        let is_opaque = matches!(operation, Operation::Launch { .. } | Operation::Raw { .. });
        operation.operands().filter(move |&(_, access)| is_opaque || access == Access::Read)
    });
    let read = read.map(|(operand, _)| operand).chain(recording.words());
    let read: HashSet<_> = read.map(Operand::id).collect();
    retain(&mut recording, &|output| !is_private(output) || read.contains(&output.id()));
    recording
}

fn retain(recording: &mut Recording, is_needed: &impl Fn(&Operand) -> bool) {
    for step in &mut recording.steps {
        if let Step::Run(Command { operation: Operation::Map(map), .. }) = step {
            retain_outputs(map, is_needed);
        } else if let Some(body) = step.body_mut() {
            retain(body, is_needed);
        }
    }
}
