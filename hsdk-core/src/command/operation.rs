//! GPU work as data: what is recorded, captured and replayed.

use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use hsdk_kernel::{Scalar, ir};

use super::argument::{Argument, ArgumentList, RawStream};
use super::kernel_code::KernelCode;
use super::launch_config::LaunchConfig;
use super::semaphore::SemaphoreUse;
use crate::base::{Address, Error, Result};
use crate::order::Access;
use crate::tensor::Operand;

pub(crate) type Call = ir::Call<Operand>;
pub(crate) type Operands = ir::Operands<Operand>;

/// One piece of GPU work, with its lengths checked.
pub(crate) enum Operation<'a> {
    /// `value` has at most 32 bits, and is repeated over the target's bytes.
    Fill {
        target: Operand,
        value: Scalar,
    },
    Copy {
        source: Operand,
        target: Operand,
        transfer: Option<Transfer>,
    },
    /// A copy with gaps, whose rows lie within both operands.
    CopyRows {
        source: Operand,
        target: Operand,
        rows: Rows,
    },
    /// A kernel that hsdk generates.
    Traced(Call),
    /// Adds one to a `u32` in pinned memory, once the host can see all earlier work.
    Ring {
        counter: Operand,
    },
    /// Comes after all earlier work, and before all later work.
    Semaphore(SemaphoreUse),
    /// Writes bytes that travel in the operation itself, so many bytes into the target.
    Store {
        target: Operand,
        offset: usize,
        bytes: [u8; STORE_BYTES],
    },
    Launch {
        kernel: Arc<KernelCode>,
        config: LaunchConfig,
        arguments: ArgumentList,
    },
    Raw {
        arguments: ArgumentList,
        call: RawCall<'a>,
        kind: RawKind,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RawKind {
    Plain,
    /// The host back end may call it, without a stream.
    WithTwin,
    /// It adds a graph that other code has captured.
    ChildGraph,
}

impl RawKind {
    /// Whether it may touch memory that it does not name, and that other members' closures touch too.
    pub(crate) fn may_share_state(self) -> bool {
        self != Self::ChildGraph
    }
}

/// So many rows of so many bytes. Each pair has bytes of the source and of the target, and no pitch is shorter than a row.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Rows {
    pub(crate) pitches: [usize; 2],
    pub(crate) bytes: usize,
    pub(crate) count: usize,
}

impl Rows {
    /// For the source and the target, the address of the first row and the pitch.
    pub(crate) fn ends(&self, operands: [&Operand; 2]) -> [(Address, usize); 2] {
        [0, 1].map(|side| (operands[side].address(), self.pitches[side]))
    }
}

/// What one [`Operation::Store`] writes.
pub(crate) const STORE_BYTES: usize = 64;

/// Marks the copy of an `Upload` or a `Download`, which a region makes once in each launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Transfer {
    Upload,
    Download,
}

type RawFn = dyn Fn(Option<RawStream>, &[Argument]) -> Result<()>;

/// A `raw` closure, boxed only when a recording has to keep it.
#[derive(Clone)]
pub(crate) enum RawCall<'a> {
    Lent(&'a RawFn),
    Kept(Rc<RawFn>),
}

impl Deref for RawCall<'_> {
    type Target = RawFn;

    fn deref(&self) -> &RawFn {
        match self {
            Self::Lent(call) => *call,
            Self::Kept(call) => &**call,
        }
    }
}

