//! Runs the example programs as a user would.
//!
//! - `HSDK_TEST_BACKEND` is `host` (the default) or `cuda`.
//! - `HSDK_TEST_PROGRAMS` names the folder that holds the programs, for a machine without Cargo.

mod bad_input;
mod command_line;
mod fixtures;
mod harness;
mod jacobi;
mod lp;
mod measurements;
mod mlp;
mod outputs;
mod pictures;
mod plans;
mod process;
mod reference;
mod sensor_fusion;
mod videos;
