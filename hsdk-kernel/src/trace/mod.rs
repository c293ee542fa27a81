//! Turns a closure into a [`Program`](crate::ir::Program), by calling it on symbolic values.

mod lower;
mod ops;
mod state;
mod val;

pub use state::{MAX_OPERATIONS, TraceError};
use state::{TRACE, Trace};
pub use val::{Results, Val};

use crate::element::Element;
use crate::ir::{Map, Op, Operands};

/// Calls `function`, which takes each input in turn by [`input`] or [`uniform`], and returns a value
/// for each output.
pub fn map<O, R: Results>(
    len: usize,
    inputs: Operands<O>,
    outputs: Operands<O>,
    function: impl FnOnce() -> R,
) -> Result<Map<O>, TraceError> {
    TRACE.with_borrow_mut(Trace::begin);
    function().store();
    TRACE.with_borrow_mut(|trace| {
        let program = trace.finish(inputs.len(), outputs.len())?;
        Ok(Map { program, len, inputs, outputs, scalars: trace.scalars.as_slice().into() })
    })
}

/// The next input's element at the index that is being computed.
pub fn input<T: Element>() -> Val<T> {
    Val::next_input(Op::Input)
}

/// The next input's only element.
pub fn uniform<T: Element>() -> Val<T> {
    Val::next_input(Op::Uniform)
}
