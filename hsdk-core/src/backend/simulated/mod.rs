//! A device for the library's own tests, on which a missing dependency corrupts data.
//!
//! It computes like the host back end. But its streams run late, in a seeded order that CUDA would
//! also be free to choose. Any call can be made to fail, and all that is alive is counted.

mod device;
mod memory;
mod reorder;
mod semaphore;
mod simulator;
mod stream;
mod timetable;

pub use simulator::{Call, Census, Simulator};
