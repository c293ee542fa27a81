//! One convolution with what follows it: a bias, perhaps a shortcut, and perhaps a rectifier.

use hsdk_core::prelude::*;

/// Its pictures and its filters are square, and zeros lie around the input.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub(super) input_side: usize,
    pub(super) input_channels: usize,
    pub(super) output_channels: usize,
    pub(super) filter_side: usize,
    pub(super) stride: usize,
    /// Whether the shortcut is added. It has the extents of the output either way.
    pub(super) adds: bool,
    pub(super) rectifies: bool,
}

impl Layout {
    pub(super) fn input(self) -> [usize; 3] {
        [self.input_side, self.input_side, self.input_channels]
    }

    pub(super) fn output(self) -> [usize; 3] {
        [self.input_side / self.stride, self.input_side / self.stride, self.output_channels]
    }

    /// How many weights go into one output.
    pub(super) fn filter_len(self) -> usize {
        self.filter_side * self.filter_side * self.input_channels
    }
}

#[derive(Debug)]
pub(super) struct Convolution {
    pub(super) layout: Layout,
    /// `[output channels, rows, columns, input channels]`
    pub(super) filters: Buffer<f16>,
    pub(super) biases: Buffer<f16>,
}

/// The input, the filters, the biases, the shortcut and the output.
pub(super) type Operands = (*const f16, *const f16, *const f16, *const f16, *mut f16);
