//! The members of the region. Work on one element at a time is a `map`; work that looks at several
//! is a kernel.

use hsdk_core::prelude::*;

use crate::frame::Channel;
use crate::kernels::{self, Luma, Stencil};

/// Height by width, on a scale of 0 to 255.
type Plane = Tensor<f32, Dyn2>;

/// Converts pixels of one or three channels to grey.
#[operator(capture_eligible)]
#[input(input: Tensor<T, Dyn3>)]
#[output(output: Plane, shape = [input[0], input[1]])]
pub(crate) struct Grey<T: Channel> {
    black: f32,
    scale: f32,
    luma: Luma<T>,
}

impl<T: Channel> Grey<T> {
    /// `black` is the input that becomes 0, which for colour is 0. `white` becomes 255.
    pub(crate) fn new(black: u16, white: u16) -> Self {
        Self { black: black.into(), scale: 255.0 / f32::from(white - black), luma: kernels::luma() }
    }
}

impl<T: Channel> Capture for Grey<T> {
    fn record(&self, io: GreyPorts<'_, T>, gpu: &mut Gpu<'_>) -> Result<()> {
        // The extents are settled before recording, so this choice costs nothing per frame.
        match io.input.extents() {
            [_, _, 1] => gpu.map(io.input, io.output, |grey| {
                ((grey.cast::<f32>() - self.black) * self.scale).max(0.0).min(255.0)
            }),
            [_, _, 3] => {
                let pixels = io.output.len();
                let arguments = (io.input, io.output, u32::try_from(pixels)?, self.scale);
                // SAFETY: the kernel reads `3 * pixels` elements and writes `pixels`. The output's
                // `shape` is the input's without its last axis, which is 3 here.
                unsafe { gpu.launch(&self.luma, LaunchConfig::covering(pixels), arguments) }
            }
            [_, _, channels] => Err(format!("a pixel has {channels} channels, not 1 or 3").into()),
        }
    }
}

/// Replaces each pixel by a function of the 3x3 pixels around it.
#[operator(capture_eligible)]
#[input(input: Plane)]
#[output(output: Plane)]
pub(crate) struct Filter {
    kernel: Stencil,
}

impl Filter {
    /// The mean, with the weights 1 2 1 each way.
    pub(crate) fn blur() -> Self {
        Self { kernel: kernels::blur() }
    }

    /// The length of the Sobel gradient.
    pub(crate) fn sobel() -> Self {
        Self { kernel: kernels::sobel() }
    }
}

impl Capture for Filter {
    fn record(&self, io: FilterPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let [height, width] = io.input.extents();
        let arguments = (io.input, io.output, u32::try_from(width)?, u32::try_from(height)?);
        // A flat grid, because one with rows would be limited to 65,535 blocks in height.
        let config = LaunchConfig::covering(io.input.len());
        // SAFETY: both kernels touch only the first `width * height` elements of each tensor, and an
        // output without a `shape` has its input's extents.
        unsafe { gpu.launch(&self.kernel, config, arguments) }
    }
}

/// Clamps to 255, and rounds to the nearest byte.
#[operator(capture_eligible)]
#[input(input: Plane)]
#[output(output: Tensor<u8, Dyn2>)]
pub(crate) struct Round;

impl Capture for Round {
    fn record(&self, io: RoundPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, io.output, |value| value.min(255.0).round().cast::<u8>())
    }
}
