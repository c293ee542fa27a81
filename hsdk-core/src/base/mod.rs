//! What every other folder needs: errors, limits, time, options and raw memory.

mod allocation;
mod capability;
mod clock;
mod code;
mod each;
mod error;
mod execution;
mod failure;
mod features;
pub(crate) mod limits;
mod lock;
mod opaque;
mod table;
mod thread;
mod warning;

pub(crate) use allocation::{Address, Allocation, DeviceId};
pub use capability::Capability;
pub(crate) use clock::Clock;
pub use code::Code;
pub(crate) use each::each;
pub use error::Error;
pub use execution::{Backend, Dispatch, Profile, Streams, Wait};
pub use failure::{Failure, Result};
pub use features::Features;
pub(crate) use lock::lock;
#[cfg(feature = "_simulator")]
pub use lock::locks_taken;
pub(crate) use opaque::opaque_debug;
pub(crate) use table::write_table;
pub(crate) use thread::{join, spawn};
pub use warning::warn;
