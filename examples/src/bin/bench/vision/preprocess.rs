//! NV12 to RGB bytes, a bilinear letterbox, normalisation, and planes of halves: a detector's input.

#![expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "pictures are small"
)]

use hsdk_core::prelude::*;

use super::pipeline::{Pipeline, Run, Size};

const SIDE: usize = 640;
const PADDING: f32 = 114.0;
const MEAN: [f32; 3] = [123.7, 116.3, 103.5];
const SCALE: [f32; 3] = [0.017_12, 0.017_51, 0.017_43];

type Picture<T> = Tensor<T, (Dyn, Dyn, Fixed<3>)>;

#[operator(capture_eligible, trigger = on_spin, complete_after = self.frames)]
#[output(output: Picture<u8>, shape = [self.size.height, self.size.width, 3])]
struct ToRgb {
    nv12: Buffer<u8>,
    size: Size,
    frames: u32,
}

impl Capture for ToRgb {
    fn record(&self, io: ToRgbPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let Size { height, width } = self.size;
        let luma = self.nv12.slice(..height * width).reshape([height, width]);
        let chroma = self.nv12.slice(height * width..).reshape([height / 2, width / 2, 2]);
        gpu.generate(io.output, |[y, x, channel]| {
            let light = 1.164 * (luma.at([y, x]).cast::<f32>() - 16.0);
            let [u, v] = [0, 1].map(|part| chroma.at((y / 2, x / 2, part)).cast::<f32>() - 128.0);
            let (red, green, blue) =
                (light + 1.793 * v, light - 0.213 * u - 0.533 * v, light + 2.112 * u);
            channel
                .eq(0)
                .select::<f32>(red, channel.eq(1).select::<f32>(green, blue))
                .round()
                .cast()
        })
    }
}

/// How many source pixels go to one of the square, and the rows of the square that the picture takes.
fn placement(height: usize, width: usize) -> (f32, std::ops::Range<usize>) {
    let rows = height * SIDE / width;
    (width as f32 / SIDE as f32, (SIDE - rows) / 2..(SIDE - rows) / 2 + rows)
}

#[operator(capture_eligible)]
#[input(input: Picture<u8>)]
#[output(output: Picture<f32>, shape = [SIDE, SIDE, 3])]
struct Letterbox;

impl Capture for Letterbox {
    fn record(&self, io: LetterboxPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let [height, width, _] = io.input.extents();
        let ((scale, rows), rgb) = (placement(height, width), io.input.border(Border::Clamp));
        let (top, bottom) = (i32::try_from(rows.start)?, i32::try_from(rows.end)?);
        gpu.generate(io.output, |[y, x, channel]| {
            let [(row, down), (column, across)] = [y - top, x].map(|place| {
                let source = (place.cast::<f32>() + 0.5) * scale - 0.5;
                (source.floor().cast::<i32>(), source - source.floor())
            });
            let at = |dy: i32, dx: i32| rgb.at([row + dy, column + dx, channel]).cast::<f32>();
            let mix = |first: Val<f32>, second: Val<f32>, share: Val<f32>| {
                first * (1.0 - share) + second * share
            };
            let value = mix(mix(at(0, 0), at(0, 1), across), mix(at(1, 0), at(1, 1), across), down);
            (y.ge(top) & y.lt(bottom)).select(value, PADDING)
        })
    }
}

#[operator(capture_eligible)]
#[input(input: Picture<f32>)]
#[output(output: Picture<f32>)]
struct Normalise;

impl Capture for Normalise {
    fn record(&self, io: NormalisePorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.generate(io.output, |index @ [_, _, channel]| {
            (io.input.at(index) - table(MEAN).at(channel)) * table(SCALE).at(channel)
        })
    }
}

#[operator(capture_eligible)]
#[input(input: Picture<f32>)]
struct Planar {
    planes: Buffer<f16>,
}

impl Capture for Planar {
    fn record(&self, io: PlanarPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input.permute([2, 0, 1]), &self.planes, Val::<f32>::cast)
    }
}

