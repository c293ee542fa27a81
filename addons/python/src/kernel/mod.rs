//! The operator that replays a traced Python function on the safe kernels, and so needs no Python to record.

mod evaluate;
mod functions;
mod program;
mod record;

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use hsdk_core::dynamic::{BoxedOperator, DynCapture, DynElements, DynTrigger, DynViews, Extents};
use hsdk_core::{Gpu, Result};
use program::Program;
use pyo3::prelude::*;

use crate::call::call;
use crate::error::in_python;
use crate::graph::Operator;
use crate::options::seconds;
use crate::ports::{Object, Port, interface};

/// A region has fewer shapes than this, and elsewhere one that is forgotten is traced again.
const MOST_PROGRAMS: usize = 1024;

struct Kernel {
    /// Takes the shapes of the inputs, and gives the program.
    trace: Object,
    programs: RefCell<HashMap<Vec<Extents>, Arc<Program>>>,
}

#[pyfunction]
pub(crate) fn kernel(
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    period: Option<Bound<'_, PyAny>>,
    complete_after: Option<u64>,
    trace: Object,
) -> PyResult<Operator> {
    let mut interface = interface(&inputs, &outputs);
    interface.trigger =
        period.as_ref().map(seconds).transpose()?.map_or(interface.trigger, DynTrigger::Clock);
    interface.complete_after = complete_after;
    Operator::new(BoxedOperator::capture(interface, Kernel { trace, programs: RefCell::default() }))
}

impl Kernel {
    fn program(&self, inputs: Vec<Extents>) -> Result<Arc<Program>> {
        let mut programs = self.programs.borrow_mut();
        if let Some(known) = programs.get(&inputs) {
            return Ok(Arc::clone(known));
        }
        let shapes: Vec<_> = inputs.iter().map(|it| it.to_vec()).collect();
        let program =
            Arc::new(in_python(|py| call(self.trace.bind(py), (shapes,))?.extract::<Program>())?);
        if programs.len() == MOST_PROGRAMS {
            programs.clear();
        }
        programs.insert(inputs, Arc::clone(&program));
        Ok(program)
    }
}

impl DynCapture for Kernel {
    fn shape(&self, output: usize, inputs: &[Option<Extents>]) -> Result<Extents> {
        Ok(self.program(inputs.iter().flatten().copied().collect())?.outputs[output].0)
    }

    fn record(&self, io: DynViews<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let inputs = io.inputs()?;
        let program = self.program(inputs.iter().map(DynElements::extents).collect())?;
        record::record(&program, [inputs, io.outputs()?].concat(), gpu)
    }
}
