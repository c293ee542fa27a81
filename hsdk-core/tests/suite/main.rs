//! The behavioural suite. It runs on the host back end, or on a GPU with `HSDK_TEST_BACKEND=cuda`.
//!
//! Tests that only a GPU can run are ignored by default; `--include-ignored` adds them. With `cuda`
//! chosen, or in those tests, a missing GPU is a failure.

#![allow(clippy::from_iter_instead_of_collect, reason = "it reads better inside an assertion")]

mod alignment;
mod boundaries;
mod budgets;
mod buffers;
mod drawings;
mod edges;
mod embedded;
mod endings;
mod endpoints;
mod frozen;
mod fusion;
mod generate;
mod green_contexts;
mod green_plans;
mod hangs;
mod identity;
mod illegal_access;
mod inputs;
mod interop;
mod kernels;
mod kit;
mod lifecycle;
mod limits;
mod loops;
mod map;
mod metadata;
mod misuse;
mod neighbours;
mod operands;
mod outputs;
mod panics;
mod params;
mod partitions;
mod payloads;
mod plan;
mod ports;
mod prebuilt;
mod profiles;
mod random_maps;
mod random_programs;
mod random_sequences;
mod raw;
mod recorded_inputs;
mod recovery;
mod reductions;
mod region_options;
mod regions;
mod reports;
mod resident;
mod resident_neighbours;
mod restarts;
mod run_ahead;
mod scheduler;
mod shapes;
mod shared_state;
mod small_results;
mod source_regions;
mod stalls;
mod start_delay;
mod steady_state;
mod stepping;
mod tails;
mod test_kit;
mod traces;
mod triggers;
mod unwritten;
mod views;
