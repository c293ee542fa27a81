//! Proves the runtime's ordering without a GPU, on a device whose streams run late.
//!
//! `HSDK_SEEDS=17..18` replays one random graph, and `HSDK_SEEDS=0..100000` tries many. With
//! `HSDK_TEST_BACKEND=cuda` the random graphs run on a GPU.

mod assembly;
mod faults;
mod frames;
mod green;
mod operators;
mod ordering;
mod random_graphs;
mod scenario;
mod semaphores;
mod step;
mod temporaries;