pub(crate) struct Preprocess {
    size: Size,
    nv12: Vec<u8>,
    uploaded: Buffer<u8>,
}

impl Pipeline for Preprocess {
    const NAME: &str = "preprocess";
    const PLAIN_NAME: &str = "preprocess_loops";
    const BY_HAND: &[&str] = &["hand_graph", "hand_fused"];

    type Output = f16;

    fn random(size: Size) -> Self {
        let nv12: Vec<_> = (0..size.pixels() * 3 / 2).map(|_| fastrand::u8(..)).collect();
        Self { size, uploaded: Buffer::from_slice(&nv12), nv12 }
    }

    fn output_len(&self) -> usize {
        3 * SIDE * SIDE
    }

    fn graph(&self, Run { frames, fuse }: Run, planes: Buffer<f16>) -> Graph {
        graph! {
            let to_rgb = ToRgb { nv12: self.uploaded.clone(), size: self.size, frames };
            let letterbox = Letterbox;
            let normalise = Normalise;
            let planar = Planar { planes };
            to_rgb -> letterbox -> normalise -> planar;
            region preprocess: cuda_graph(fuse = fuse) { to_rgb, letterbox, normalise, planar }
        }
    }

    fn plain_loops(&self) -> impl FnMut(&mut [f16]) {
        let (mut rgb, mut square) = (vec![[0; 3]; self.size.pixels()], vec![[0.0; 3]; SIDE * SIDE]);
        move |planes| {
            to_rgb(self.size, &self.nv12, &mut rgb);
            letterbox(self.size, &rgb, &mut square);
            for pixel in &mut square {
                *pixel = std::array::from_fn(|channel| {
                    (pixel[channel] - MEAN[channel]) * SCALE[channel]
                });
            }
            for (channel, plane) in planes.chunks_exact_mut(SIDE * SIDE).enumerate() {
                plane
                    .iter_mut()
                    .zip(&square)
                    .for_each(|(half, pixel)| *half = f16::from_f32(pixel[channel]));
            }
        }
    }
}

fn to_rgb(size: Size, nv12: &[u8], rgb: &mut [[u8; 3]]) {
    let (luma, chroma) = nv12.split_at(size.pixels());
    for (y, (luma, rgb)) in
        luma.chunks_exact(size.width).zip(rgb.chunks_exact_mut(size.width)).enumerate()
    {
        let chroma: &[[u8; 2]] = chroma[y / 2 * size.width..].as_chunks().0;
        for (x, (&luma, rgb)) in luma.iter().zip(rgb).enumerate() {
            let light = 1.164 * (f32::from(luma) - 16.0);
            let [u, v] = chroma[x / 2].map(|part| f32::from(part) - 128.0);
            *rgb = [light + 1.793 * v, light - 0.213 * u - 0.533 * v, light + 2.112 * u]
                .map(|it| it.round() as u8);
        }
    }
}

fn letterbox(Size { height, width }: Size, rgb: &[[u8; 3]], square: &mut [[f32; 3]]) {
    let (scale, rows) = placement(height, width);
    let neighbours = |place: usize, extent: usize| {
        let source = (place as f32 + 0.5) * scale - 0.5;
        (
            [0.0, 1.0].map(|step| ((source.floor() + step) as usize).min(extent - 1)),
            source - source.floor(),
        )
    };
    let mix = |first: f32, second: f32, share: f32| first * (1.0 - share) + second * share;
    for (y, row) in square.chunks_exact_mut(SIDE).enumerate() {
        if !rows.contains(&y) {
            row.fill([PADDING; 3]);
            continue;
        }
        let (sources, down) = neighbours(y - rows.start, height);
        for (x, pixel) in row.iter_mut().enumerate() {
            let ([left, right], across) = neighbours(x, width);
            *pixel = std::array::from_fn(|channel| {
                let at = |y: usize, x: usize| f32::from(rgb[y * width + x][channel]);
                let [upper, lower] = sources.map(|y| mix(at(y, left), at(y, right), across));
                mix(upper, lower, down)
            });
        }
    }
}
