//! Turns a closure into a [`Program`](crate::ir::Program), by calling it on symbolic values.
//!
//! Extents, strides and all other host values become arguments, so one program serves them all. A call is only
//! sound with operands that hold every element of the [`Geometry`] that was traced for each.

mod access;
mod complex;
mod dynamic;
mod fold;
mod ops;
mod random;
mod reduce;
mod reductions;
mod state;
mod table;
mod val;

pub use access::{Border, Input, Results, axis, element, is_own_point, uniform, unread};
pub use complex::ComplexPart;
pub use dynamic::{DynResults, DynVal, dyn_element};
pub use fold::{Initial, State, fold};
pub use ops::Operand;
pub use random::{Random, random};
pub use reduce::{Placed, count, reduce};
pub use reductions::{ArgMax, ArgMin, Max, Min, Reduction, Sum};
pub use state::{MAX_OPERATIONS, TraceError};
use state::{TRACE, Trace};
pub use table::{Table, table};
pub use val::Val;

use crate::element::ElementType;
use crate::geometry::Geometry;
use crate::ir::{Call, Operands, Size, Traversal};

/// The points at which a closure is evaluated.
#[derive(Clone, Copy, Debug)]
pub enum Domain<'a> {
    /// So many, in tensors that are all dense.
    Row(usize),
    /// All with an index below these extents.
    Box(&'a [usize]),
    /// As many as this has elements. They only [`count`].
    Counted(&'a Geometry),
}

/// Calls `body`, which makes its inputs, then gives a result to each output, and returns the operands of both.
pub fn stage<O>(
    domain: Domain<'_>,
    body: impl FnOnce() -> [Operands<O>; 2],
) -> Result<Call<O>, TraceError> {
    let serial = TRACE.with_borrow_mut(|trace| {
        match domain {
            Domain::Row(len) => trace.begin(&[len], Traversal::Elementwise),
            Domain::Box(extents) => trace.begin(extents, Traversal::Flat),
            Domain::Counted(geometry) => reduce::begin_counting(trace, geometry),
        }
        trace.serial
    });
    let [inputs, outputs] = body();
    // The body may have begun a trace of its own, whose accesses say nothing about these operands.
    TRACE.with_borrow_mut(|trace| {
        if trace.serial == serial {
            trace.finish(inputs, outputs)
        } else {
            Err(TraceError::ForeignValue)
        }
    })
}

/// Whether the closure that is being traced is already sure to be refused.
pub fn has_failed() -> bool {
    TRACE.with_borrow(|trace| trace.fault.is_some())
}

/// A copy between two dense operands, as work that can be fused.
#[expect(clippy::missing_panics_doc, reason = "only a closure of the user's can be refused")]
pub fn copy<O>(ty: ElementType, len: usize, source: O, target: O) -> Call<O> {
    let geometry = Geometry::dense(&[len]);
    let call = stage(Domain::Row(len), || {
        TRACE.with_borrow_mut(|trace| {
            let value = trace.element(ty, &geometry);
            trace.store(value, &geometry);
        });
        [source, target].map(|it| [it].into_iter().collect())
    });
    call.expect("it is short")
}

/// The same for setting each element of a dense operand.
#[expect(clippy::missing_panics_doc, reason = "only a closure of the user's can be refused")]
pub fn fill<O>(value: crate::Scalar, len: usize, target: O) -> Call<O> {
    let call = stage(Domain::Row(len), || {
        TRACE.with_borrow_mut(|trace| {
            let value = trace.scalar(value);
            trace.store(value, &Geometry::dense(&[len]));
        });
        [Operands::new(), [target].into_iter().collect()]
    });
    call.expect("it is short")
}

impl Trace {
    fn begin(&mut self, extents: &[usize], traversal: Traversal) {
        self.reset(extents);
        for (axis, &extent) in extents.iter().enumerate() {
            // The channels of a picture, which a thread then takes together.
            let is_small_last = axis > 0 && axis + 1 == extents.len() && extent <= 4;
            let size = if is_small_last { Size::Fixed(extent) } else { self.size(extent) };
            self.stage_mut().domain.push(size);
        }
        self.stage_mut().traversal = traversal;
    }
}
