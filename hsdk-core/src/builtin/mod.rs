//! The operators that come with the library.

mod copies;
mod dyn_inlet;
mod inlet;
mod intake;
mod lender;
mod outlet;

pub use copies::{Download, Duplicate, Pitched, Reshape, Upload};
pub use inlet::{Inlet, SendError, Sender, TensorInlet};
pub use lender::{Lender, LendingInlet, LentSlot};
pub use outlet::{Outlet, Receiver};
