//! The source of generated kernels, which differs between targets only in its prelude.

use hsdk_kernel::emit::{self, Dialect};
use hsdk_kernel::schedule::{Schedule, THREADS};

/// The symbol of every generated kernel.
pub(super) const NAME: &str = "hsdk_generated";

/// What a kernel does around its work: the struct of this name in the prelude.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum KernelMode {
    Plain,
    Reporting,
    Resident,
}

impl KernelMode {
    /// The most threads of a block.
    pub(super) fn block_limit(self) -> usize {
        if self == Self::Resident { 1024 } else { THREADS }
    }
}

/// Unless the mode is plain, the two addresses of the progress words come before the operands.
pub(crate) fn source(schedule: &Schedule, mode: KernelMode, prelude: &str) -> String {
    let (parameters, members) = match mode {
        KernelMode::Plain => ("", ""),
        KernelMode::Reporting | KernelMode::Resident => {
            ("ProgressWords* progress, Counts* counts, ", "progress, counts")
        }
    };
    let (fixed, limit) = (schedule.grid.threads, mode.block_limit());
    // A small grid cannot fill a large GPU, so the compiler should spend registers on having more loads under way.
    let is_small =
        fixed.is_some() && schedule.grid.fixed_blocks().is_some_and(|blocks| blocks <= 256);
    let dialect = Dialect {
        prelude,
        declaration: &format!(
            r#"extern "C" __global__ void __launch_bounds__({}{}) {NAME}"#,
            fixed.unwrap_or(limit),
            if is_small { ", 2" } else { "" }
        ),
        parameters,
        block: "blockIdx.x",
        thread: "threadIdx.x",
        threads: &fixed.map_or("blockDim.x".into(), |it| it.to_string()),
        around_work: &format!("for ({mode:?} mode{{{members}}}; mode.begin(); mode.end())"),
    };
    emit::source(schedule, &dialect)
}
