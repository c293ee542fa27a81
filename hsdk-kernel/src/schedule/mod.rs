//! Shares a program's work among blocks and threads.
//!
//! A schedule is the code of one block, in the instructions of the IR. It is the same for every GPU. The host has
//! its own, with larger boxes, in which neighbouring points take the place of threads.

mod cost;
mod flat;
mod footprint;
mod grid;
mod invariants;
mod lowering;
mod packs;
mod swept;
mod tiled;
mod zones;

pub use grid::Grid;
use lowering::Lowering;
pub(crate) use lowering::Machine;
pub(crate) use packs::{Pack, split_position};

use crate::build::Builder;
use crate::element::ElementType;
use crate::ir::{BOOLEAN, Instruction, Op, Program, Range, Stage, Tensor, Traversal, check_code};

/// The most threads of a block, unless the [`Grid`] leaves their number open.
pub const THREADS: usize = 256;

/// What every GPU gives a block without being asked.
const SHARED_BYTES: usize = 47 << 10;

/// A program as the code of one block, and the grid of blocks that run it.
#[derive(Debug)]
pub struct Schedule {
    pub(crate) code: Vec<Instruction>,
    pub(crate) ranges: Vec<Range>,
    /// By instruction, the wider access that it is a part of.
    pub(crate) packs: Vec<Option<Pack>>,
    /// The inputs, the outputs, and then the block's shared memory.
    pub(crate) tensors: Vec<Tensor>,
    pub(crate) inputs: usize,
    pub(crate) operands: usize,
    pub(crate) scalars: Vec<ElementType>,
    /// How it is launched.
    pub grid: Grid,
}

impl Schedule {
    /// The one for a GPU.
    #[expect(
        clippy::missing_panics_doc,
        reason = "only a fault of the compiler's own can fail the check"
    )]
    pub fn of(program: &Program) -> Self {
        Self::checked(program, &program.stages, Machine::Gpu).expect("fusion has seen that it fits")
    }

    /// Those for the host, which runs one after the other.
    pub(crate) fn for_host(program: &Program) -> Vec<Self> {
        let each =
            program.stages.chunks(1).map(|stage| Self::checked(program, stage, Machine::Host));
        each.collect::<Option<_>>().expect("the host has no limits")
    }

    fn checked(program: &Program, stages: &[Stage], machine: Machine) -> Option<Self> {
        let this = Self::lower(program, stages, machine)?;
        check_code(&this.code, &this.tensors, &this.scalars).expect("a schedule is valid code");
        Some(this)
    }

    /// `None` if its tiles do not fit in shared memory, or its patches are too large.
    pub(crate) fn lower(program: &Program, stages: &[Stage], machine: Machine) -> Option<Self> {
        let operands = program.inputs + program.outputs;
        let mut lowering = Lowering { machine, tensors: program.tensors[..operands].to_vec() };
        let (code, (first, rest)) = (&mut Builder::default(), stages.split_first()?);
        let mut grid = lowering.stage(code, first)?;
        if !rest.is_empty() {
            code.barrier();
            let is_last = program.counter.map_or(code.all([]), |counter| {
                let blocks = code.number(grid.blocks(&[], THREADS));
                code.append(BOOLEAN, Op::IsLast { counter, blocks })
            });
            let mut fits = true;
            code.when(is_last, 0, |code| {
                for stage in rest {
                    fits &=
                        lowering.stage(code, stage).is_some_and(|it| it.blocks(&[], THREADS) == 1);
                    code.barrier();
                }
            });
            fits.then_some(())?;
        }

        let (code, tensors) = (std::mem::take(code).finish(), lowering.tensors);
        let code = if machine == Machine::Host { invariants::hoisted(&code) } else { code };
        let bytes = |it: &Tensor| (it.len.unwrap_or(0) * it.element.size()).next_multiple_of(16);
        if machine == Machine::Gpu
            && tensors[operands..].iter().map(bytes).sum::<usize>() > SHARED_BYTES
        {
            return None;
        }
        let ranges = Range::of_each(&code);
        grid.fit_threads(&code, &ranges);
        let packs = packs::find(&code, &ranges, &tensors);
        let (inputs, scalars) = (program.inputs, program.scalars.clone());
        Some(Self { code, ranges, packs, tensors, inputs, operands, scalars, grid })
    }
}

impl Lowering {
    fn stage(&mut self, code: &mut Builder, stage: &Stage) -> Option<Grid> {
        match stage.traversal {
            Traversal::Flat | Traversal::Elementwise => Some(self.flat(code, stage)),
            Traversal::Tiled(tiling) => self.tiled(code, stage, tiling),
            Traversal::Swept(sweep) => {
                stage.tiles.is_empty().then(|| self.swept(code, stage, sweep))
            }
        }
    }
}
