//! The kernel compiler of hsdk. It knows no driver, and owns no memory.
//!
//! [`trace`] turns a closure on [`Val`]s into an [`ir::Program`], and [`passes`] fuse programs. Then
//! [`emit`] writes one as C for a GPU, or [`cpu`] runs it. Applications use `hsdk-core`, which
//! re-exports what they need.

pub mod cpu;
mod element;
pub mod emit;
pub mod ir;
mod parameter;
pub mod passes;
pub mod trace;

pub use element::{Element, ElementType, Float, Integer, Real, Scalar};
pub use parameter::Parameter;
pub use trace::Val;
