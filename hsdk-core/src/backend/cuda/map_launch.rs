//! The grid and the arguments with which a generated kernel runs a `map`.

use hsdk_cuda::{Architecture, Geometry};
use hsdk_kernel::{Scalar, emit};

use super::codegen::KernelMode;
use crate::base::{Code, Error};
use crate::command::Map;
use crate::order::ProgressWords;
use crate::tensor::Operand;

/// Each thread has a pack of neighbouring elements, or one element of the rest.
pub(super) struct MapLaunch<'a> {
    map: &'a Map,
    packs: usize,
    threads: usize,
}

impl<'a> MapLaunch<'a> {
    pub(super) fn of(map: &'a Map) -> Self {
        let lanes = emit::lanes(&map.program);
        let is_aligned = map.inputs.iter().chain(&map.outputs).all(|it| it.address() % 16 == 0);
        let packs = if is_aligned { map.len / lanes } else { 0 };
        Self { map, packs, threads: map.len - packs * (lanes - 1) }
    }

    pub(super) fn blocks(&self, mode: KernelMode) -> usize {
        self.threads.div_ceil(mode.block_limit())
    }

    pub(super) fn geometry(&self, mode: KernelMode) -> Geometry {
        // No device has the memory for a grid that is too large, and the driver would refuse it.
        let narrow = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
        let block = self.threads.next_multiple_of(32).min(mode.block_limit());
        let (grid, block) = ([narrow(self.blocks(mode)), 1, 1], [narrow(block), 1, 1]);
        Geometry { grid, block, shared_bytes: 0 }
    }

    /// In the order of the generated kernel's parameters.
    pub(super) fn arguments(
        &self,
        progress: Option<&ProgressWords>,
    ) -> impl Iterator<Item = Scalar> {
        let Map { len, inputs, outputs, scalars, .. } = self.map;
        let words = [self.packs, *len].into_iter();
        let words = words.chain(progress.map(ProgressWords::addresses).into_iter().flatten());
        let words = words.chain(inputs.iter().chain(outputs).map(Operand::address));
        words.map(|word| Scalar::new(word as u64)).chain(scalars.iter().copied())
    }
}

/// Refuses a `map` whose kernel, in any mode, would have more parameters than the architecture allows.
pub(super) fn check_parameters(map: &Map, architecture: Architecture) -> Result<(), Error> {
    // The two lengths, the two addresses of the progress words, and the operands.
    let words = 4 + map.inputs.len() + map.outputs.len();
    let sizes = map.scalars.iter().map(|scalar| scalar.ty().size());
    let bytes = sizes.fold(8 * words, |bytes, size| bytes.next_multiple_of(size) + size);
    let limit = architecture.parameter_bytes();
    if bytes <= limit {
        return Ok(());
    }
    let message = format!(
        "a `map` needs {bytes} bytes for its host values and tensors, but a kernel for {architecture} \
        has {limit}; split it"
    );
    Err(Error::new(Code::LimitExceeded, message))
}
