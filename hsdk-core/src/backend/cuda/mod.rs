//! The CUDA back end. Nothing outside this folder names `hsdk_cuda`, or holds PTX.

mod capture;
mod child;
pub(crate) mod codegen;
mod compiler;
mod conditional;
pub(crate) mod detect;
pub(crate) mod device;
mod enqueue;
mod error;
mod executor;
#[cfg(feature = "cudarc")]
pub(crate) mod foreign;
mod generated;
mod graph;
mod green;
mod kernel_store;
mod kernels;
mod managed;
mod nodes;
pub(crate) mod prebuilder;
mod ptx_parameters;
mod resident;
mod stream;
