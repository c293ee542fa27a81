//! Opens pictures and videos, as people save them.

mod frame;
mod input;
mod jpeg;
mod picture;
mod transparency;

pub use frame::{Channel, Format, ReadFrames, Size};
pub use input::{Input, Kind};
pub use picture::{Decoded, Picture};
pub use transparency::flatten;
