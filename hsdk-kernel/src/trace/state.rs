//! The program that this thread is tracing.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::element::{ElementType, Scalar};
use crate::ir::{
    Call, Expand, Id, Instruction, Op, Operands, Program, Range, Size, Stage, check_program,
};

/// The most operations of one closure.
pub const MAX_OPERATIONS: usize = 4096;
/// A kernel has 32,764 bytes of parameters, and some are pointers.
const MAX_SCALAR_BYTES: usize = 32_000;
/// The most trips that a loop makes for one element, with those of the loops around it.
pub(super) const MAX_TRIPS: u64 = 1 << 24;
pub(super) const MAX_NESTING: usize = 8;

/// Why a closure gave no program. Each message continues the name of the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum TraceError {
    #[error("has more than {MAX_OPERATIONS} operations; split it in two")]
    TooManyOperations,
    #[error("uses more than {MAX_SCALAR_BYTES} bytes of host values; split it")]
    TooManyScalars,
    #[error("loops more than {MAX_TRIPS} times for one element; use `reduce` for a long sum")]
    TooManyTrips,
    #[error("has more than {MAX_NESTING} `fold`s inside one another")]
    TooDeep,
    #[error(
        "has an axis of length {0}, which an `i32` cannot index; give it two axes with `reshape`"
    )]
    AxisTooLong(usize),
    #[error("used a `Val` that was made outside its own closure")]
    ForeignValue,
    #[error("gives another number of values than it should, or values of other types")]
    WrongTypes,
    #[error("used a `Val` of a `fold` after its end; return it in the fold's state")]
    EscapedValue,
    #[error("has a `fold` whose range does not lie within that of `i32`")]
    BadRange,
    #[error("divides integers by a host value that is zero")]
    DivisionByZero,
    #[error(
        "may read axis {axis}, of length {extent}, anywhere from {low} to {high}; say what lies beyond it, as in \
        `.border(Border::Clamp).at(..)`"
    )]
    NoBorder { axis: usize, extent: usize, low: i64, high: i64 },
    #[error("may read a table of {len} values anywhere from {low} to {high}; `clamp` the index")]
    BeyondTable { len: usize, low: i64, high: i64 },
    #[error("reads a tensor that has no elements; only `Border::Constant` gives a value there")]
    NothingToRead,
}

impl TraceError {
    /// Whether the closure is right, but too large.
    pub fn is_limit(self) -> bool {
        use TraceError::{AxisTooLong, TooDeep, TooManyOperations, TooManyScalars, TooManyTrips};
        matches!(self, TooManyOperations | TooManyScalars | TooManyTrips | TooDeep | AxisTooLong(_))
    }
}

thread_local! {
    /// Per thread, so that a `Val` needs no lifetime and a constant needs no context.
    pub(super) static TRACE: RefCell<Trace> = RefCell::default();
}

/// The closure that is being traced. Its vectors are reused, so tracing allocates only at first.
#[derive(Default)]
pub(super) struct Trace {
    /// Tells this closure's values from any other's. `None` between closures.
    pub(super) serial: Option<u64>,
    pub(super) program: Program,
    pub(super) scalars: Vec<Scalar>,
    pub(super) extents: SmallVec<[usize; 7]>,
    /// Those of the first instructions, with the values that the scalars have in this call.
    ranges: Vec<Range>,
    /// For each open loop, its trips times those of the loops around it.
    pub(super) trips: Vec<u64>,
    /// The instructions of the loops that have ended.
    pub(super) ended: Vec<std::ops::Range<Id>>,
    operations: usize,
    pub(super) fault: Option<TraceError>,
    /// Every program seen on this thread.
    programs: FxHashSet<Arc<Program>>,
}

/// An instruction of one particular trace.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    serial: Option<u64>,
    id: Id,
}

impl Node {
    /// Adds to the current trace. After a fault it adds nothing, and `finish` tells why.
    pub(super) fn try_derive(
        from: &[Self],
        build: impl FnOnce(&mut Trace, &[Id]) -> Result<Id, TraceError>,
    ) -> Self {
        TRACE.with_borrow_mut(|trace| {
            let serial = trace.serial;
            let result = match trace.fault {
                Some(fault) => Err(fault),
                None if serial.is_none() || from.iter().any(|it| it.serial != serial) => {
                    Err(TraceError::ForeignValue)
                }
                None if from
                    .iter()
                    .any(|it| trace.ended.iter().any(|ended| ended.contains(&it.id))) =>
                {
                    Err(TraceError::EscapedValue)
                }
                None => build(trace, &from.iter().map(|it| it.id).collect::<SmallVec<[_; 8]>>()),
            };
            trace.fault = result.err();
            Self { serial, id: result.unwrap_or(0) }
        })
    }

    pub(super) fn derive<const N: usize>(
        from: [Self; N],
        build: impl FnOnce(&mut Trace, [Id; N]) -> Id,
    ) -> Self {
        Self::try_derive(&from, |trace, _| Ok(build(trace, from.map(|it| it.id))))
    }

