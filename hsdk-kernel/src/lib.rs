//! The kernel compiler of hsdk. It knows no driver, and owns no memory.
//!
//! [`trace`] turns a closure on [`Val`]s into an [`ir::Program`], and [`passes`] fuse programs. A
//! [`Schedule`](schedule::Schedule) shares a program's work among blocks and threads. Then [`emit`] writes that as
//! C for a GPU, or [`cpu`] runs it. Applications use `hsdk-core`, which re-exports what they need.

mod build;
pub mod cpu;
mod element;
pub mod emit;
mod geometry;
pub mod ir;
mod parameter;
pub mod passes;
pub mod schedule;
pub mod trace;

pub use element::{Element, ElementType, Float, Integer, Real, Scalar};
pub use geometry::{Geometry, ViewError};
pub use parameter::Parameter;
pub use trace::Val;
