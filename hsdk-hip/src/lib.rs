//! Thin owner types over AMD's HIP runtime and hipRTC, 6.3 or later.
//!
//! The libraries are loaded at run time: from `$ROCM_PATH/lib` if that is set, and otherwise by the
//! system's loader or from `/opt/rocm/lib`. So building needs no ROCm, and a machine without it gets
//! an [`Error`]. Each type releases its resource when dropped. The names follow those of `hsdk-cuda`.
//!
//! **This crate has never run on an AMD GPU.**
//!
//! ```no_run
//! use hsdk_hip::{Context, Memory, MemoryKind, Stream};
//!
//! let context = Context::new(0)?;
//! let _current = context.enter()?;
//! let stream = Stream::new(&context)?;
//! let memory = Memory::new(&context, MemoryKind::Device, 1024)?;
//! // SAFETY: `memory` has 1,024 bytes and outlives the wait.
//! unsafe { stream.fill_u8(memory.address(), 7, 1024)? };
//! stream.synchronize()?;
//! # Ok::<(), hsdk_hip::Error>(())
//! ```

mod capture;
mod capture_gate;
mod context;
mod error;
mod event;
mod graph;
mod library;
mod memory;
mod module;
mod rtc;
mod stream;
mod sys;

pub use capture::{Capture, Position};
pub use capture_gate::NoCapture;
pub use context::{Context, CurrentContext, Properties};
pub use error::{Error, Result};
pub use event::{Event, HostWait};
pub use graph::{Executable, Graph, NodeKind};
pub use memory::{Address, Memory, MemoryKind, PageLock};
pub use module::Function;
pub use rtc::Rtc;
pub use stream::{Geometry, Stream};
