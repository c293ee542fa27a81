//! The program that this thread is tracing.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::element::Scalar;
use crate::ir::{Id, Program};

/// The most operations of one closure.
pub const MAX_OPERATIONS: usize = 4096;
/// A kernel has 32,764 bytes of parameters, and some are pointers.
const MAX_SCALAR_BYTES: usize = 32_000;

/// Why a closure gave no program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum TraceError {
    #[error("a `map` has more than {MAX_OPERATIONS} operations; split it in two")]
    TooManyOperations,
    #[error("a `map` uses more than {MAX_SCALAR_BYTES} bytes of host values; split it")]
    TooManyScalars,
    #[error("`map` used a `Val` that was made outside its own closure")]
    ForeignValue,
    #[error("`map` divides integers by a host value that is zero")]
    DivisionByZero,
}

thread_local! {
    /// Per thread, so that a `Val` needs no lifetime and a constant needs no context.
    pub(super) static TRACE: RefCell<Trace> = RefCell::default();
}

/// The `map` that is being traced. Its vectors are reused, so tracing allocates only at first.
#[derive(Default)]
pub(super) struct Trace {
    /// Tells this `map`'s values from any other's. `None` between `map`s.
    serial: Option<u64>,
    pub(super) program: Program,
    pub(super) scalars: Vec<Scalar>,
    pub(super) inputs: usize,
    operations: usize,
    saw_foreign_value: bool,
    pub(super) divides_by_zero: bool,
    /// Every program seen on this thread.
    programs: HashSet<Arc<Program>>,
}

/// An instruction of one particular trace.
#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    serial: Option<u64>,
    id: Id,
}

impl Node {
    /// Adds to the current trace. After a fault it adds nothing, and `finish` tells why.
    pub(super) fn derive<const N: usize>(
        from: [Self; N],
        build: impl FnOnce(&mut Trace, [Id; N]) -> Id,
    ) -> Self {
        TRACE.with_borrow_mut(|trace| {
            let serial = trace.serial;
            trace.saw_foreign_value |= from.iter().any(|node| node.serial != serial);
            let sound =
                serial.is_some() && !trace.saw_foreign_value && trace.operations <= MAX_OPERATIONS;
            Self { serial, id: if sound { build(trace, from.map(|node| node.id)) } else { 0 } }
        })
    }

    /// Like [`Self::derive`], and counts as one operation however many instructions it takes.
    pub(super) fn operation<const N: usize>(
        from: [Self; N],
        build: impl FnOnce(&mut Trace, [Id; N]) -> Id,
    ) -> Self {
        Self::derive(from, |trace, ids| {
            trace.operations += 1;
            build(trace, ids)
        })
    }
}

impl Trace {
    pub(super) fn begin(&mut self) {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        self.serial = Some(SERIALS.fetch_add(1, Ordering::Relaxed));
        self.program.instructions.clear();
        self.program.results.clear();
        self.scalars.clear();
        (self.inputs, self.operations) = (0, 0);
        (self.saw_foreign_value, self.divides_by_zero) = (false, false);
    }

    pub(super) fn finish(
        &mut self,
        inputs: usize,
        outputs: usize,
    ) -> Result<Arc<Program>, TraceError> {
        let was_tracing = self.serial.take().is_some();
        if self.operations > MAX_OPERATIONS {
            return Err(TraceError::TooManyOperations);
        }
        // A kernel with more parameters than it is given arguments would be undefined behaviour.
        let fits = (self.inputs, self.program.results.len()) == (inputs, outputs);
        if !was_tracing || self.saw_foreign_value || !fits {
            return Err(TraceError::ForeignValue);
        }
        if self.divides_by_zero {
            return Err(TraceError::DivisionByZero);
        }
        let bytes = self.scalars.iter().fold(0_usize, |bytes, scalar| {
            bytes.next_multiple_of(scalar.ty().size()) + scalar.ty().size()
        });
        if bytes > MAX_SCALAR_BYTES {
            return Err(TraceError::TooManyScalars);
        }
        self.program.seal();
        if let Some(known) = self.programs.get(&self.program) {
            return Ok(Arc::clone(known));
        }
        let program = Arc::new(self.program.clone());
        self.programs.insert(Arc::clone(&program));
        Ok(program)
    }
}
