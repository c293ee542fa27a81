//! Makes each stock operator from the fields of its Python class, for the element type of its input.

mod fields;
mod pictures;
mod signals;
mod transfers;

use fields::Fields;
use hsdk_core::Code;
use pyo3::prelude::*;

use crate::error::refuse;
use crate::graph::Operator;
use crate::ports::Tensor;

/// Boxes the operator that the body gives with `$T` as the type that `$element` names.
macro_rules! boxed {
    ($class:ident, $element:expr, $T:ident => $body:expr) => {
        $crate::elements::dispatch!($class, $element, $T => hsdk_core::dynamic::BoxedOperator::new($body))?
    };
}
use boxed;

#[pyfunction]
pub(crate) fn stock(
    kind: &str,
    fields: Bound<'_, PyAny>,
    input: Option<Tensor>,
) -> PyResult<Operator> {
    let fields = Fields(fields);
    let Some(input) = input.map(Tensor::info) else {
        return Operator::new(Ok(transfers::replay(&fields)?));
    };
    for make in [pictures::make, signals::make, transfers::make] {
        if let Some(operator) = make(kind, &fields, input)? {
            return Operator::new(Ok(operator));
        }
    }
    Err(refuse(Code::Malformed, format!("there is no stock operator `{kind}`")))
}
