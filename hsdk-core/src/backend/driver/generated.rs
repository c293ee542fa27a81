//! The grid and the arguments with which a generated kernel is launched.

use hsdk_kernel::Scalar;
use hsdk_kernel::schedule::Grid;

use super::api::Driver;
use super::codegen::KernelMode;
use super::target::Target;
use crate::base::{Code, Error};
use crate::command::{Call, LaunchConfig};
use crate::order::ProgressWords;
use crate::tensor::Operand;

/// A program's kernel in one mode.
pub(crate) struct Generated<D: Driver> {
    pub(super) function: D::Function,
    pub(super) grid: Grid,
    pub(super) mode: KernelMode,
}

impl<D: Driver> Generated<D> {
    /// The blocks and the threads of each that a call would have in a mode.
    pub(super) fn shape(&self, call: &Call, mode: KernelMode) -> [usize; 2] {
        let (grid, limit) = (
            if is_aligned(call) { &self.grid } else { &self.grid.unaligned() },
            mode.block_limit(),
        );
        [grid.blocks(&call.scalars, limit), grid.threads(&call.scalars, limit)]
    }

    pub(super) fn config(&self, call: &Call) -> LaunchConfig {
        // No device has the memory for a grid that is too large, and the driver would refuse it.
        let [grid, block] = self
            .shape(call, self.mode)
            .map(|count| [u32::try_from(count).unwrap_or(u32::MAX), 1, 1]);
        LaunchConfig::new(grid, block)
    }

    /// In the order of its parameters.
    pub(super) fn arguments(
        &self,
        call: &Call,
        progress: Option<&ProgressWords>,
    ) -> impl Iterator<Item = Scalar> {
        let packs = if is_aligned(call) { self.grid.packs(&call.scalars) } else { 0 };
        let words = self.grid.has_packs().then_some(packs).into_iter();
        let words = words.chain(progress.map(ProgressWords::addresses).into_iter().flatten());
        let words = words.chain(call.operands().map(Operand::address));
        words.map(|word| Scalar::new(word as u64)).chain(call.scalars.iter().copied())
    }
}

fn is_aligned(call: &Call) -> bool {
    call.operands().all(|it| it.address().is_multiple_of(16))
}

/// Refuses a call whose kernel, in any mode, would have more parameters than the target allows.
pub(super) fn check_parameters(call: &Call, target: &dyn Target) -> Result<(), Error> {
    // The number of packs, the two addresses of the progress words, and the operands.
    let words = 3 + call.inputs.len() + call.outputs.len();
    let sizes = call.scalars.iter().map(|scalar| scalar.ty().size());
    let bytes = sizes.fold(8 * words, |bytes, size| bytes.next_multiple_of(size) + size);
    let limit = target.parameter_bytes();
    if bytes <= limit {
        return Ok(());
    }
    let message = format!(
        "a closure needs {bytes} bytes for its host values and tensors, but a kernel for {target} \
        has {limit}; split it"
    );
    Err(Error::new(Code::LimitExceeded, message))
}
