//! [`Gpu`], through which operators enqueue work, and the types that describe that work.

mod arguments;
mod doorbell;
mod dynamic;
mod elements;
mod elementwise;
mod flag;
mod handle;
mod index;
mod kernel;
mod located;
mod operands;
mod reads;
mod reduce;
mod scan;
mod scratch;
mod shapes;
mod sides;
mod state;
mod traced;
mod transfer;

pub use arguments::{Arguments, Signature};
pub(crate) use doorbell::Bell;
pub use doorbell::Doorbell;
pub use dynamic::{DynArguments, DynElements, DynSignature, TypedElements};
pub use elements::{Bordered, Elements, View, WritableElements};
pub use flag::DeviceFlag;
pub use handle::Gpu;
pub use index::{Index, Ranges};
pub use kernel::Kernel;
pub(crate) use operands::HasOperand;
#[cfg(feature = "cudarc")]
pub(crate) use operands::for_each_tuple;
pub use operands::{Flat, Readable, Writable};
pub use scratch::Scratch;
pub use sides::{MapInputs, MapOutputs};
pub use state::DeviceState;
