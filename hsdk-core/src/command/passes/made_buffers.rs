//! A buffer that `record` makes and then drops is new in each frame outside a region, and so must be in a replay.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::base::lock;
use crate::command::operation::Operation;
use crate::command::recording::{Command, Recording, Step};
use crate::order::Access;
use crate::tensor::{BufferState, Operand, Role, Serial, Storage};

/// Gives each such buffer its first contents again, if the work changes them and may see them. The recording has no
/// branches yet, and `began` comes after all that was made before it.
pub(crate) fn renew_made_buffers(recording: Recording, began: Serial) -> Recording {
    // How often each is named, and whether it is written.
    let mut made = HashMap::<_, (usize, bool)>::new();
    for (operand, access) in recording.commands().flat_map(|it| it.operation.operands()) {
        if operand.storage.serial > began && operand.storage.allocation.get().is_none() {
            let (uses, is_written) = made.entry(operand.id()).or_default();
            (*uses, *is_written) = (*uses + 1, *is_written || access == Access::Write);
        }
    }
    let mut steps = Vec::new();
    for step in recording.steps {
        let Command { operation, origin } = step.command().expect("there are no branches");
        // A kernel may read through a pointer that it may write through.
        let is_opaque = matches!(operation, Operation::Launch { .. } | Operation::Raw { .. });
        for (target, access) in operation.operands() {
            // One that something else holds too is state, which `record` has made on its first call.
            let is_changed =
                made.remove(&target.id()) == Some((Arc::strong_count(&target.storage), true));
            if is_changed
                && (is_opaque || access == Access::Read)
                && let Some(source) = first_contents(target)
            {
                let operation = Operation::Copy { source, target: target.clone(), transfer: None };
                steps.push(Step::Run(Command { operation, origin: origin.clone() }));
            }
        }
        steps.push(step);
    }
    steps.into_iter().collect()
}

fn first_contents(operand: &Operand) -> Option<Operand> {
    let Storage { element, capacity, memory, role: Role::Buffer(state), .. } = &*operand.storage
    else {
        return None;
    };
    let role = Role::Buffer(Mutex::new(BufferState::starting_with(lock(state).initial.clone())));
    (*capacity > 0)
        .then(|| Operand::prefix(Storage::new(*element, *capacity, *memory, role), *capacity))
}
