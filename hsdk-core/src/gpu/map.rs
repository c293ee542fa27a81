//! Checks a `map`'s operands, and has its closure traced.

use hsdk_kernel::trace::{self, TraceError};

use super::operands::{MapInputs, MapOutputs};
use super::shapes::Shapes;
use crate::base::{Code, Error, Failure, Result};
use crate::command::{Map, Operands};
use crate::tensor::Operand;

pub(super) fn trace_map<I: MapInputs, O: MapOutputs>(
    input_list: &I,
    output_list: &O,
    function: impl FnOnce(I::Values) -> O::Values,
) -> Result<Map> {
    let (mut inputs, mut outputs) = (Operands::new(), Operands::new());
    let mut shapes = Shapes::default();
    input_list.append_to(&mut inputs, &mut shapes);
    output_list.append_to(&mut outputs, &mut shapes);
    let len = outputs[0].len();
    if inputs.iter().chain(&outputs).any(|operand| operand.len() != len && !operand.is_param()) {
        let [inputs, outputs] = [inputs, outputs].map(|side| {
            side.iter().filter(|it| !it.is_param()).map(Operand::len).collect::<Vec<_>>()
        });
        return Err(Failure::msg(format_args!(
            "`map` needs equal lengths, but its inputs have {inputs:?} elements and its outputs {outputs:?}"
        )));
    }
    shapes.check("map")?;
    let repeats =
        |&place: &usize| outputs[..place].iter().any(|earlier| earlier.aliases(&outputs[place]));
    if let Some(place) = (1..outputs.len()).find(repeats) {
        return Err(Failure::msg(format_args!(
            "`map` is given one output twice, so result {place} would overwrite an earlier one"
        )));
    }
    trace::map(len, inputs, outputs, || function(I::load())).map_err(|error| match error {
        TraceError::ForeignValue | TraceError::DivisionByZero => error.into(),
        TraceError::TooManyOperations | TraceError::TooManyScalars => {
            Error::new(Code::LimitExceeded, error.to_string()).into()
        }
    })
}
