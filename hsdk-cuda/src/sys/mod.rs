//! The part of `cuda.h` that this crate uses, under the names that it has there.
//!
//! It is declared here, and not taken from cudarc, for two reasons. cudarc's declarations change with
//! the `nvcc` that a build finds, while the driver keeps each symbol's signature and each structure's
//! layout. And cudarc declares C's enums as Rust's, for which a newer driver's value is undefined
//! behaviour. Here every enum is a `u32`, and all bytes of every structure may be zero.

#![expect(non_snake_case, reason = "the names are those of `cuda.h`")]

mod constants;
mod functions;
mod types;

pub(crate) use constants::*;
pub(crate) use functions::Functions;
pub(crate) use types::*;
