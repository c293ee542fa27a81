//! Cuts a stream into segments that overlap by half, and tapers each.
//!
//! One starts at every half segment, from before the first sample up to the very end. Those that an end cuts short get a window
//! of their own length, so that the outermost samples count, and no sharp edge spreads them over the spectrum.

use std::ops::Range;

use hsdk_core::prelude::*;
use hsdk_ops::WindowKind;

const WINDOW: WindowKind = WindowKind::BlackmanHarris;
/// About so many bins are computed in a launch.
const BINS_PER_BLOCK: usize = 1 << 18;
/// The spectrum of fewer is so flat that the side lobes of other segments would stand out on it as peaks.
pub(crate) const MIN_SAMPLES: u8 = 16;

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

    pub(crate) fn hop(self) -> usize {
        self.bins / 2
    }

    fn least_len(self) -> usize {
        self.hop().min(MIN_SAMPLES.into())
    }

    /// From the start of one block to that of the next.
    pub(crate) fn block_step(self) -> usize {
        self.rows * self.hop()
    }

    pub(crate) fn block_len(self) -> usize {
        self.block_step() + self.hop()
    }

    /// For each segment of a block whose samples lie there, the power that a tone of full scale has in it.
    pub(crate) fn weights(self, filled: Range<usize>) -> impl Iterator<Item = f64> {
        let starts = (0..filled.end.min(self.block_step())).step_by(self.hop());
        let lengths =
            starts.map(move |start| filled.end.min(start + self.bins) - filled.start.max(start));
        lengths
            .filter(move |&len| len >= self.least_len())
            .map(|len| (f64::from(WINDOW.gain()) * len as f64).powi(2))
    }
}

/// Gives a row for each segment of a block.
#[operator(capture_eligible)]
#[input(input: Tensor<Complex<f32>, Dyn1>)]
#[output(output: Tensor<Complex<f32>, Dyn2>, shape = [self.segments.rows, self.segments.bins])]
pub(crate) struct Taper {
    pub(crate) segments: Segments,
    /// Where the block's samples begin and end.
    pub(crate) filled: [DeviceParam<i32>; 2],
}

impl Capture for Taper {
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let (hop, least) =
            (i32::try_from(self.segments.hop())?, i32::try_from(self.segments.least_len())?);
        gpu.generate(io.output, |[row, place]| {
            let [start, end] =
                self.filled.each_ref().map(|it| (it.val() - row * hop).clamp(0, 2 * hop));
            let height =
                WINDOW.at(((place - start).cast::<f32>() + 0.5) / (end - start).cast::<f32>());
            let is_inside = place.ge(start) & place.lt(end) & (end - start).ge(least);
            io.input.at([row * hop + place]) * is_inside.select::<f32>(height, 0.0)
        })
    }
}
