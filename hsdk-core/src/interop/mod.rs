//! Bridges to other libraries. A [`ChildGraph`], [`ExternalMemory`] and a [`Semaphore`] need no Cargo feature, and each other bridge has one of its name.
//!
//! | Feature | Adds |
//! |---|---|
//! | `cudarc` | `Gpu::cudarc`: our stream and tensors, for cudarc's launch builder |
//! | `cublas` | `Cublas` and `Gpu::cublas` |
//! | `cudnn` | `Cudnn` and `Gpu::cudnn` |
//! | `cufft` | `Cufft` and `Gpu::cufft` |
//! | `dlpack` | `Sample::into_dlpack` and `DlpackTensor` |
//! | `ndarray` | `Sample::as_array` and `Loan::as_array_mut` |
//!
//! The crates `cudarc` and `ndarray` are exported here, in the releases that these take.

#[cfg(feature = "ndarray")]
mod arrays;
mod child_graph;
#[cfg(feature = "cublas")]
mod cublas;
#[cfg(feature = "cudnn")]
mod cudnn;
#[cfg(feature = "cufft")]
mod cufft;
#[cfg(feature = "dlpack")]
mod dlpack;
mod external;
#[cfg(feature = "cudarc")]
mod slices;
#[cfg(feature = "cudarc")]
mod stream;

pub use child_graph::ChildGraph;
#[cfg(feature = "cublas")]
pub use cublas::Cublas;
#[cfg(feature = "cudnn")]
pub use cudnn::{Cudnn, CudnnCall};
#[cfg(feature = "cufft")]
pub use cufft::Cufft;
#[cfg(feature = "dlpack")]
pub use dlpack::DlpackTensor;
pub use external::{ExternalMemory, Semaphore};
#[cfg(feature = "cudarc")]
pub use slices::{GpuSlice, GpuSliceMut, SliceSignature};

pub use crate::command::SemaphoreKind;

#[cfg(feature = "cudarc")]
pub use cudarc;
#[cfg(feature = "ndarray")]
pub use ndarray;
