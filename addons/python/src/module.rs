//! The operator that runs a PyTorch module: as a child graph on a GPU, and as a function on the host.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use hsdk_core::dynamic::{
    BoxedOperator, DynArguments, DynCapture, DynElements, DynSignature, DynViews, Extents,
};
use hsdk_core::interop::ChildGraph;
use hsdk_core::{Backend, Code, Error, Gpu, Lifecycle, Result};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes};

use crate::call::call_method;
use crate::elements::{dispatch, extents};
use crate::error::{from_python, in_python};
use crate::graph::Operator;
use crate::ports::{Object, Port, Tensor, interface};
use crate::state::AnyBuffer;

struct Module {
    runner: Arc<Object>,
    /// Those of the outputs, by those of the inputs.
    shapes: RefCell<HashMap<Vec<Extents>, Vec<Extents>>>,
    /// By the shapes of the inputs. `None` on the host back end.
    graphs: Option<HashMap<Vec<Extents>, Captured>>,
}

struct Captured {
    graph: ChildGraph,
    inputs: Vec<Box<dyn AnyBuffer>>,
    outputs: Vec<Box<dyn AnyBuffer>>,
    /// It has the module, its weights, and PyTorch's graph with its memory.
    _owner: Arc<Object>,
}

/// What `_torch.py` has captured. Each tensor comes with its address.
#[derive(FromPyObject)]
struct Capture {
    graph: usize,
    inputs: Vec<(usize, Tensor)>,
    outputs: Vec<(usize, Tensor)>,
}

#[pyfunction]
pub(crate) fn module(inputs: Vec<Port>, outputs: Vec<Port>, runner: Object) -> PyResult<Operator> {
    let module = Module { runner: Arc::new(runner), shapes: RefCell::default(), graphs: None };
    Operator::new(BoxedOperator::capture(interface(&inputs, &outputs), module))
}

fn listed(shapes: &[Extents]) -> Vec<Vec<usize>> {
    shapes.iter().map(|it| it.to_vec()).collect()
}

impl Module {
    fn capture(&self, shapes: &[Extents], cx: &mut Lifecycle<'_>) -> Result<Captured> {
        let (capture, owner) = in_python(|py| {
            let captured = call_method(self.runner.bind(py), "capture", (listed(shapes),))?;
            Ok((captured.extract::<Capture>()?, Arc::new(captured.unbind())))
        })?;
        let mut adopt = |&(address, tensor): &(usize, Tensor)| -> Result<Box<dyn AnyBuffer>> {
            let first = NonNull::new(ptr::with_exposed_provenance_mut::<u8>(address))
                .ok_or("a tensor of the module is empty")?;
            let (len, owner) = (tensor.info().extents.iter().product(), Arc::clone(&owner));
            // SAFETY: it is a contiguous tensor on this device, which `owner` keeps, and which only the graph uses.
            dispatch!(any, tensor.info().element, T => Box::new(unsafe { cx.foreign_buffer::<T>(first.cast(), len, owner)? }) as _)
                .map_err(from_python)
        };
        let inputs = capture.inputs.iter().map(&mut adopt).collect::<Result<_>>()?;
        let outputs = capture.outputs.iter().map(&mut adopt).collect::<Result<_>>()?;
        let graph = NonNull::new(ptr::with_exposed_provenance_mut(capture.graph))
            .ok_or("PyTorch has given no graph")?;
        // SAFETY: PyTorch has just captured it on this device, and nothing else uses it.
        Ok(Captured { graph: unsafe { cx.child_graph(graph)? }, inputs, outputs, _owner: owner })
    }

    fn record_on_host(
        &self,
        inputs: &[DynElements<'_>],
        outputs: &[DynElements<'_>],
        gpu: &mut Gpu<'_>,
    ) -> Result<()> {
        let (runner, shapes) =
            (Arc::clone(&self.runner), inputs.iter().map(DynElements::extents).collect::<Vec<_>>());
        gpu.on_host::<DynSignature>(
            DynArguments::new(inputs, outputs)?,
            move |(inputs, outputs)| {
                in_python(|py| {
                    let inputs: Vec<_> = inputs.iter().map(|it| PyByteArray::new(py, it)).collect();
                    let results: Vec<Bound<'_, PyBytes>> =
                        call_method(runner.bind(py), "run", (listed(&shapes), inputs))?
                            .extract()?;
                    outputs
                        .into_iter()
                        .zip(results)
                        .for_each(|(output, result)| output.copy_from_slice(result.as_bytes()));
                    Ok(())
                })
            },
        )
    }
}

fn elements(buffers: &[Box<dyn AnyBuffer>]) -> Vec<DynElements<'_>> {
    buffers.iter().map(|it| it.elements()).collect()
}

fn copy(sources: &[DynElements<'_>], targets: &[DynElements<'_>], gpu: &mut Gpu<'_>) -> Result<()> {
    sources.iter().zip(targets).try_for_each(|(from, to)| {
        let to = to.reshape(from.extents())?;
        dispatch!(any, from.element(), T => gpu.copy(from.read::<T>()?, to.write::<T>()?))
            .map_err(from_python)?
    })
}

impl DynCapture for Module {
    fn shape(&self, output: usize, inputs: &[Option<Extents>]) -> Result<Extents> {
        let (inputs, mut known): (Vec<_>, _) =
            (inputs.iter().flatten().copied().collect(), self.shapes.borrow_mut());
        if !known.contains_key(&inputs) {
            let shapes = in_python(|py| {
                call_method(self.runner.bind(py), "shapes", (listed(&inputs),))?
                    .try_iter()?
                    .map(|it| extents(&it?))
                    .collect()
            })?;
            known.insert(inputs.clone(), shapes);
        }
        Ok(known[&inputs][output])
    }

    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        if cx.backend() == Backend::Cuda {
            let shapes: Vec<_> = self.shapes.borrow().keys().cloned().collect();
            let graphs =
                shapes.into_iter().map(|it| self.capture(&it, cx).map(|graph| (it, graph)));
            self.graphs = Some(graphs.collect::<Result<_>>()?);
        }
        Ok(())
    }

    fn record(&self, io: DynViews<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let (inputs, outputs) = (io.inputs()?, io.outputs()?);
        let Some(graphs) = &self.graphs else { return self.record_on_host(&inputs, &outputs, gpu) };
        let shapes: Vec<_> = inputs.iter().map(DynElements::extents).collect();
        let captured = graphs.get(&shapes).ok_or_else(|| {
            Error::new(Code::WrongLoanShape, format!("the module has not been captured for {shapes:?}; put it in a region, and list its `shapes`"))
        })?;
        let (reads, writes) = (elements(&captured.inputs), elements(&captured.outputs));
        copy(&inputs, &reads, gpu)?;
        // A module may work in place.
        let touched = [reads, writes.clone()].concat();
        // SAFETY: apart from these buffers it touches only PyTorch's memory, which this operator keeps alive.
        unsafe {
            gpu.child_graph::<DynSignature>(&captured.graph, DynArguments::new(&[], &touched)?)?;
        }
        copy(&writes, &outputs, gpu)
    }
}
