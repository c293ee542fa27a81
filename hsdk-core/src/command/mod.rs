//! GPU work as data, which is what gets recorded, transformed and replayed.

mod argument;
mod dependencies;
mod fault;
mod fingerprint;
mod kernel_code;
mod launch_config;
mod operation;
pub(crate) mod passes;
mod recording;
mod semaphore;

pub use argument::RawStream;
pub(crate) use argument::{Argument, ArgumentList};
pub(crate) use dependencies::dependencies;
pub(crate) use fault::Fault;
pub(crate) use fingerprint::{Difference, Fingerprint, Recorded};
pub(crate) use kernel_code::{Image, KernelCode};
pub use launch_config::LaunchConfig;
pub(crate) use operation::{
    Call, Operands, Operation, RawCall, RawKind, Rows, STORE_BYTES, Transfer,
};
pub(crate) use passes::DivisorMarks;
pub(crate) use recording::{Command, Origin, Recording, Runner, Step};
pub use semaphore::SemaphoreKind;
pub(crate) use semaphore::{SemaphoreHandle, SemaphoreState, SemaphoreUse};
