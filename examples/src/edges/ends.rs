//! The operators at the two ends of the graph.

use hsdk_core::prelude::*;
use indicatif::ProgressBar;

use super::output::WriteFrames;
use crate::media::{Channel, Format, ReadFrames};

/// Reads each frame straight into pinned memory, and ends the run when the input ends.
#[operator(trigger = on_spin)]
#[output(
    output: Tensor<T, Dyn3, Pinned>,
    shape = [self.format.size.height(), self.format.size.width(), self.format.channels],
)]
pub struct Source<T: Channel> {
    reader: Box<dyn ReadFrames<T>>,
    format: Format,
}

impl<T: Channel> Source<T> {
    /// Its frames have the reader's format.
    pub fn new(reader: impl ReadFrames<T>) -> Self {
        Self { format: reader.format(), reader: Box::new(reader) }
    }
}

impl<T: Channel> Compute for Source<T> {
    fn compute(&mut self, mut io: SourcePorts<'_, T>, cx: &mut Activation<'_>) -> Result<()> {
        let mut frame = io.output.loan()?;
        if self.reader.read(cx.write(&mut frame)?)? {
            io.output.emit(frame)
        } else {
            cx.request_completion();
            Ok(())
        }
    }
}

/// Writes each result from pinned memory, as soon as the GPU has finished it.
#[operator]
#[input(input: Tensor<u8, Dyn2, Pinned>)]
pub struct Sink {
    writer: Box<dyn WriteFrames>,
    progress: ProgressBar,
}

impl Sink {
    /// It counts the frames on the bar.
    pub fn new(writer: impl WriteFrames, progress: ProgressBar) -> Self {
        Self { writer: Box::new(writer), progress }
    }
}

impl Compute for Sink {
    fn compute(&mut self, mut io: SinkPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let frame = io.input.receive()?;
        self.writer.write(cx.read(&frame)?, frame.extents())?;
        self.progress.inc(1);
        Ok(())
    }

    fn end_of_stream(&mut self, _: SinkPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        if cx.is_interrupted() { Ok(()) } else { Ok(self.writer.finish()?) }
    }
}
