//! The CUDA dialect of generated kernels, and the source of our fixed ones.

use hsdk_kernel::emit::{self, Dialect};
use hsdk_kernel::ir::Program;

/// The symbol of every generated kernel.
pub(super) const NAME: &str = "hsdk_map";

/// What a kernel does around its work: the struct of this name in `map_modes.cuh`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum KernelMode {
    Plain,
    Reporting,
    Resident,
}

impl KernelMode {
    pub(super) const ALL: [Self; 3] = [Self::Plain, Self::Reporting, Self::Resident];

    /// The most threads of a block.
    pub(super) fn block_limit(self) -> usize {
        if self == Self::Resident { 1024 } else { 256 }
    }
}

/// The source of the kernels that stand around a region's work.
pub(super) const CONTROL: &str = concat!(include_str!("progress.cuh"), include_str!("control.cu"));

/// Unless the mode is plain, the two addresses of the progress words follow the length.
pub(super) fn source(program: &Program, mode: KernelMode) -> String {
    let (parameters, members) = match mode {
        KernelMode::Plain => ("", ""),
        KernelMode::Reporting | KernelMode::Resident => {
            (", ProgressWords* progress, Counts* counts", "progress, counts")
        }
    };
    let block = mode.block_limit();
    let dialect = Dialect {
        prelude: concat!(
            include_str!("progress.cuh"),
            include_str!("map_modes.cuh"),
            include_str!("map_prelude.cuh")
        ),
        declaration: &format!(r#"extern "C" __global__ void __launch_bounds__({block}) {NAME}"#),
        parameters,
        thread_index: "(size_t)blockIdx.x * blockDim.x + threadIdx.x",
        around_work: &format!("for ({mode:?} mode{{{members}}}; mode.begin(); mode.end())"),
    };
    emit::source(program, emit::lanes(program), &dialect)
}
