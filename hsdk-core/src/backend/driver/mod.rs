//! A back end on a GPU's driver, written once for CUDA and for HIP.

pub(super) mod api;
pub(super) mod capture;
pub(super) mod codegen;
pub(super) mod compiler;
pub(super) mod device;
pub(super) mod enqueue;
mod executor;
mod generated;
pub(super) mod graph;
mod kernel_store;
pub(super) mod kernels;
pub(super) mod nodes;
pub(super) mod owners;
pub(super) mod prebuilder;
mod stream;
pub(super) mod target;
