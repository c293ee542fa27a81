//! An operator whose Python code runs at every activation.

use hsdk_core::dynamic::{BoxedOperator, DynCompute, DynPorts, DynTensor, DynTrigger};
use hsdk_core::{Activation, Backend, Lifecycle, Result};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator};

use crate::dlpack::Expected;
use crate::elements::choose;
use crate::error::in_python;
use crate::graph::Operator;
use crate::lent::Lent;
use crate::options::{backend, seconds};
use crate::ports::{Object, Port, interface};

#[derive(FromPyObject)]
struct Declared<'py> {
    name: String,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    optional: Vec<String>,
    latest: Vec<String>,
    trigger: Bound<'py, PyAny>,
    period: Option<Bound<'py, PyAny>>,
    complete_after: Option<u64>,
    max_emits: usize,
    #[pyo3(from_py_with = backend)]
    backend: Backend,
}

struct Function {
    /// Its `compute` and `end_of_stream` yield the index of an output with what that emits, or `None` to finish.
    runner: Object,
    inputs: Vec<Port>,
    /// `None` for one that carries objects.
    outputs: Vec<Option<Expected>>,
    lent: Lent,
}

#[pyfunction]
pub(crate) fn function(runner: &Bound<'_, PyAny>) -> PyResult<Operator> {
    let declared: Declared<'_> = runner.extract()?;
    let mut interface = interface(&declared.inputs, &declared.outputs);
    interface.trigger = match &declared.period {
        Some(period) => DynTrigger::Clock(seconds(period)?),
        None => {
            choose(&declared.trigger, &[("all", interface.trigger), ("any", DynTrigger::AnyInput)])?
        }
    };
    interface.complete_after = declared.complete_after;
    for input in &mut interface.inputs {
        (input.optional, input.latest) =
            (declared.optional.contains(&input.name), declared.latest.contains(&input.name));
    }
    interface.outputs.iter_mut().for_each(|it| it.max_emits = declared.max_emits);
    let outputs = declared.outputs.iter().map(|(port, tensor)| {
        let title = format!("output `{}.{port}`", declared.name);
        tensor.map(|tensor| Expected {
            title,
            tensor,
            backend: declared.backend,
            is_in_place: false,
        })
    });
    let (runner, outputs) = (runner.clone().unbind(), outputs.collect());
    Operator::new(BoxedOperator::compute(
        interface,
        Function { runner, inputs: declared.inputs, outputs, lent: Lent::default() },
    ))
}

impl Function {
    fn call(&self, hook: &str) -> Result<()> {
        in_python(|py| self.runner.call_method0(py, hook).map(drop))
    }

    fn arguments<'py>(&self, py: Python<'py>, io: &mut DynPorts<'_>) -> Result<Bound<'py, PyDict>> {
        let arguments = PyDict::new(py);
        for (index, (name, tensor)) in self.inputs.iter().enumerate() {
            let value = match tensor {
                Some(_) => io
                    .input::<DynTensor>(index)?
                    .try_receive()
                    .map(|it| self.lent.lend(it).into_py_any(py))
                    .transpose()?,
                None => io.input::<Object>(index)?.try_receive().map(|it| it.clone_ref(py)),
            };
            value.map(|it| arguments.set_item(name, it)).transpose()?;
        }
        Ok(arguments)
    }

    fn emit_each(
        &self,
        results: Bound<'_, PyIterator>,
        io: &mut DynPorts<'_>,
        cx: &mut Activation<'_>,
    ) -> PyResult<Result<()>> {
        for result in results {
            let Some((index, value)) = result?.extract::<Option<(usize, Bound<'_, PyAny>)>>()?
            else {
                cx.finish();
                continue;
            };
            let emitted = match &self.outputs[index] {
                None => {
                    io.output::<Object>(index).and_then(|mut output| output.emit(value.unbind()))
                }
                Some(expected) => {
                    let frame = expected.accept(value.cast()?)?;
                    io.output::<DynTensor>(index).and_then(|mut output| {
                        output.loan_copy(&frame, cx).and_then(|it| output.emit(it))
                    })
                }
            };
            if emitted.is_err() {
                return Ok(emitted);
            }
        }
        Ok(Ok(()))
    }
}

impl DynCompute for Function {
    fn compute(&mut self, mut io: DynPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        in_python(|py| match self.arguments(py, &mut io) {
            Ok(arguments) => {
                let results = self.runner.bind(py).call_method1("compute", (arguments,))?;
                self.emit_each(results.try_iter()?, &mut io, cx)
            }
            Err(failure) => Ok(Err(failure)),
        })??;
        self.lent.free_slots().map(drop)
    }

    fn end_of_stream(&mut self, mut io: DynPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        in_python(|py| {
            self.emit_each(
                self.runner.bind(py).call_method0("end_of_stream")?.try_iter()?,
                &mut io,
                cx,
            )
        })?
    }

    fn setup(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        self.call("setup")
    }

    fn start(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        self.call("start")
    }

    fn stop(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        self.call("stop")
    }
}
