//! Runs `classify` and `spectrum` as a user would. The variables are those of the examples' tests.

#![expect(clippy::cast_possible_truncation, clippy::cast_precision_loss, clippy::cast_sign_loss)]

mod classify;
mod hub;
#[path = "../../../../../examples/tests/programs/process.rs"]
mod process;
mod sparse_network;
mod spectrum;
