//! A number that is either fixed, or changed while the graph runs.

use hsdk_core::prelude::*;

/// What an operator takes where a running graph may want another value. Pass an `f32`, or a `DeviceParam<f32>`.
#[derive(Clone, Debug)]
pub enum Setting {
    /// It never changes, and `compile` checks it.
    Fixed(f32),
    /// Any thread may set it, to any value.
    Live(DeviceParam<f32>),
}

impl From<f32> for Setting {
    fn from(value: f32) -> Self {
        Self::Fixed(value)
    }
}

impl From<DeviceParam<f32>> for Setting {
    fn from(parameter: DeviceParam<f32>) -> Self {
        Self::Live(parameter)
    }
}

impl Setting {
    pub(crate) fn val(&self) -> Val<f32> {
        match self {
            Self::Fixed(value) => (*value).into(),
            Self::Live(parameter) => parameter.val(),
        }
    }

    pub(crate) fn check(&self, check: impl FnOnce(f32) -> Result<()>) -> Result<()> {
        if let Self::Fixed(value) = *self { check(value) } else { Ok(()) }
    }
}
