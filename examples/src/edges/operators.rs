//! The members of the region, which become one kernel.

use std::marker::PhantomData;

use hsdk_core::prelude::*;

use crate::media::Channel;

/// Height by width, on a scale of 0 to 255.
type Plane = Tensor<f32, Dyn2>;

/// Converts pixels of one or three channels to grey.
#[operator(capture_eligible)]
#[input(input: Tensor<T, Dyn3>)]
#[output(output: Plane, shape = [input[0], input[1]])]
pub struct Grey<T: Channel> {
    black: f32,
    scale: f32,
    channel: PhantomData<T>,
}

impl<T: Channel> Grey<T> {
    /// `black` is the input that becomes 0, which for colour is 0. `white` becomes 255.
    pub fn new(black: u16, white: u16) -> Self {
        Self { black: black.into(), scale: 255.0 / f32::from(white - black), channel: PhantomData }
    }
}

impl<T: Channel> Capture for Grey<T> {
    fn record(&self, io: GreyPorts<'_, T>, gpu: &mut Gpu<'_>) -> Result<()> {
        // The extents are settled before recording, so this choice costs nothing per frame.
        match io.input.extents() {
            [_, _, 1] => gpu.map(io.input, io.output, |grey| {
                ((grey.cast::<f32>() - self.black) * self.scale).max(0.0).min(255.0)
            }),
            [_, _, 3] => gpu.generate(io.output, |[y, x]| {
                let [red, green, blue] = [0, 1, 2].map(|it| io.input.at((y, x, it)).cast::<f32>());
                (0.299 * red + 0.587 * green + 0.114 * blue) * self.scale
            }),
            [_, _, channels] => Err(format!("a pixel has {channels} channels, not 1 or 3").into()),
        }
    }
}

/// Weighs three neighbours by 1, 2 and 1.
fn weigh(at: impl Fn(i32) -> Val<f32>) -> Val<f32> {
    at(-1) + 2.0 * at(0) + at(1)
}

/// Replaces each pixel by a mean of the 3x3 pixels around it.
#[operator(capture_eligible)]
#[input(input: Plane)]
#[output(output: Plane)]
pub struct Blur;

impl Capture for Blur {
    fn record(&self, io: BlurPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let grey = io.input.border(Border::Clamp);
        gpu.generate(io.output, |[y, x]| weigh(|dy| weigh(|dx| grey.at([y + dy, x + dx]))) * 0.0625)
    }
}

/// Replaces each pixel by the length of the Sobel gradient.
#[operator(capture_eligible)]
#[input(input: Plane)]
#[output(output: Plane)]
pub struct Sobel;

impl Capture for Sobel {
    fn record(&self, io: SobelPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let smooth = io.input.border(Border::Clamp);
        gpu.generate(io.output, |[y, x]| {
            let at = |dy: i32, dx: i32| smooth.at([y + dy, x + dx]);
            let across = weigh(|dy| at(dy, 1)) - weigh(|dy| at(dy, -1));
            let down = weigh(|dx| at(1, dx)) - weigh(|dx| at(-1, dx));
            (across * across + down * down).sqrt()
        })
    }
}

/// Clamps to 255, and rounds to the nearest byte.
#[operator(capture_eligible)]
#[input(input: Plane)]
#[output(output: Tensor<u8, Dyn2>)]
pub struct Round;

impl Capture for Round {
    fn record(&self, io: RoundPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, io.output, |value| value.min(255.0).round().cast::<u8>())
    }
}
