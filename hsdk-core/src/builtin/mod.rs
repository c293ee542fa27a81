//! The operators that come with the library.

mod copies;
mod inlet;
mod outlet;

pub use copies::{Download, Duplicate, Reshape, Upload};
pub use inlet::{Inlet, SendError, Sender, TensorInlet};
pub use outlet::{Outlet, Receiver};
