//! Waits that release the GIL, and that a signal or a timeout can end.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use pyo3::exceptions::PyTimeoutError;
use pyo3::prelude::*;

/// Their Linux ids, as of the latest look that a waiting thread has had.
static THREADS: Mutex<Option<Vec<i32>>> = Mutex::new(None);

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The workers of a BLAS or of PyTorch are none, and so cannot end a stall.
pub(crate) fn is_python_thread(id: i32) -> bool {
    lock(&THREADS).as_ref().is_none_or(|it| it.contains(&id))
}

/// Runs `wait`, which asks its argument now and then whether to go on. `meanwhile` is called at those times, and may raise.
pub(crate) fn wait(
    meanwhile: &Bound<'_, PyAny>,
    timeout: Option<f64>,
    wait: impl FnOnce(&mut dyn FnMut() -> bool) -> bool + Send,
) -> PyResult<()> {
    let (py, meanwhile, began) = (meanwhile.py(), meanwhile.as_unbound(), Instant::now());
    let is_late = || timeout.is_some_and(|it| began.elapsed().as_secs_f64() >= it);
    let mut raised = None;
    let mut is_patient = || {
        let looked = Python::try_attach(|py| {
            look_around(meanwhile.bind(py)).map_err(|error| raised = Some(error))
        });
        looked == Some(Ok(())) && !is_late()
    };
    if !is_late() && py.detach(|| wait(&mut is_patient)) {
        return Ok(());
    }
    Err(raised.unwrap_or_else(|| {
        PyTimeoutError::new_err(format!("it did not happen within {} s", timeout.unwrap_or(0.0)))
    }))
}

fn look_around(meanwhile: &Bound<'_, PyAny>) -> PyResult<()> {
    meanwhile.py().check_signals()?;
    let threads = meanwhile.py().import("threading")?.call_method0("enumerate")?;
    let ids = threads.try_iter()?.map(|it| it?.getattr("native_id")?.extract::<Option<i32>>());
    // One that is just starting has no id yet, and could be any.
    let ids = ids.collect::<PyResult<Option<_>>>()?;
    *lock(&THREADS) = ids;
    meanwhile.call0().map(drop)
}
