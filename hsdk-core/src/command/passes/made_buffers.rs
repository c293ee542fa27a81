//! A buffer that `record` makes and then drops is new in each frame outside a region, and so must be in a replay.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use crate::base::lock;
use crate::command::operation::Operation;
use crate::command::recording::{Command, Recording, Step};
use crate::order::Access;
use crate::tensor::{BufferState, Operand, Role, Serial, Storage};

/// A buffer that `record` has made.
struct Made<'a> {
    storage: &'a Arc<Storage>,
    /// How many of its holders are not among the operands.
    others: usize,
    is_written: bool,
}

/// `began` comes after all that was made before the operations.
fn made_buffers<'a>(
    operations: impl Iterator<Item = &'a Operation<'static>>,
    began: Serial,
) -> impl Iterator<Item = Made<'a>> {
    let mut made = HashMap::new();
    for (Operand { storage, .. }, access) in operations.flat_map(Operation::operands) {
        let is_buffer = matches!(storage.role, Role::Buffer(_));
        if is_buffer && storage.serial > began && storage.allocation.get().is_none() {
            let new = || Made { storage, others: Arc::strong_count(storage), is_written: false };
            let own = made.entry(storage.serial).or_insert_with(new);
            own.others -= 1;
            own.is_written |= access == Access::Write;
        }
    }
    made.into_values()
}

/// Those that something else holds too. Once they are written they are state, which `record` must make only on its first call.
pub(crate) fn kept_buffers<'a>(
    operations: impl Iterator<Item = &'a Operation<'static>>,
    began: Serial,
) -> HashMap<Serial, Arc<Storage>> {
    let kept = made_buffers(operations, began).filter(|it| it.others > 0);
    kept.map(|it| (it.storage.serial, Arc::clone(it.storage))).collect()
}

/// Gives each of the others its first contents again, if the work changes them and may see them. The recording has no
/// branches yet.
pub(crate) fn renew_made_buffers(recording: Recording, began: Serial) -> Recording {
    let made = made_buffers(recording.commands().map(|it| &it.operation), began);
    let changed = made.filter(|it| it.others == 0 && it.is_written).map(|it| it.storage.serial);
    let (mut unmet, mut steps) = (changed.collect::<HashSet<_>>(), Vec::new());
    for step in recording.steps {
        let Command { operation, origin } = step.command().expect("there are no branches");
        for (target, access) in operation.operands() {
            if unmet.remove(&target.storage.serial)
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
