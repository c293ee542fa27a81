//! Programs and their stages.

use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::op::{Effect, Id, Instruction, Op};
use crate::element::{ElementType, Scalar};

/// The work of one kernel. It holds no host values apart from frozen integers, so it identifies the kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    /// Each launch looks its kernel up by this.
    digest: u64,
    /// The inputs, the outputs, and then what exists only as tiles.
    pub(crate) tensors: Vec<Tensor>,
    pub(crate) inputs: usize,
    pub(crate) outputs: usize,
    pub(crate) scalars: Vec<ElementType>,
    /// Each after the first needs only one block, and is run by the last to finish the first.
    pub(crate) stages: Vec<Stage>,
    /// The output that tells which block that is, if there are several.
    pub(crate) counter: Option<usize>,
}

impl Hash for Program {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.digest);
    }
}

impl Program {
    pub(crate) fn new(
        tensors: Vec<Tensor>,
        [inputs, outputs]: [usize; 2],
        scalars: Vec<ElementType>,
        stages: Vec<Stage>,
        counter: Option<usize>,
    ) -> Self {
        let mut this = Self { digest: 0, tensors, inputs, outputs, scalars, stages, counter };
        this.seal();
        this
    }

    /// Brings the digest up to date.
    pub(crate) fn seal(&mut self) {
        let Self { digest: _, tensors, inputs, outputs, scalars, stages, counter } = &*self;
        self.digest = FxBuildHasher.hash_one((tensors, inputs, outputs, scalars, stages, counter));
    }

    /// How many of its stages are computed into shared memory.
    pub fn tiles(&self) -> usize {
        self.stages.iter().map(|stage| stage.family().len() - 1).sum()
    }

    /// Whether it only computes each element from those at the same position, in tensors of any one length.
    pub fn is_elementwise(&self) -> bool {
        matches!(&self.stages[..], [stage] if stage.traversal == Traversal::Elementwise)
    }
}

/// What a program knows of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tensor {
    pub(crate) element: ElementType,
    pub(crate) len: Option<usize>,
    /// Whether it starts at a multiple of 16 bytes.
    pub(crate) is_aligned: bool,
    /// Whether each access crosses the bus.
    pub(crate) is_remote: bool,
}

impl Tensor {
    pub(crate) fn unknown(element: ElementType) -> Self {
        Self { element, len: None, is_aligned: false, is_remote: false }
    }
}

/// A number that is compiled in, or the index of the `i64` scalar that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Size {
    Fixed(usize),
    Argument(usize),
}

pub(crate) type Sizes = SmallVec<[Size; 6]>;

impl Size {
    #[inline]
    pub(crate) fn value(self, scalars: &[Scalar]) -> usize {
        match self {
            Self::Fixed(size) => size,
            Self::Argument(scalar) => scalars[scalar].get(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Stage {
    pub(crate) domain: Sizes,
    pub(crate) code: Vec<Instruction>,
    /// The stages whose results it loads from shared memory. Each block computes the part of them that it needs.
    pub(crate) tiles: Vec<Stage>,
    pub(crate) traversal: Traversal,
}

impl Stage {
    pub(crate) fn points(&self, scalars: &[Scalar]) -> usize {
        self.domain.iter().map(|size| size.value(scalars)).product()
    }

    /// Its domain, which must be frozen.
    pub(crate) fn extents(&self) -> SmallVec<[usize; 6]> {
        self.domain.iter().map(|size| size.value(&[])).collect()
    }

    /// That of its own code. See [`Op::bulk`].
    pub(crate) fn bulk(&self) -> usize {
        self.code.iter().map(|it| it.op.bulk()).sum()
    }

    /// Each tensor and position that its own code loads.
    pub(crate) fn loads(&self) -> impl Iterator<Item = (usize, Id)> {
        self.code.iter().filter_map(|it| match it.op {
            Op::Load { tensor, at } => Some((tensor, at)),
            _ => None,
        })
    }

    pub(crate) fn writes(&self) -> impl Iterator<Item = (usize, Id, Effect)> {
        self.code.iter().filter_map(|it| match it.op {
            Op::Write { tensor, at, effect, .. } => Some((tensor, at, effect)),
            _ => None,
        })
    }

    pub(crate) fn writes_to(&self, tensor: usize) -> bool {
        self.writes().any(|write| write.0 == tensor)
    }

    /// Itself, and each of its tiles at any depth.
    pub(crate) fn family(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.tiles.iter().flat_map(Self::family)).collect()
    }

    pub(crate) fn reads(&self, tensor: usize) -> bool {
        self.family().iter().flat_map(|it| it.loads()).any(|load| load.0 == tensor)
    }
}

/// How a stage's points are shared among threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Traversal {
    /// One point for each thread, whatever the extents are.
    #[default]
    Flat,
    /// One axis, on which all tensors are accessed at the point itself, so that a thread can take several.
    Elementwise,
    /// In boxes of a frozen domain.
    Tiled(Tiling),
    /// Each thread goes through many points, and accumulates.
    Swept(Sweep),
}

/// A thread takes a patch of `rows` by `columns` points, and a block has `across` patches side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tiling {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) across: usize,
}

impl Tiling {
    pub(crate) const PLAIN: Self = Self { rows: 1, columns: 1, across: 32 };
}

/// It follows from the shape alone, and fixes the order in which values are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sweep {
    /// `None` if the stage only counts.
    pub(crate) reducer: Option<Reducer>,
    /// How many axes, from the first, are not reduced.
    pub(crate) kept: usize,
    /// How many threads of a block work on one result.
    pub(crate) lanes: usize,
    /// How many neighbouring points a thread takes at a time.
    pub(crate) pack: usize,
    /// Whether neighbouring threads work on neighbouring results.
    pub(crate) is_across_results: bool,
    /// How many blocks work on one result. Each stores its part after that of the one before.
    pub(crate) parts: Size,
}

/// How a reduction combines values. `ArgMin` and `ArgMax` have two results: the value and its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Reducer {
    Sum,
    Min,
    Max,
    ArgMin,
    ArgMax,
}
