//! Buffers, flags and parameters of any element type.

use std::any::Any;
use std::sync::Arc;

use hsdk_core::dynamic::{DynElements, DynVal};
use hsdk_core::{DeviceFlag, DeviceParam, Element, ElementType};
use pyo3::prelude::*;

use crate::elements::{dispatch, element, from_bytes};

pub(crate) trait AnyBuffer: Send + Sync {
    fn elements(&self) -> DynElements<'_>;
}

impl<T: Element> AnyBuffer for hsdk_core::Buffer<T> {
    fn elements(&self) -> DynElements<'_> {
        DynElements::writable(self)
    }
}

impl AnyBuffer for DeviceFlag {
    fn elements(&self) -> DynElements<'_> {
        DynElements::writable(self)
    }
}

#[pyclass(frozen, from_py_object, module = "hsdk._native")]
#[derive(Clone)]
pub(crate) struct Buffer(pub(crate) Arc<dyn AnyBuffer>);

#[pymethods]
impl Buffer {
    #[new]
    fn new(bytes: &[u8], #[pyo3(from_py_with = element)] dtype: ElementType) -> PyResult<Self> {
        dispatch!(any, dtype, T => Self(Arc::new(hsdk_core::Buffer::<T>::from_slice(&bytemuck::pod_collect_to_vec(bytes)))))
    }
}

#[pyclass(frozen, module = "hsdk._native")]
pub(crate) struct Flag(pub(crate) DeviceFlag);

#[pymethods]
impl Flag {
    #[new]
    fn new() -> Self {
        Self(DeviceFlag::new())
    }

    fn word(&self) -> Buffer {
        Buffer(Arc::new(self.0.clone()))
    }

    fn trips(&self) -> Buffer {
        Buffer(Arc::new(self.0.trips().clone()))
    }
}

pub(crate) trait AnyParam: Any + Send + Sync {
    fn val(&self) -> DynVal;

    fn set(&self, bytes: &[u8]) -> PyResult<()>;
}

impl<T: Element> AnyParam for DeviceParam<T> {
    fn val(&self) -> DynVal {
        self.val().into()
    }

    fn set(&self, bytes: &[u8]) -> PyResult<()> {
        from_bytes(bytes).map(|value| self.set(value))
    }
}

#[pyclass(frozen, from_py_object, module = "hsdk._native")]
#[derive(Clone)]
pub(crate) struct Param(pub(crate) Arc<dyn AnyParam>);

#[pymethods]
impl Param {
    #[new]
    fn new(bytes: &[u8], #[pyo3(from_py_with = element)] dtype: ElementType) -> PyResult<Self> {
        dispatch!(any, dtype, T => Self(Arc::new(DeviceParam::<T>::new(from_bytes(bytes)?))))
    }

    fn set(&self, bytes: &[u8]) -> PyResult<()> {
        self.0.set(bytes)
    }
}
