//! Keeps the samples of an edge in an MCAP file, and plays them again.

mod format;
mod reader;
mod record;
mod replay;

pub use record::Record;
pub use replay::{Replay, recorded_element};
