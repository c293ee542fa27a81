//! A buffer that `record` makes and then drops is new in each frame outside a region, and so must be in a replay.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use crate::base::lock;
use crate::command::operation::Operation;
use crate::command::recording::{Command, Recording, Step};
use crate::order::Access;
use crate::tensor::{BufferState, Operand, Role, Serial, Storage};

/// The buffers that `record` has made and its work writes, each with whether anything but the recording holds it. `began` comes
/// after all that was made before the recording.
fn written_buffers(recording: &Recording, began: Serial) -> HashMap<Serial, bool> {
    // How many of its holders are not among the operands so far, and whether it is written.
    let mut made = HashMap::new();
    for (Operand { storage, .. }, access) in
        recording.commands().flat_map(|it| it.operation.operands())
    {
        let is_buffer = matches!(storage.role, Role::Buffer(_));
        if is_buffer && storage.serial > began && storage.allocation.get().is_none() {
            let (others, is_written) =
                made.entry(storage.serial).or_insert((Arc::strong_count(storage), false));
            (*others, *is_written) = (*others - 1, *is_written || access == Access::Write);
        }
    }
    let written = made.into_iter().filter(|(_, (_, is_written))| *is_written);
    written.map(|(serial, (others, _))| (serial, others > 0)).collect()
}

/// Those that something else holds too are state, which `record` has made on its first call.
pub(crate) fn made_state(recording: &Recording, began: Serial) -> HashSet<Serial> {
    written_buffers(recording, began).into_iter().filter(|it| it.1).map(|it| it.0).collect()
}

/// Gives each of the others its first contents again, if the work changes them and may see them. The recording has no
/// branches yet.
pub(crate) fn renew_made_buffers(recording: Recording, began: Serial) -> Recording {
    let (mut is_held, mut steps) = (written_buffers(&recording, began), Vec::new());
    for step in recording.steps {
        let Command { operation, origin } = step.command().expect("there are no branches");
        for (target, access) in operation.operands() {
            if is_held.remove(&target.storage.serial) == Some(false)
                && (operation.is_opaque() || access == Access::Read)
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