impl<'a> Operation<'a> {
    /// Whether it would change nothing.
    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Fill { target, .. } => target.len() == 0,
            Self::Copy { source, target, .. } => target.len() == 0 || source.aliases(target),
            Self::Traced(call) => call.points() == 0,
            Self::Launch { config, .. } => config.grid.contains(&0),
            Self::CopyRows { .. }
            | Self::Ring { .. }
            | Self::Semaphore(_)
            | Self::Store { .. }
            | Self::Raw { .. } => false,
        }
    }

    /// Whether it is the user's own code, which may also read what it may write.
    pub(crate) fn is_opaque(&self) -> bool {
        matches!(self, Self::Launch { .. } | Self::Raw { .. })
    }

    /// The same work on other operands, which must have the same types and lengths.
    pub(crate) fn rebound(&self, mut other: impl FnMut(&Operand) -> Operand) -> Operation<'a> {
        let mut rebind = |argument: &Argument| match argument {
            Argument::Read(operand) => Argument::Read(other(operand)),
            Argument::Write(operand) => Argument::Write(other(operand)),
            Argument::Scalar(scalar) => Argument::Scalar(*scalar),
        };
        match self {
            Self::Fill { target, value } => {
                Operation::Fill { target: other(target), value: *value }
            }
            Self::Copy { source, target, transfer } => Operation::Copy {
                source: other(source),
                target: other(target),
                transfer: *transfer,
            },
            Self::CopyRows { source, target, rows } => {
                Operation::CopyRows { source: other(source), target: other(target), rows: *rows }
            }
            Self::Ring { counter } => Operation::Ring { counter: other(counter) },
            Self::Semaphore(it) => Operation::Semaphore(it.clone()),
            Self::Store { target, offset, bytes } => {
                Operation::Store { target: other(target), offset: *offset, bytes: *bytes }
            }
            Self::Traced(call) => Operation::Traced(Call {
                program: Arc::clone(&call.program),
                inputs: call.inputs.iter().map(&mut other).collect(),
                outputs: call.outputs.iter().map(&mut other).collect(),
                scalars: call.scalars.clone(),
            }),
            Self::Launch { kernel, config, arguments } => Operation::Launch {
                kernel: Arc::clone(kernel),
                config: *config,
                arguments: arguments.iter().map(&mut rebind).collect(),
            },
            Self::Raw { arguments, call, kind } => Operation::Raw {
                arguments: arguments.iter().map(&mut rebind).collect(),
                call: call.clone(),
                kind: *kind,
            },
        }
    }

    /// `None` for `raw`, which may only borrow its closure.
    #[cfg(feature = "_simulator")]
    pub(crate) fn into_owned(self) -> Option<Operation<'static>> {
        Some(match self {
            Self::Fill { target, value } => Operation::Fill { target, value },
            Self::Copy { source, target, transfer } => Operation::Copy { source, target, transfer },
            Self::CopyRows { source, target, rows } => Operation::CopyRows { source, target, rows },
            Self::Ring { counter } => Operation::Ring { counter },
            Self::Semaphore(it) => Operation::Semaphore(it),
            Self::Store { target, offset, bytes } => Operation::Store { target, offset, bytes },
            Self::Traced(call) => Operation::Traced(call),
            Self::Launch { kernel, config, arguments } => {
                Operation::Launch { kernel, config, arguments }
            }
            Self::Raw { .. } => return None,
        })
    }

    /// Tells each operand's storage of its use, the reads before the writes.
    #[inline]
    pub(crate) fn note_uses(&self) -> Result<(), Error> {
        let note = |operands: &[Operand], access| {
            operands.iter().try_for_each(|it| it.storage.note(access))
        };
        let (reads, writes, arguments) = self.parts();
        for (operand, access) in arguments.iter().filter_map(Argument::operand) {
            // A kernel may read state through a pointer that it may write through.
            if access == Access::Read {
                operand.storage.note(access)?;
            } else {
                operand.storage.note_user(Access::Read);
            }
        }
        note(reads, Access::Read)?;
        note(writes, Access::Write)?;
        arguments.iter().try_for_each(|it| {
            if let Argument::Write(it) = it { it.storage.note(Access::Write) } else { Ok(()) }
        })
    }

    /// What it reads, what it writes, and its arguments.
    #[inline]
    fn parts(&self) -> (&[Operand], &[Operand], &[Argument]) {
        use std::slice::from_ref;
        match self {
            Self::Fill { target, .. }
            | Self::Store { target, .. }
            | Self::Ring { counter: target } => (&[], from_ref(target), &[]),
            Self::Copy { source, target, .. } | Self::CopyRows { source, target, .. } => {
                (from_ref(source), from_ref(target), &[])
            }
            Self::Semaphore(_) => (&[], &[], &[]),
            Self::Traced(call) => (&call.inputs, &call.outputs, &[]),
            Self::Launch { arguments, .. } | Self::Raw { arguments, .. } => (&[], &[], arguments),
        }
    }

    /// Everything that it touches, and how.
    pub(crate) fn operands(&self) -> impl Iterator<Item = (&Operand, Access)> {
        let (reads, writes, arguments) = self.parts();
        let reads = reads.iter().map(|operand| (operand, Access::Read));
        let writes = writes.iter().map(|operand| (operand, Access::Write));
        reads.chain(writes).chain(arguments.iter().filter_map(Argument::operand))
    }
}
