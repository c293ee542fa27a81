//! Hands a graph's statements to the run-time builder.

use std::sync::Mutex;
use std::time::Duration;

use hsdk_core::builder::GraphBuilder;
use hsdk_core::dynamic::{BoxedOperator, Carries};
use hsdk_core::{Code, Error, Graph, WhenFull};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::call;
use crate::elements::choose;
use crate::error::{in_python, raise, refuse};
use crate::options::{Bind, options, profile, seconds};
use crate::ports::{Object, describe};
use crate::session::Plan;
use crate::state::Flag;
use crate::waiting::lock;

/// An operator on its way from the function that has made it to the builder.
#[pyclass(frozen, module = "hsdk._native")]
pub(crate) struct Operator(Mutex<Option<BoxedOperator>>);

impl Operator {
    pub(crate) fn new(operator: Result<BoxedOperator, Error>) -> PyResult<Self> {
        Ok(Self(Some(operator.map_err(raise)?).into()))
    }
}

#[pyclass(frozen, module = "hsdk._native")]
pub(crate) struct Builder(Mutex<GraphBuilder>, Mutex<Vec<Bind>>);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct RegionOptions<'py> {
    branching: bool,
    fuse: bool,
    resident: bool,
    slots: usize,
    repeat: usize,
    until: Option<(Bound<'py, Flag>, usize)>,
    only_if: Option<Bound<'py, Flag>>,
    shapes: Option<Vec<Vec<Vec<usize>>>>,
    profile: Option<Bound<'py, PyAny>>,
}

#[pymethods]
impl Builder {
    #[new]
    fn new() -> Self {
        Self(Graph::builder().into(), Mutex::default())
    }

    /// `make` gets a dictionary of the connected inputs, in which one that carries objects has `None`.
    fn add(&self, name: String, inputs: Vec<(String, bool)>, make: Object) {
        lock(&self.0).infer(name, inputs.clone(), move |carried| {
            in_python(|py| {
                let connected = PyDict::new(py);
                for ((name, _), carries) in inputs.iter().zip(carried) {
                    match carries {
                        Some(Carries::Tensors(tensor)) => {
                            connected.set_item(name, describe(py, *tensor)?)?;
                        }
                        Some(Carries::Values(_)) => connected.set_item(name, py.None())?,
                        None => {}
                    }
                }
                let result = call(make.bind(py), (connected,))?;
                let operator = lock(&result.cast::<Operator>()?.get().0).take();
                operator.ok_or_else(|| refuse(Code::Malformed, "it has been added before"))
            })
        });
    }

    fn connect(
        &self,
        begins: &str,
        ends: &str,
        queue_depth: Option<usize>,
        when_full: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let policies = [
            ("wait", WhenFull::Wait),
            ("drop_oldest", WhenFull::DropOldest),
            ("drop_newest", WhenFull::DropNewest),
        ];
        let mut builder = lock(&self.0);
        let edge = builder.connect_named(begins, ends).when_full(choose(when_full, &policies)?);
        queue_depth.map(|depth| edge.queue_depth(depth));
        Ok(())
    }

    fn cuda_graph(
        &self,
        name: String,
        members: Vec<String>,
        options: RegionOptions<'_>,
    ) -> PyResult<()> {
        let mut builder = lock(&self.0);
        let region = builder
            .cuda_graph(name, members)
            .fuse(options.fuse)
            .slots(options.slots)
            .repeat(options.repeat);
        options.branching.then(|| region.branching());
        options.resident.then(|| region.resident());
        options.until.map(|(flag, limit)| region.until(&flag.get().0, limit));
        options.only_if.map(|flag| region.only_if(&flag.get().0));
        options.shapes.map(|shapes| region.shapes(shapes));
        options.profile.as_ref().map(profile).transpose()?.map(|it| region.profile(it));
        Ok(())
    }

    fn region(
        &self,
        name: String,
        members: Vec<String>,
        bounded_memory: bool,
        latency_budget: Option<Bound<'_, PyAny>>,
        its_profile: Option<Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let budget: Option<Duration> = latency_budget.as_ref().map(seconds).transpose()?;
        let mut builder = lock(&self.0);
        let region = builder.region(name, members);
        bounded_memory.then(|| region.bounded_memory());
        budget.map(|it| region.latency_budget(it));
        its_profile.as_ref().map(profile).transpose()?.map(|it| region.profile(it));
        Ok(())
    }

    fn partition(&self, name: String, members: Vec<String>) {
        lock(&self.0).partition(name, members);
    }

    fn bind(&self, binding: Bind) {
        lock(&self.1).push(binding);
    }

    fn auto_partition_remaining(&self) {
        lock(&self.0).auto_partition_remaining();
    }

    fn restartable(&self, operator: &str) {
        lock(&self.0).restartable(operator);
    }

    fn background(&self, operator: &str) {
        lock(&self.0).background(operator);
    }

    fn depends_on(&self, dependent: &str, dependency: &str) {
        lock(&self.0).depends_on(dependent, dependency);
    }

    fn compile(&self, py: Python<'_>, given: &Bound<'_, PyDict>) -> PyResult<Plan> {
        let bindings = std::mem::take(&mut *lock(&self.1));
        let (builder, options) =
            (std::mem::replace(&mut *lock(&self.0), Graph::builder()), options(given, bindings)?);
        py.detach(|| builder.build().compile(options)).map(Plan::new).map_err(raise)
    }
}
