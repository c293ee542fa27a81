//! Carries errors between Rust and Python, with their codes.

use hsdk_core::{Code, Error, Failure};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

pyo3::create_exception!(
    hsdk._native,
    Refusal,
    PyException,
    "Its argument lists the code and message of each fault."
);

pub(crate) fn raise(error: impl std::borrow::Borrow<Error>) -> PyErr {
    let faults =
        error.borrow().diagnostics().map(|(code, message)| (code.number(), message.to_owned()));
    Refusal::new_err((faults.collect::<Vec<_>>(),))
}

pub(crate) fn refuse(code: Code, message: impl Into<String>) -> PyErr {
    raise(Error::new(code, message))
}

pub(crate) fn gpu_failed(failure: impl Into<Failure>) -> PyErr {
    let failure = failure.into();
    failure
        .downcast_ref::<Error>()
        .map_or_else(|| refuse(Code::GpuFailed, failure.to_string()), raise)
}

/// Runs Python on any thread. The Python half keeps the exception, and the failure has its text.
pub(crate) fn in_python<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T, Failure> {
    let result = Python::try_attach(|py| call(py).map_err(|error| failure(py, &error)));
    result.unwrap_or_else(|| Err("the interpreter is shutting down".into()))
}

pub(crate) fn to_python(failure: Failure) -> PyErr {
    refuse(Code::OperatorFailed, failure.to_string())
}

pub(crate) fn from_python(error: PyErr) -> Failure {
    Python::attach(|py| failure(py, &error))
}

fn failure(py: Python<'_>, error: &PyErr) -> Failure {
    use Code::{
        BadName, EdgeMismatch, Malformed, MemberFailed, ShapeRefused, Unsupported, WrongLoanShape,
    };
    let faults =
        error.value(py).getattr("args").and_then(|it| it.extract::<([(u16, String); 1],)>());
    let Some(([(number, message)],)) = faults.ok().filter(|_| error.is_instance_of::<Refusal>(py))
    else {
        return Failure::msg(error);
    };
    let codes =
        [BadName, EdgeMismatch, Malformed, MemberFailed, ShapeRefused, Unsupported, WrongLoanShape];
    match codes.into_iter().find(|it| it.number() == number) {
        Some(code) => Error::new(code, message).into(),
        None => Failure::msg(message),
    }
}
