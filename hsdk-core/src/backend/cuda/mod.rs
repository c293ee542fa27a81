//! What is particular to CUDA. Nothing outside this folder names `hsdk_cuda`, or holds PTX.

mod capture;
mod child;
mod conditional;
mod context;
pub(crate) mod detect;
mod error;
#[cfg(feature = "cudarc")]
pub(crate) mod foreign;
mod green;
mod managed;
mod ptx_parameters;
mod resident;
mod semaphores;
pub(crate) mod target;

pub(super) use hsdk_cuda::Context;
