//! Calls Python from a thread that may outlive the interpreter.

use pyo3::BoundObject;
use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

unsafe extern "C-unwind" {
    fn PyObject_CallObject(callable: *mut PyObject, arguments: *mut PyObject) -> *mut PyObject;
}

struct ParksWhenDropped;

impl Drop for ParksWhenDropped {
    fn drop(&mut self) {
        loop {
            std::thread::park();
        }
    }
}

/// Older interpreters end a thread that wants the GIL during their shutdown by `pthread_exit`, whose unwinding would abort
/// the process in the frames of Rust. Here such a thread sleeps instead, as it does from Python 3.14 on.
pub(crate) fn call<'py>(
    callable: &Bound<'py, PyAny>,
    arguments: impl IntoPyObject<'py, Target = PyTuple>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = callable.py();
    let arguments = arguments.into_pyobject(py).map_err(Into::into)?;
    let guard = ParksWhenDropped;
    // SAFETY: this thread has the GIL, both objects are alive, and the second is a tuple.
    let result = unsafe { PyObject_CallObject(callable.as_ptr(), arguments.as_ptr()) };
    std::mem::forget(guard);
    // SAFETY: it gives a new reference, or null with an exception set.
    unsafe { Bound::from_owned_ptr_or_err(py, result) }
}

pub(crate) fn call_method<'py>(
    object: &Bound<'py, PyAny>,
    name: &str,
    arguments: impl IntoPyObject<'py, Target = PyTuple>,
) -> PyResult<Bound<'py, PyAny>> {
    call(&object.getattr(name)?, arguments)
}
