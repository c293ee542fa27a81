//! Cuts a stream into segments that overlap by half, and tapers each.
//!
//! One starts at every half segment up to the very end. Those that the end cuts short get a window of their own length,
//! so that the last samples count, and no sharp edge spreads them over the spectrum.

use hsdk_core::prelude::*;
use hsdk_ops::WindowKind;

const WINDOW: WindowKind = WindowKind::BlackmanHarris;
/// About so many bins are computed in a launch.
const BINS_PER_BLOCK: usize = 1 << 18;

#[derive(Clone, Copy)]
pub(crate) struct Segments {
    pub(crate) bins: usize,
    /// How many start in one block of samples.
    pub(crate) rows: usize,
}

impl Segments {
    pub(crate) fn new(bins: usize) -> Self {
        Self { bins, rows: BINS_PER_BLOCK.div_ceil(bins) }
    }

    fn hop(self) -> usize {
        self.bins / 2
    }

    /// From the start of one block to that of the next.
    pub(crate) fn block_step(self) -> usize {
        self.rows * self.hop()
    }

    pub(crate) fn block_len(self) -> usize {
        self.block_step() + self.hop()
    }

    /// For each segment of a block with so many samples, the power that a tone of full scale has in it.
    pub(crate) fn weights(self, filled: usize) -> impl Iterator<Item = f64> {
        let starts = (0..filled.min(self.block_step())).step_by(self.hop());
        starts.map(move |start| {
            (f64::from(WINDOW.gain()) * (filled - start).min(self.bins) as f64).powi(2)
        })
    }
}

/// Gives a row for each segment of a block.
#[operator(capture_eligible)]
#[input(input: Tensor<Complex<f32>, Dyn1>)]
#[output(output: Tensor<Complex<f32>, Dyn2>, shape = [self.segments.rows, self.segments.bins])]
pub(crate) struct Taper {
    pub(crate) segments: Segments,
    /// How many samples the block has.
    pub(crate) filled: DeviceParam<i32>,
}

impl Capture for Taper {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let hop = i32::try_from(self.segments.hop())?;
        gpu.generate(io.output, |[row, place]| {
            let len = (self.filled.val() - row * hop).min(2 * hop);
            let height = WINDOW.at((place.cast::<f32>() + 0.5) / len.cast::<f32>());
            io.input.at([row * hop + place]) * place.lt(len).select::<f32>(height, 0.0)
        })
    }
}
