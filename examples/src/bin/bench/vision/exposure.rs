//! Sixteen bits times a gain, as bytes. The mean of those sets the next frame's gain.

#![expect(clippy::cast_precision_loss, reason = "a mean needs few digits")]

use hsdk_core::prelude::*;

use super::pipeline::{Pipeline, Plane, Run, Size};

const FIRST_GAIN: f32 = 0.03;
/// The gain goes a tenth of the way to the one that would give a mean of 118.
const KEPT: f32 = 0.9;
const AIM: f32 = 11.8;

#[operator(capture_eligible, trigger = on_spin, complete_after = self.frames)]
#[output(output: Plane<f32>, shape = [self.size.height, self.size.width])]
struct Amplify {
    raw: Buffer<u16>,
    gain: Buffer<f32>,
    size: Size,
    frames: u32,
}

impl Capture for Amplify {
    fn record(&self, io: AmplifyPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(&self.raw, io.output, |raw| raw.cast::<f32>() * self.gain.at([0]))
    }
}

#[operator(capture_eligible)]
#[input(input: Plane<f32>)]
#[output(output: Plane<u8>)]
struct Quantise {
    bytes: Buffer<u8>,
}

impl Capture for Quantise {
    fn record(&self, io: QuantisePorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map(io.input, (io.output, &self.bytes), |level| {
            let byte = level.round().cast();
            (byte, byte)
        })
    }
}

#[operator(capture_eligible)]
#[input(input: Plane<u8>)]
#[output(output: Tensor<u32, ()>)]
struct Measure;

impl Capture for Measure {
    fn record(&self, io: MeasurePorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.reduce(Sum, io.input, [0, 1], io.output)
    }
}

#[operator(capture_eligible)]
#[input(input: Tensor<u32, ()>)]
struct Steer {
    gain: Buffer<f32>,
    pixels: f32,
}

impl Capture for Steer {
    fn record(&self, io: SteerPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map((io.input, &self.gain), &self.gain, |(total, gain)| {
            gain * (KEPT + AIM / (total.cast::<f32>() / self.pixels).max(1.0))
        })
    }
}

pub(crate) struct Exposure {
    size: Size,
    raw: Vec<u16>,
    uploaded: Buffer<u16>,
}

impl Pipeline for Exposure {
    const NAME: &str = "exposure";
    const PLAIN_NAME: &str = "exposure_loops";
    const BY_HAND: &[&str] = &["hand_graph", "hand_fused"];

    type Output = u8;

    fn random(size: Size) -> Self {
        let raw: Vec<_> = (0..size.pixels()).map(|_| fastrand::u16(..4096)).collect();
        Self { size, uploaded: Buffer::from_slice(&raw), raw }
    }

    fn output_len(&self) -> usize {
        self.size.pixels()
    }

    fn graph(&self, Run { frames, fuse }: Run, bytes: Buffer<u8>) -> Graph {
        let gain = Buffer::from_slice(&[FIRST_GAIN]);
        graph! {
            let amplify = Amplify { raw: self.uploaded.clone(), gain: gain.clone(), size: self.size, frames };
            let quantise = Quantise { bytes };
            let measure = Measure;
            let steer = Steer { gain, pixels: self.size.pixels() as f32 };
            amplify -> quantise -> measure -> steer;
            region exposure: cuda_graph(fuse = fuse) { amplify, quantise, measure, steer }
        }
    }

    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it saturates")]
    fn plain_loops(&self) -> impl FnMut(&mut [u8]) {
        let (mut gain, mut levels) = (FIRST_GAIN, vec![0.0; self.size.pixels()]);
        move |bytes| {
            levels
                .iter_mut()
                .zip(&self.raw)
                .for_each(|(level, &raw)| *level = f32::from(raw) * gain);
            bytes.iter_mut().zip(&levels).for_each(|(byte, level)| *byte = level.round() as u8);
            let total: u32 = bytes.iter().map(|&byte| u32::from(byte)).sum();
            gain *= KEPT + AIM / (total as f32 / bytes.len() as f32).max(1.0);
        }
    }
}
