//! Waits that release the GIL, and that a signal or a timeout can end.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use pyo3::exceptions::PyTimeoutError;
use pyo3::prelude::*;

use crate::call::call;

/// By their Linux ids, the threads that the interpreter did not know when this module was loaded. NumPy's BLAS has its pool by then.
static POOL_THREADS: OnceLock<Vec<i32>> = OnceLock::new();

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn note_pool_threads(py: Python<'_>) -> PyResult<()> {
    let threads = py.import("threading")?.call_method0("enumerate")?;
    let pythons = threads.try_iter()?.map(|it| it?.getattr("native_id")?.extract::<Option<i32>>());
    let pythons = pythons.collect::<PyResult<Vec<_>>>()?;
    let all = std::fs::read_dir("/proc/self/task").into_iter().flatten();
    let all = all.filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
    POOL_THREADS.get_or_init(|| all.filter(|&it| !pythons.contains(&Some(it))).collect());
    Ok(())
}

/// A later thread may be a driver's that calls back into Python, and so could end a stall.
pub(crate) fn is_users_thread(id: i32) -> bool {
    POOL_THREADS.get().is_none_or(|it| !it.contains(&id))
}

/// Runs `wait`, which asks its argument now and then whether to go on. `meanwhile` is called at those times, and may raise.
pub(crate) fn wait(
    meanwhile: &Bound<'_, PyAny>,
    timeout: Option<f64>,
    wait: impl Fn(&mut dyn FnMut() -> bool) -> bool + Sync,
) -> PyResult<()> {
    let (py, meanwhile, began) = (meanwhile.py(), meanwhile.as_unbound(), Instant::now());
    while timeout.is_none_or(|it| began.elapsed().as_secs_f64() < it) {
        let mut looked = Ok(());
        let mut is_patient = || {
            let look = Python::try_attach(|py| {
                py.check_signals().and_then(|()| call(meanwhile.bind(py), ()).map(drop))
            });
            looked = look.unwrap_or(Ok(()));
            // A wait that ends by itself is no stall, so the session sees only short parts of it.
            looked.is_ok() && timeout.is_none()
        };
        if py.detach(|| wait(&mut is_patient)) {
            return looked;
        }
        looked?;
    }
    Err(PyTimeoutError::new_err(format!("it did not happen within {} s", timeout.unwrap_or(0.0))))
}
