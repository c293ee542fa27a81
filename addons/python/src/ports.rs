//! What a port carries, as both halves describe it.

use hsdk_core::dynamic::{
    Carries, DynInput, DynOutput, DynTrigger, Interface, MemoryKind, TensorInfo,
};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::elements::{choose, element, extents, name_of};

/// What a port without tensors carries.
pub(crate) type Object = Py<PyAny>;

const MEMORIES: [(&str, MemoryKind); 3] = [
    ("device", MemoryKind::Device),
    ("pinned", MemoryKind::Pinned),
    ("pageable", MemoryKind::Pageable),
];

fn memory(name: &Bound<'_, PyAny>) -> PyResult<MemoryKind> {
    choose(name, &MEMORIES)
}

/// An `hsdk.Tensor`.
#[derive(Clone, Copy, FromPyObject)]
pub(crate) struct Tensor {
    #[pyo3(from_py_with = extents)]
    shape: hsdk_core::dynamic::Extents,
    #[pyo3(from_py_with = element)]
    dtype: hsdk_core::ElementType,
    #[pyo3(from_py_with = memory)]
    memory: MemoryKind,
    /// Whether a frame may be smaller.
    pub(crate) varying: bool,
}

impl Tensor {
    pub(crate) fn info(self) -> TensorInfo {
        TensorInfo { element: self.dtype, extents: self.shape, memory: self.memory }
    }
}

/// The shape, the dtype and the memory.
pub(crate) type Described<'py> = (Bound<'py, PyTuple>, &'static str, String);

pub(crate) fn describe(py: Python<'_>, tensor: TensorInfo) -> PyResult<Described<'_>> {
    Ok((PyTuple::new(py, &*tensor.extents)?, name_of(tensor.element), tensor.memory.to_string()))
}

/// A name, and a tensor unless it carries objects.
pub(crate) type Port = (String, Option<Tensor>);

pub(crate) fn carries(tensor: Option<Tensor>) -> Carries {
    tensor.map_or_else(|| Carries::values::<Object>("object"), |it| Carries::Tensors(it.info()))
}

/// An operator with these ports, which runs when each input has a sample. With none, it runs whenever it can.
pub(crate) fn interface(inputs: &[Port], outputs: &[Port]) -> Interface {
    let input = |(name, tensor): &Port| DynInput {
        name: name.clone(),
        carries: carries(*tensor),
        optional: false,
        latest: false,
    };
    let output = |(name, tensor): &Port| DynOutput {
        name: name.clone(),
        carries: carries(*tensor),
        max_emits: 1,
    };
    Interface {
        inputs: inputs.iter().map(input).collect(),
        outputs: outputs.iter().map(output).collect(),
        trigger: [DynTrigger::Spin, DynTrigger::AnyInput]
            .get(inputs.len())
            .copied()
            .unwrap_or(DynTrigger::All),
        complete_after: None,
    }
}
