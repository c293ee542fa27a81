//! Inlets and outlets, with the application's ends.

use std::collections::VecDeque;
use std::sync::Mutex;

use hsdk_core::dynamic::{BoxedOperator, DynForeign, DynTensor};
use hsdk_core::{Code, Inlet, Outlet, SendError};
use pyo3::prelude::*;

use crate::call::call;
use crate::dlpack::Expected;
use crate::error::{gpu_failed, raise, refuse};
use crate::graph::Operator;
use crate::lent::Lent;
use crate::numpy;
use crate::options::backend;
use crate::ports::{Object, Tensor};
use crate::sample::Sample;
use crate::waiting::{lock, wait};

enum Sending {
    /// With what makes a capsule of any array.
    Tensors {
        sender: hsdk_core::Sender<DynForeign>,
        expected: Expected,
        copies: bool,
        capsule_of: Object,
    },
    Objects(hsdk_core::Sender<Object>),
}

#[pyclass(frozen, module = "hsdk._native")]
pub(crate) struct Sender(Sending);

#[pyfunction]
pub(crate) fn inlet(
    name: &str,
    tensor: Option<Tensor>,
    capacity: usize,
    copies: bool,
    is_in_place: bool,
    capsule_of: Object,
    #[pyo3(from_py_with = backend)] backend: hsdk_core::Backend,
) -> PyResult<(Operator, Sender)> {
    let (operator, sending) = if let Some(tensor) = tensor {
        let (operator, sender) = BoxedOperator::inlet(tensor.info(), capacity, !is_in_place);
        let expected = Expected { title: format!("inlet `{name}`"), tensor, backend, is_in_place };
        (operator, Sending::Tensors { sender, expected, copies, capsule_of })
    } else {
        let (operator, sender) = Inlet::new(capacity);
        (BoxedOperator::new(operator), Sending::Objects(sender))
    };
    Ok((Operator::new(Ok(operator))?, Sender(sending)))
}

#[pymethods]
impl Sender {
    /// Returns false if the inlet has ended.
    fn send(
        &self,
        item: &Bound<'_, PyAny>,
        meanwhile: &Bound<'_, PyAny>,
        timeout: Option<f64>,
    ) -> PyResult<bool> {
        match &self.0 {
            Sending::Tensors { sender, expected, copies, capsule_of } => {
                let frame =
                    match copies.then(|| numpy::copy_of(item, expected.tensor.info())).flatten() {
                        Some(frame) => frame,
                        None => expected
                            .accept(call(capsule_of.bind(item.py()), (item, *copies))?.cast()?)?,
                    };
                send(sender, frame, meanwhile, timeout)
            }
            Sending::Objects(sender) => send(sender, item.clone().unbind(), meanwhile, timeout),
        }
    }

    fn close(&self) {
        match &self.0 {
            Sending::Tensors { sender, .. } => sender.close(),
            Sending::Objects(sender) => sender.close(),
        }
    }

    /// Raises why the run has failed, if it has.
    fn check(&self) -> PyResult<()> {
        let failure = match &self.0 {
            Sending::Tensors { sender, .. } => sender.failure(),
            Sending::Objects(sender) => sender.failure(),
        };
        failure.map(raise).map_or(Ok(()), Err)
    }
}

fn send<I: Send>(
    sender: &hsdk_core::Sender<I>,
    mut item: I,
    meanwhile: &Bound<'_, PyAny>,
    timeout: Option<f64>,
) -> PyResult<bool> {
    loop {
        item = match sender.try_send(item) {
            Ok(()) => return Ok(true),
            Err(SendError::Full(item)) => item,
            Err(error @ SendError::WrongLength(_)) => {
                return Err(refuse(Code::EdgeMismatch, error.to_string()));
            }
            Err(_) => return Ok(false),
        };
        wait(meanwhile, timeout, |is_patient| sender.wait_while(is_patient))?;
    }
}

enum Receiving {
    Tensors(hsdk_core::Receiver<DynTensor>),
    Objects(hsdk_core::Receiver<Object>),
}

macro_rules! either {
    ($end:expr, $it:ident => $body:expr) => {
        match $end {
            Receiving::Tensors($it) => $body,
            Receiving::Objects($it) => $body,
        }
    };
}

#[derive(IntoPyObject)]
enum Received {
    Tensor(Sample),
    Object(Object),
}

#[pyclass(frozen, module = "hsdk._native")]
pub(crate) struct Receiver {
    end: Receiving,
    lent: Lent,
    /// What has been drained. No Python runs under this lock.
    kept: Mutex<VecDeque<Received>>,
}

#[pyfunction]
pub(crate) fn outlet(takes_tensors: bool) -> PyResult<(Operator, Receiver)> {
    let (operator, receiving) = if takes_tensors {
        let (operator, receiver) = Outlet::new();
        (BoxedOperator::new(operator), Receiving::Tensors(receiver))
    } else {
        let (operator, receiver) = Outlet::new();
        (BoxedOperator::new(operator), Receiving::Objects(receiver))
    };
    Ok((
        Operator::new(Ok(operator))?,
        Receiver { end: receiving, lent: Lent::default(), kept: Mutex::default() },
    ))
}

#[pymethods]
impl Receiver {
    /// The next sample or object, alone in a tuple. `None` at the end.
    fn receive(
        &self,
        meanwhile: &Bound<'_, PyAny>,
        timeout: Option<f64>,
    ) -> PyResult<Option<(Received,)>> {
        self.repeat(meanwhile, timeout, |kept| {
            kept.pop_front().or_else(|| self.try_receive(meanwhile.py())).map(|it| (it,))
        })
    }

    /// Keeps the rest of the stream for `receive`, which other threads may call meanwhile.
    fn drain(&self, meanwhile: &Bound<'_, PyAny>) -> PyResult<()> {
        let keep =
            |kept: &mut VecDeque<_>| self.try_receive(meanwhile.py()).map(|it| kept.push_back(it));
        while self.repeat(meanwhile, None, keep)?.is_some() {}
        Ok(())
    }

    /// Returns how many slots are held by other libraries' arrays.
    fn free_slots(&self, py: Python<'_>) -> PyResult<usize> {
        py.detach(|| self.lent.free_slots()).map_err(gpu_failed)
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| either!(&self.end, it => it.close()));
    }

    /// Raises why the run has failed, if it has.
    fn check(&self) -> PyResult<()> {
        either!(&self.end, it => it.failure()).map(raise).map_or(Ok(()), Err)
    }
}

impl Receiver {
    fn try_receive(&self, py: Python<'_>) -> Option<Received> {
        Some(match &self.end {
            Receiving::Tensors(it) => Received::Tensor(self.lent.lend(it.try_receive()?)),
            Receiving::Objects(it) => Received::Object(it.try_receive()?.clone_ref(py)),
        })
    }

    /// Tries until it succeeds, or the stream has ended.
    fn repeat<T>(
        &self,
        meanwhile: &Bound<'_, PyAny>,
        timeout: Option<f64>,
        attempt: impl Fn(&mut VecDeque<Received>) -> Option<T>,
    ) -> PyResult<Option<T>> {
        loop {
            let mut kept = lock(&self.kept);
            match attempt(&mut kept) {
                None if !either!(&self.end, it => it.has_ended()) => drop(kept),
                last => return Ok(last),
            }
            if self.lent.has_any() {
                self.free_slots(meanwhile.py())?;
            }
            wait(
                meanwhile,
                timeout,
                |is_patient| either!(&self.end, it => it.wait_while(is_patient)),
            )?;
        }
    }
}
