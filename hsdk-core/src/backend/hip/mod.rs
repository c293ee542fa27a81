//! What is particular to HIP. Nothing outside this folder names `hsdk_hip`.

mod context;
mod error;
mod host_decided;
pub(super) mod target;

pub(super) use hsdk_hip::Context;