    /// Like [`Self::derive`], and counts as one operation however many instructions it takes.
    pub(super) fn operation<const N: usize>(
        from: [Self; N],
        build: impl FnOnce(&mut Trace, [Id; N]) -> Id,
    ) -> Self {
        Self::try_derive(&from, |trace, _| {
            trace.count_operation()?;
            Ok(build(trace, from.map(|it| it.id)))
        })
    }

    /// Its instruction, if it belongs to this trace.
    pub(super) fn instruction(self, trace: &Trace) -> Option<Instruction> {
        trace.code().get(self.id).copied().filter(|_| self.serial == trace.serial)
    }
}

impl Expand for Trace {
    fn push(&mut self, ty: ElementType, op: Op) -> Id {
        let code = &mut self.stage_mut().code;
        code.push(Instruction { ty, op });
        code.len() - 1
    }

    fn type_of(&self, id: Id) -> ElementType {
        self.code()[id].ty
    }
}

impl Trace {
    pub(super) fn reset(&mut self, extents: &[usize]) {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        self.serial = Some(SERIALS.fetch_add(1, Ordering::Relaxed));
        self.program.stages.resize_with(1, Stage::default);
        self.stage_mut().code.clear();
        self.stage_mut().domain.clear();
        self.program.tensors.clear();
        self.program.scalars.clear();
        (self.program.inputs, self.program.outputs) = (0, 0);
        self.scalars.clear();
        self.ranges.clear();
        self.trips.clear();
        self.ended.clear();
        (self.extents, self.operations, self.fault) = (extents.into(), 0, None);
    }

    pub(super) fn code(&self) -> &[Instruction] {
        self.program.stages.first().map_or(&[], |stage| &stage.code)
    }

    pub(super) fn stage_mut(&mut self) -> &mut Stage {
        &mut self.program.stages[0]
    }

    pub(super) fn count_operation(&mut self) -> Result<(), TraceError> {
        self.operations += 1;
        if self.operations > MAX_OPERATIONS { Err(TraceError::TooManyOperations) } else { Ok(()) }
    }

    /// Makes it an argument, and returns its index among those.
    pub(super) fn argument(&mut self, value: Scalar) -> usize {
        self.scalars.push(value);
        self.program.scalars.push(value.ty());
        self.scalars.len() - 1
    }

    pub(super) fn use_argument(&mut self, scalar: usize) -> Id {
        self.push(self.scalars[scalar].ty(), Op::Scalar(scalar))
    }

    pub(super) fn scalar(&mut self, value: Scalar) -> Id {
        let scalar = self.argument(value);
        self.use_argument(scalar)
    }

    pub(super) fn size(&mut self, size: usize) -> Size {
        Size::Argument(self.argument(Scalar::new(size.cast_signed() as i64)))
    }

    pub(super) fn is_host_zero(&self, id: Id) -> bool {
        match self.code()[id].op {
            Op::Scalar(index) => self.scalars[index].bytes().iter().all(|&byte| byte == 0),
            Op::Cast(from) => self.is_host_zero(from),
            _ => false,
        }
    }

    /// The least and the greatest value that an `i32` can have in this call.
    pub(super) fn bounds(&mut self, id: Id) -> [i64; 2] {
        while self.ranges.len() <= id {
            let instruction = self.code()[self.ranges.len()];
            let known = match instruction.op {
                Op::Axis(axis) => Some(Range::below(self.extents[axis] as i128)),
                Op::Scalar(scalar) => self.scalars[scalar].integer().map(Range::point),
                _ => None,
            };
            self.ranges
                .push(known.unwrap_or_else(|| Range::of(instruction, self.code(), &self.ranges)));
        }
        [self.ranges[id].low, self.ranges[id].high]
            .map(|end| end.try_into().expect("it is an `i32`"))
    }

    /// Whether nothing that is being traced now will ever be evaluated.
    pub(super) fn is_unreached(&self) -> bool {
        self.extents.contains(&0) || self.trips.last() == Some(&0)
    }

    pub(super) fn finish<O>(
        &mut self,
        inputs: Operands<O>,
        outputs: Operands<O>,
    ) -> Result<Call<O>, TraceError> {
        self.serial = None;
        self.fault.map_or(Ok(()), Err)?;
        // A kernel with more parameters than it is given arguments would be undefined behaviour.
        let fits = (self.program.inputs, self.program.outputs) == (inputs.len(), outputs.len());
        if !fits || !self.trips.is_empty() {
            return Err(TraceError::ForeignValue);
        }
        // The first is the length of the first axis.
        let sizes = self.program.scalars.iter().skip(1).map(|ty| ty.size());
        if sizes.fold(0_usize, |bytes, size| bytes.next_multiple_of(size) + size) > MAX_SCALAR_BYTES
        {
            return Err(TraceError::TooManyScalars);
        }
        self.program.seal();
        let program = self.programs.get(&self.program).cloned().unwrap_or_else(|| {
            check_program(&self.program).expect("tracing gives valid programs");
            let program = Arc::new(self.program.clone());
            self.programs.insert(Arc::clone(&program));
            program
        });
        Ok(Call { program, inputs, outputs, scalars: self.scalars.as_slice().into() })
    }
}
