//! Functions from calls to calls. None changes a bit of a result that it keeps.

mod divisions;
mod draft;
mod fuse;
mod substitute;
mod tilings;
mod varying;

pub use divisions::mark_zero_divisors;
pub use draft::Memory;
pub use fuse::{Fused, Fuser};
pub use substitute::Obstacle;
pub use varying::mark_varying;
