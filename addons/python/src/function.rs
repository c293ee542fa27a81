//! An operator whose Python code runs at every activation.

use hsdk_core::dynamic::{BoxedOperator, DynCompute, DynForeign, DynPorts, DynTensor, DynTrigger};
use hsdk_core::{Activation, Backend, Lifecycle, Result};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyStopIteration;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::call_method;
use crate::dlpack::Expected;
use crate::elements::choose;
use crate::error::{in_python, to_python};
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
        in_python(|py| call_method(self.runner.bind(py), hook, ()).map(drop))
    }

    fn arguments<'py>(
        &self,
        py: Python<'py>,
        io: &mut DynPorts<'_>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let arguments = PyDict::new(py);
        for (index, (name, tensor)) in self.inputs.iter().enumerate() {
            let value = if tensor.is_some() {
                let sample = io.input::<DynTensor>(index).map_err(to_python)?.try_receive();
                sample.map(|it| self.lent.lend(it).into_py_any(py)).transpose()?
            } else {
                io.input::<Object>(index)
                    .map_err(to_python)?
                    .try_receive()
                    .map(|it| it.clone_ref(py))
            };
            value.map(|it| arguments.set_item(name, it)).transpose()?;
        }
        Ok(arguments)
    }

    /// Emits the objects up to the next tensor, whose copy may have to wait for the GPU.
    fn next_tensor(
        &self,
        results: &Bound<'_, PyAny>,
        io: &mut DynPorts<'_>,
        cx: &Activation<'_>,
    ) -> PyResult<Option<(usize, DynForeign)>> {
        loop {
            let result = match call_method(results, "__next__", ()) {
                Err(end) if end.is_instance_of::<PyStopIteration>(results.py()) => return Ok(None),
                result => result?,
            };
            match result.extract::<Option<(usize, Bound<'_, PyAny>)>>()? {
                None => cx.finish(),
                Some((index, value)) => match &self.outputs[index] {
                    Some(expected) => return Ok(Some((index, expected.accept(value.cast()?)?))),
                    None => io
                        .output::<Object>(index)
                        .and_then(|mut it| it.emit(value.unbind()))
                        .map_err(to_python)?,
                },
            }
        }
    }

    fn activate(&self, method: &str, mut io: DynPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let (results, mut next) = in_python(|py| {
            let results =
                call_method(self.runner.bind(py), method, (self.arguments(py, &mut io)?,))?;
            let next = self.next_tensor(&results, &mut io, cx)?;
            Ok((results.unbind(), next))
        })?;
        while let Some((index, frame)) = next {
            let mut output = io.output::<DynTensor>(index)?;
            output.loan_copy(&frame, cx).and_then(|it| output.emit(it))?;
            // The array may be a view of a sample, whose slot it holds.
            drop(frame);
            next = in_python(|py| self.next_tensor(results.bind(py), &mut io, cx))?;
        }
        self.lent.free_slots().map(drop)
    }
}

impl DynCompute for Function {
    fn compute(&mut self, io: DynPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.activate("compute", io, cx)
    }

    fn end_of_stream(&mut self, io: DynPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.activate("end_of_stream", io, cx)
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
