//! Inlets and outlets, with the application's ends.

use hsdk_core::dynamic::{BoxedOperator, DynForeign, DynTensor};
use hsdk_core::{Code, Inlet, Outlet, SendError};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::dlpack::Expected;
use crate::error::{gpu_failed, raise, refuse};
use crate::graph::Operator;
use crate::lent::Lent;
use crate::numpy;
use crate::options::backend;
use crate::ports::{Object, Tensor};
use crate::waiting::wait;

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
                            .accept(capsule_of.bind(item.py()).call1((item, *copies))?.cast()?)?,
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

#[pyclass(frozen, module = "hsdk._native")]
pub(crate) struct Receiver(Receiving, Lent);

#[pyfunction]
pub(crate) fn outlet(takes_tensors: bool) -> PyResult<(Operator, Receiver)> {
    let (operator, receiving) = if takes_tensors {
        let (operator, receiver) = Outlet::new();
        (BoxedOperator::new(operator), Receiving::Tensors(receiver))
    } else {
        let (operator, receiver) = Outlet::new();
        (BoxedOperator::new(operator), Receiving::Objects(receiver))
    };
    Ok((Operator::new(Ok(operator))?, Receiver(receiving, Lent::default())))
}

#[pymethods]
impl Receiver {
    /// The next sample or object, alone in a tuple. `None` at the end.
    fn receive(
        &self,
        meanwhile: &Bound<'_, PyAny>,
        timeout: Option<f64>,
    ) -> PyResult<Option<(Object,)>> {
        let py = meanwhile.py();
        let received = match &self.0 {
            Receiving::Tensors(receiver) => self
                .next(receiver, meanwhile, timeout)?
                .map(|it| self.1.lend(it).into_py_any(py))
                .transpose()?,
            Receiving::Objects(receiver) => {
                self.next(receiver, meanwhile, timeout)?.map(|it| it.clone_ref(py))
            }
        };
        Ok(received.map(|it| (it,)))
    }

    /// Returns how many slots are held by other libraries' arrays.
    fn free_slots(&self, py: Python<'_>) -> PyResult<usize> {
        py.detach(|| self.1.free_slots()).map_err(gpu_failed)
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| match &self.0 {
            Receiving::Tensors(receiver) => receiver.close(),
            Receiving::Objects(receiver) => receiver.close(),
        });
    }

    /// Raises why the run has failed, if it has.
    fn check(&self) -> PyResult<()> {
        let failure = match &self.0 {
            Receiving::Tensors(receiver) => receiver.failure(),
            Receiving::Objects(receiver) => receiver.failure(),
        };
        failure.map(raise).map_or(Ok(()), Err)
    }
}

impl Receiver {
    fn next<P: Send + Sync>(
        &self,
        receiver: &hsdk_core::Receiver<P>,
        meanwhile: &Bound<'_, PyAny>,
        timeout: Option<f64>,
    ) -> PyResult<Option<hsdk_core::Sample<P>>> {
        loop {
            match receiver.try_receive() {
                None if !receiver.has_ended() => {}
                last => return Ok(last),
            }
            if self.1.has_any() {
                self.free_slots(meanwhile.py())?;
            }
            wait(meanwhile, timeout, |is_patient| receiver.wait_while(is_patient))?;
        }
    }
}
