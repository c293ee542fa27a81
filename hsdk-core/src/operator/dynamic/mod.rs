//! Operators whose ports are known only at run time.

mod boxed;
mod interface;
mod tensors;
mod traits;

pub use boxed::BoxedOperator;
pub use interface::{Carries, DynInput, DynOutput, DynTrigger, Interface, ValueType};
pub(crate) use tensors::Checked;
pub use tensors::{DynForeign, TensorPlace};
pub use traits::{DynCapture, DynCompute, DynPorts, DynViews};
