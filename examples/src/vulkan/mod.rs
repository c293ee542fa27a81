//! A headless Vulkan peer, and operators that exchange frames with it on the GPU.

mod operators;
mod peer;

pub use operators::{Export, Import, Link};
pub use peer::{Exported, Mapped, Peer, SharedSemaphore, Transfer};
