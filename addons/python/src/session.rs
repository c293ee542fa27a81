//! A plan, and its run.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError, RwLock};

use hsdk_core::{Code, Control, KernelReport, Report};
use pyo3::prelude::*;

use crate::error::{raise, refuse};
use crate::waiting::{lock, wait};

#[pyclass(frozen, module = "hsdk._native")]
pub(crate) struct Plan {
    unstarted: Mutex<Option<hsdk_core::Plan>>,
    #[pyo3(get)]
    text: String,
    #[pyo3(get)]
    json: String,
    #[pyo3(get)]
    mermaid: String,
    #[pyo3(get)]
    dot: String,
}

impl Plan {
    pub(crate) fn new(plan: hsdk_core::Plan) -> Self {
        let (text, json, mermaid, dot) =
            (plan.to_string(), plan.to_json(), plan.to_mermaid(), plan.to_dot());
        Self { unstarted: Some(plan).into(), text, json, mermaid, dot }
    }
}

#[pymethods]
impl Plan {
    fn start(&self, py: Python<'_>) -> PyResult<Session> {
        let plan = lock(&self.unstarted).take();
        let plan = plan.ok_or_else(|| {
            refuse(Code::Malformed, "a plan starts only once; compile the graph again")
        })?;
        let session = py.detach(|| plan.start()).map_err(raise)?;
        Ok(Session {
            control: session.control(),
            running: Some(session).into(),
            is_ending: false.into(),
        })
    }
}

#[pyclass(frozen, module = "hsdk._native")]
pub(crate) struct Session {
    control: Control,
    /// Any number of threads may wait for it, and then one ends it.
    running: RwLock<Option<hsdk_core::Session>>,
    is_ending: AtomicBool,
}

/// Its text, its JSON, and the source of each kernel of each region.
type Printed = (String, String, Vec<Vec<String>>);

fn print(report: &Report) -> Printed {
    let sources = report
        .regions
        .iter()
        .map(|region| region.kernels.iter().map(KernelReport::source).collect());
    (report.to_string(), report.to_json(), sources.collect())
}

#[pymethods]
impl Session {
    fn report(&self, py: Python<'_>) -> Printed {
        py.detach(|| print(&self.control.report()))
    }

    fn request_completion(&self) {
        self.control.request_completion();
    }

    fn request_stop(&self) {
        self.control.request_stop();
    }

    fn request_restart(&self, operator: &str) -> PyResult<()> {
        self.control.request_restart(operator).map_err(|it| refuse(Code::BadName, it.to_string()))
    }

    /// Returns when `end` would not have to wait.
    fn wait(&self, meanwhile: &Bound<'_, PyAny>, timeout: Option<f64>) -> PyResult<()> {
        // A look at a run that is over takes no time.
        wait(meanwhile, timeout.map(|it| it.max(1e-3)), |is_patient| {
            let running = self.running.read().unwrap_or_else(PoisonError::into_inner);
            running
                .as_ref()
                .is_none_or(|it| it.wait_while(|| !self.is_ending.load(Relaxed) && is_patient()))
                || self.is_ending.load(Relaxed)
        })
    }

    /// Leaves it as it is, for a process that has been forked.
    fn forget(&self) {
        std::mem::forget(self.running.try_write().map(|mut it| it.take()));
    }

    /// Gives the first caller the report or the error, and any other `None`.
    fn end(&self, py: Python<'_>, stops: bool) -> PyResult<Option<Printed>> {
        self.is_ending.store(true, Relaxed);
        let end = if stops { hsdk_core::Session::stop } else { hsdk_core::Session::wait };
        let ended = py.detach(|| {
            let session = self.running.write().unwrap_or_else(PoisonError::into_inner).take();
            session.map(end)
        });
        Ok(ended.transpose().map_err(raise)?.as_ref().map(print))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(session) = self.running.get_mut().unwrap_or_else(PoisonError::into_inner).take()
        {
            Python::attach(|py| py.detach(|| drop(session)));
        }
    }
}
