//! The graph.

use hsdk_core::prelude::*;
use hsdk_examples::media::{Channel, ReadFrames};
use indicatif::ProgressBar;

use hsdk_examples::edges::ends::{Sink, Source};
use hsdk_examples::edges::operators::{Blur, Grey, Round, Sobel};
use hsdk_examples::edges::output::WriteFrames;

/// The whole program, as a graph. All of a frame's GPU work, copies included, is one launch.
pub(crate) fn edges<T: Channel>(
    reader: impl ReadFrames<T>,
    writer: impl WriteFrames,
    progress: ProgressBar,
) -> Graph {
    let format = reader.format();
    graph! {
        let source = Source::new(reader);
        let upload = Upload::new();
        let grey = Grey::<T>::new(format.black, format.white);
        let blur = Blur;
        let sobel = Sobel;
        let round = Round;
        let download = Download::new();
        let sink = Sink::new(writer, progress);

        source -> upload -> grey -> blur -> sobel -> round -> download -> sink;

        region detect: cuda_graph { upload, grey, blur, sobel, round, download }
    }
}
