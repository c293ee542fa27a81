//! RGB bytes to luma, a 3×3 blur, the Sobel magnitude, and bytes again.

use std::ops::Add;

use hsdk_core::prelude::*;

use super::pipeline::{Pipeline, Plane, Run, Size};

#[operator(capture_eligible, trigger = on_spin, complete_after = self.frames)]
#[output(output: Plane<f32>, shape = [self.size.height, self.size.width])]
struct Luma {
    rgb: Buffer<u8>,
    size: Size,
    frames: u32,
}

impl Capture for Luma {
    fn record(&self, io: LumaPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let rgb = self.rgb.reshape([self.size.height, self.size.width, 3]);
        gpu.generate(io.output, |[y, x]| {
            let [red, green, blue] = [0, 1, 2].map(|channel| rgb.at((y, x, channel)).cast::<f32>());
            0.299 * red + 0.587 * green + 0.114 * blue
        })
    }
}

/// Weighs three neighbours by 1, 2 and 1.
fn weigh<T: Add<Output = T> + Copy>(at: impl Fn(i32) -> T) -> T {
    let centre = at(0);
    at(-1) + (centre + centre) + at(1)
}

#[operator(capture_eligible)]
#[input(input: Plane<f32>)]
#[output(output: Plane<f32>)]
struct Blur;

impl Capture for Blur {
    fn record(&self, io: BlurPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let luma = io.input.border(Border::Clamp);
        gpu.generate(io.output, |[y, x]| weigh(|dy| weigh(|dx| luma.at([y + dy, x + dx]))) * 0.0625)
    }
}

#[operator(capture_eligible)]
#[input(input: Plane<f32>)]
#[output(output: Plane<f32>)]
struct Sobel;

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

#[operator(capture_eligible)]
#[input(input: Plane<f32>)]
struct Quantise {
    bytes: Buffer<u8>,
}

impl Capture for Quantise {
    fn record(&self, io: QuantisePorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, &self.bytes, |strength| strength.round().cast())
    }
}

pub(crate) struct Edges {
    size: Size,
    rgb: Vec<u8>,
    uploaded: Buffer<u8>,
}

impl Pipeline for Edges {
    const NAME: &str = "edges";
    const PLAIN_NAME: &str = "edges_loops";
    const BY_HAND: &[&str] = &["hand_graph", "hand_fused", "hand_fused_tall"];

    type Output = u8;

    fn random(size: Size) -> Self {
        // Louder noise would saturate most of the output.
        let rgb: Vec<_> = (0..3 * size.pixels()).map(|_| fastrand::u8(..128)).collect();
        Self { size, uploaded: Buffer::from_slice(&rgb), rgb }
    }

    fn output_len(&self) -> usize {
        self.size.pixels()
    }

    fn graph(&self, Run { frames, fuse }: Run, bytes: Buffer<u8>) -> Graph {
        graph! {
            let luma = Luma { rgb: self.uploaded.clone(), size: self.size, frames };
            let blur = Blur;
            let sobel = Sobel;
            let quantise = Quantise { bytes };
            luma -> blur -> sobel -> quantise;
            region edges: cuda_graph(fuse = fuse) { luma, blur, sobel, quantise }
        }
    }

    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
    fn plain_loops(&self) -> impl FnMut(&mut [u8]) {
        let [mut luma, mut smooth, mut strength] = [(); 3].map(|()| vec![0.0; self.size.pixels()]);
        move |bytes| {
            for (luma, rgb) in luma.iter_mut().zip(self.rgb.as_chunks().0) {
                let [red, green, blue] = rgb.map(f32::from);
                *luma = 0.299 * red + 0.587 * green + 0.114 * blue;
            }
            stencil(self.size, &luma, &mut smooth, |at| {
                weigh(|dy| weigh(|dx| at.get(dy, dx))) * 0.0625
            });
            stencil(self.size, &smooth, &mut strength, |at| {
                let across = weigh(|dy| at.get(dy, 1)) - weigh(|dy| at.get(dy, -1));
                let down = weigh(|dx| at.get(1, dx)) - weigh(|dx| at.get(-1, dx));
                (across * across + down * down).sqrt()
            });
            bytes
                .iter_mut()
                .zip(&strength)
                .for_each(|(byte, strength)| *byte = strength.round() as u8);
        }
    }
}

/// The 3×3 pixels around one.
struct Window([[f32; 3]; 3]);

impl Window {
    fn get(&self, dy: i32, dx: i32) -> f32 {
        self.0[(dy + 1).cast_unsigned() as usize][(dx + 1).cast_unsigned() as usize]
    }
}

/// The first and the last column go apart, so that the compiler can vectorise the rest.
fn stencil(
    Size { height, width }: Size,
    input: &[f32],
    output: &mut [f32],
    function: impl Fn(Window) -> f32,
) {
    for (y, output) in output.chunks_exact_mut(width).enumerate() {
        let rows =
            [y.saturating_sub(1), y, (y + 1).min(height - 1)].map(|y| &input[y * width..][..width]);
        let [above, level, below] = rows.map(<[f32]>::array_windows);
        for (output, ((above, level), below)) in
            output[1..].iter_mut().zip(above.zip(level).zip(below))
        {
            *output = function(Window([*above, *level, *below]));
        }
        for columns in [[0, 0, 1], [width - 2, width - 1, width - 1]] {
            output[columns[1]] = function(Window(rows.map(|row| columns.map(|x| row[x]))));
        }
    }
}
