//! Device memory that holds a value only from one piece of GPU work to a later one.

use std::rc::Rc;
use std::sync::Arc;

use hsdk_kernel::ElementType;

use super::memory::MemoryKind;
use super::operand::Operand;
use super::storage::{Role, Storage};

/// Keeps scratch memory from being given out again.
pub(crate) type ScratchHold = Rc<()>;

/// The scratch memory of one stream or one recording, whose order is enough to let the next user have it.
#[derive(Default)]
pub(crate) struct ScratchPool {
    storages: Vec<(Arc<Storage>, ScratchHold)>,
    /// For a recording, all that the current iteration has taken.
    held: Option<Vec<ScratchHold>>,
}

impl ScratchPool {
    /// It gives nothing out twice within an iteration, and only whole storages, since either would hinder fusion.
    pub(crate) fn for_recording() -> Self {
        Self { storages: Vec::new(), held: Some(Vec::new()) }
    }

    pub(crate) fn begin_iteration(&mut self) {
        self.held.iter_mut().for_each(Vec::clear);
    }

    pub(crate) fn take(&mut self, element: ElementType, len: usize) -> (Operand, ScratchHold) {
        let free = self
            .storages
            .iter()
            .filter(|(it, hold)| it.element == element && Rc::strong_count(hold) == 1);
        let fitting = free
            .clone()
            .filter(|(it, _)| it.capacity == len || it.capacity > len && self.held.is_none());
        let (storage, hold) =
            fitting.min_by_key(|(it, _)| it.capacity).cloned().unwrap_or_else(|| {
                // Nothing is given back, so sizes that keep growing must do so in large steps.
                let outgrown =
                    free.map(|(it, _)| it.capacity).max().filter(|_| self.held.is_none());
                let capacity = len.max(outgrown.unwrap_or(0).saturating_mul(2));
                (scratch_storage(element, capacity), ScratchHold::default())
            });
        if Rc::strong_count(&hold) == 1 {
            self.storages.push((Arc::clone(&storage), Rc::clone(&hold)));
        }
        self.held.iter_mut().for_each(|held| held.push(Rc::clone(&hold)));
        (Operand::prefix(storage, len), hold)
    }
}

/// Scratch memory that belongs to no pool. It starts as zeros.
pub(crate) fn new_scratch(element: ElementType, len: usize) -> Operand {
    Operand::prefix(scratch_storage(element, len), len)
}

fn scratch_storage(element: ElementType, capacity: usize) -> Arc<Storage> {
    Storage::new(element, capacity, MemoryKind::Device, Role::Scratch)
}
