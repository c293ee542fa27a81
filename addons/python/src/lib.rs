//! The native half of the Python package. The half in `python/hsdk` has the API, and hands its statements to the
//! run-time builder through this module.
//!
//! Whatever waits, for the graph or for the GPU, releases the GIL first, since a partition may need that to go on.

#![expect(clippy::needless_pass_by_value, reason = "Python hands its arguments over by value")]

mod call;
mod cuda;
mod dlpack;
mod elements;
mod endpoints;
mod error;
mod function;
mod graph;
mod kernel;
mod lent;
mod module;
mod numpy;
mod options;
mod ports;
mod sample;
mod session;
mod state;
mod stock;
mod waiting;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::cuda::await_default_stream;
    #[pymodule_export]
    use super::endpoints::{Receiver, Sender, inlet, outlet};
    #[pymodule_export]
    use super::error::Refusal;
    #[pymodule_export]
    use super::function::function;
    #[pymodule_export]
    use super::graph::{Builder, Operator};
    #[pymodule_export]
    use super::kernel::kernel;
    #[pymodule_export]
    use super::module::module;
    #[pymodule_export]
    use super::options::detect;
    #[pymodule_export]
    use super::sample::Sample;
    #[pymodule_export]
    use super::session::{Plan, Session};
    #[pymodule_export]
    use super::state::{Buffer, Flag, Param};
    #[pymodule_export]
    use super::stock::stock;

    #[pymodule_init]
    fn init(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        super::waiting::note_pool_threads(module.py())
    }
}
