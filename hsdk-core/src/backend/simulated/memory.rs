//! Lets pending work notice that its memory has been freed, without touching freed memory.

use std::any::Any;
use std::sync::Arc;

use super::simulator::Resource;
use super::timetable::Needed;
use crate::backend::host_memory;
use crate::base::{Allocation, DeviceId, Error};
use crate::tensor::{Operand, Role, Storage};

struct Memory {
    /// Pending work shares this, so it outlives the library's free.
    backing: Arc<Allocation>,
    alive: Arc<()>,
    _counted: Resource,
}

pub(super) fn allocate(
    counted: Resource,
    device: DeviceId,
    bytes: usize,
) -> Result<Allocation, Error> {
    let backing = Arc::new(host_memory::allocate(device, bytes)?);
    let address = backing.address;
    let owner = Arc::new(Memory { backing, alive: Arc::default(), _counted: counted });
    Ok(Allocation { address, device, owner })
}

/// The same memory as a real device would know it: by its address, which keeps nothing alive.
pub(super) fn by_address(operand: &Operand, needs: &mut Vec<Needed>) -> Operand {
    let storage = &operand.storage;
    let Some(&Allocation { address, device, ref owner }) = storage.allocation.get() else {
        unreachable!("storage is allocated before it is used")
    };
    let owner: Arc<dyn Any + Send + Sync> = match owner.downcast_ref() {
        Some(Memory { backing, alive, .. }) => {
            needs.push(Arc::downgrade(alive));
            Arc::new(Arc::clone(backing))
        }
        // Only the owner of a foreign tensor can tell whether it comes back too early.
        None if storage.releaser.get().is_some() => Arc::new(()),
        // A buffer may bring its memory from the host back end.
        None => return operand.clone(),
    };
    let alias = Storage::new(storage.element, storage.capacity, storage.memory, Role::Untracked);
    alias.allocation.get_or_init(|| Allocation { address, device, owner });
    Operand::prefix(alias, operand.len())
}
