//! The graph, and the operators at its two ends.

use hsdk_core::prelude::*;
use hsdk_examples::media::{Channel, Format, ReadFrames};
use indicatif::ProgressBar;

use crate::operators::{Blur, Grey, Round, Sobel};
use crate::output::WriteFrames;

/// The whole program, as a graph. All of a frame's GPU work, copies included, is one launch.
pub(crate) fn edges<T: Channel>(
    reader: impl ReadFrames<T>,
    writer: impl WriteFrames,
    progress: ProgressBar,
) -> Graph {
    let format = reader.format();
    graph! {
        let source = Source { reader: Box::new(reader), format };
        let upload = Upload::new();
        let grey = Grey::<T>::new(format.black, format.white);
        let blur = Blur;
        let sobel = Sobel;
        let round = Round;
        let download = Download::new();
        let sink = Sink { writer: Box::new(writer), progress };

        source -> upload -> grey -> blur -> sobel -> round -> download -> sink;

        region detect: cuda_graph { upload, grey, blur, sobel, round, download }
    }
}

/// Reads each frame straight into pinned memory, and ends the run when the input ends.
#[operator(trigger = on_spin)]
#[output(
    output: Tensor<T, Dyn3, Pinned>,
    shape = [self.format.size.height(), self.format.size.width(), self.format.channels],
)]
struct Source<T: Channel> {
    reader: Box<dyn ReadFrames<T>>,
    format: Format,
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
struct Sink {
    writer: Box<dyn WriteFrames>,
    progress: ProgressBar,
}

impl Compute for Sink {
    fn compute(&mut self, mut io: SinkPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let frame = io.input.receive()?;
        self.writer.write(cx.read(&frame)?, frame.extents())?;
        self.progress.inc(1);
        Ok(())
    }
}
