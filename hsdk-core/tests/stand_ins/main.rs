//! The CUDA back end on machines that are not at hand. Each test runs its scenario in a process whose
//! driver and NVRTC are the stand-ins in `libraries`, which it builds with `rustc`.

mod compilers;
mod conditionals;
mod drivers;
mod machine;
mod scenarios;
