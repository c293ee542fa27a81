//! The GPU's part: takes the flicker out of each frame, and finds what has changed.

use hsdk_core::prelude::*;

use crate::sensors::METER_PERIOD;
use crate::{Frame, HEIGHT, WIDTH};

/// Divides a frame by the light that was measured when it was taken.
///
/// The divisor changes with each frame, so this cannot be recorded once, and stays outside the region.
#[operator(trigger = on_aligned(METER_PERIOD))]
#[input(frame: Frame<Pinned>)]
#[input(light: f32)]
#[output(output: Frame)]
pub(crate) struct Expose;

impl Compute for Expose {
    fn compute(&mut self, mut io: ExposePorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let (frame, light) = (io.frame.receive()?, *io.light.receive()?);
        let exposed = io.output.loan()?;
        cx.gpu().map(&frame, &exposed, |pixel| pixel / light)?;
        io.output.emit(exposed)
    }
}

/// Marks the pixels that have become much brighter since the previous frame.
#[operator(capture_eligible)]
#[input(input: Frame)]
#[output(output: Frame)]
pub(crate) struct Motion {
    previous: Buffer<f32>,
}

impl Motion {
    pub(crate) fn new() -> Self {
        // Nothing is brighter than this, so the first frame shows no motion.
        Self { previous: Buffer::from_slice(&vec![f32::INFINITY; WIDTH * HEIGHT]) }
    }
}

impl Capture for Motion {
    fn record(&self, io: MotionPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        gpu.map((io.input, &self.previous), (io.output, &self.previous), |(now, before)| {
            ((now - before).gt(0.3).cast(), now)
        })
    }
}
