//! Tensors: their types, their memory, and the slots that ports lend.

mod buffer;
mod claim;
mod lease;
mod memory;
mod operand;
mod param;
mod param_mailbox;
mod param_value;
mod release;
mod scratch;
mod shape;
mod shared;
mod slot;
mod spec;
mod storage;
mod typed;
mod users;

pub use buffer::Buffer;
pub(crate) use claim::Claim;
pub(crate) use lease::Lease;
pub use memory::MemoryKind;
pub use memory::{
    Contiguous, Device, GpuVisible, HostVisible, Layout, Managed, Memory, Pageable, Pinned, Strided,
};
pub(crate) use operand::Operand;
pub use param::DeviceParam;
pub(crate) use param::{Batch, Sets};
pub(crate) use param_mailbox::{Bytes, MailboxReader};
pub(crate) use release::Releaser;
pub(crate) use scratch::{ScratchHold, ScratchPool, new_scratch};
pub use shape::{
    Dyn, Dyn1, Dyn2, Dyn3, Dyn4, Dyn5, Dyn6, DynRank, Extent, Extents, Fixed, Shape, Shape1,
    Shape2, Shape3, Shape4, Shape5, Shape6,
};
pub use shared::SharedMemory;
pub(crate) use slot::Pool;
pub(crate) use spec::{TensorSpec, TensorType};
pub(crate) use storage::{BufferState, Role, Serial, Storage, StorageId};
pub(crate) use typed::View;
pub use typed::{DynTensor, Tensor, TensorInfo};
pub(crate) use users::{UseLog, log_uses_to};
