//! Reads the parameters of a stock operator.

use std::any::Any;

use hsdk_core::{Border, Code, DeviceParam, Element, ElementType};
use hsdk_ops::Setting;
use pyo3::prelude::*;

use crate::elements::{choose, from_bytes, name_of};
use crate::error::refuse;
use crate::state::Param;

pub(super) struct Fields<'py>(pub(super) Bound<'py, PyAny>);

impl<'py> Fields<'py> {
    pub(super) fn with<T>(
        &self,
        name: &str,
        read: impl FnOnce(&Bound<'py, PyAny>) -> PyResult<T>,
    ) -> PyResult<T> {
        read(&self.0.getattr(name)?).map_err(|error| {
            refuse(Code::ShapeRefused, format!("its `{name}`: {}", error.value(self.0.py())))
        })
    }

    pub(super) fn get<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<T> {
        self.with(name, |it| it.extract().map_err(Into::into))
    }

    pub(super) fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> PyResult<T> {
        self.with(name, |it| choose(it, choices))
    }

    /// A number that a `T` can hold.
    pub(super) fn element<T: Element>(&self, name: &str) -> PyResult<T> {
        self.with(name, element)
    }

    pub(super) fn elements<T: Element>(&self, name: &str) -> PyResult<Vec<T>> {
        self.with(name, |it| it.try_iter()?.map(|it| element(&it?)).collect())
    }

    /// The name of a rule, or a constant.
    pub(super) fn border<T: Element>(&self) -> PyResult<Border<T>> {
        let rules = [("clamp", Border::Clamp), ("mirror", Border::Mirror), ("wrap", Border::Wrap)];
        self.with("border", |it| {
            if it.extract::<&str>().is_ok() {
                choose(it, &rules)
            } else {
                element(it).map(Border::Constant)
            }
        })
    }

    /// A number, or an `hsdk.Param`.
    pub(super) fn setting(&self, name: &str) -> PyResult<Setting> {
        self.with(name, |it| {
            let Some(param) = it.getattr_opt("_param")? else {
                return it.extract().map(Setting::Fixed);
            };
            let param = param.extract::<Param>()?;
            let param = (&*param.0 as &dyn Any).downcast_ref::<DeviceParam<f32>>().cloned();
            param.map(Setting::Live).ok_or_else(|| {
                pyo3::exceptions::PyTypeError::new_err("the parameter must be a float32")
            })
        })
    }
}

fn element<T: Element>(number: &Bound<'_, PyAny>) -> PyResult<T> {
    let bytes = number
        .py()
        .import("hsdk._dtypes")?
        .call_method1("to_bytes", (number, name_of(ElementType::of::<T>())))?;
    from_bytes(bytes.extract()?)
}
