//! Finds the edges in a picture or a video. The graph is in `pipeline`, and its operators are in
//! the library's module `edges`.

mod pipeline;
mod png;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use hsdk_core::Report;
use hsdk_examples::edges::output::{Output, WriteFrames};
use hsdk_examples::edges::video;
use hsdk_examples::media::{Channel, Decoded, Input, Kind, ReadFrames};
use hsdk_examples::{RunFlags, exit_code, tell};
use indicatif::{ProgressBar, ProgressStyle};

/// Finds the edges in a picture or a video, with one CUDA Graph launch per frame.
///
/// Each frame is converted to grey, blurred, and replaced by its Sobel magnitude. A picture is first
/// turned as its EXIF orientation says, as viewers do. What is transparent is laid over a plain
/// background that sets it off.
#[derive(Parser)]
#[command(name = "edges", after_help = EXAMPLES)]
struct Arguments {
    /// A PNG or JPEG picture, or a Y4M video; `-` is standard input
    input: PathBuf,

    /// A grey PNG for a picture, or a grey Y4M for a video; `-` is standard output
    output: PathBuf,

    #[command(flatten)]
    run: RunFlags,
}

const EXAMPLES: &str = "Examples:
  edges photo.jpg edges.png
  ffmpeg -i clip.mp4 -pix_fmt gray -f yuv4mpegpipe - | edges - - | ffmpeg -i - edges.mp4";

fn main() -> ExitCode {
    exit_code(run(&Arguments::parse()))
}

fn run(arguments: &Arguments) -> Result<()> {
    arguments.run.spare(&arguments.input)?;
    let input = Input::open(&arguments.input)?;
    let output = Arc::new(Output::create(&arguments.output, input.kind)?);
    let flags = &arguments.run;

    let summary = match input.kind {
        Kind::Png | Kind::Jpeg => {
            let progress = progress_bar(Some(1))?;
            let writer = png::Writer::new(Arc::clone(&output));
            match Decoded::read(input)? {
                Decoded::Narrow(picture) => convert(picture, writer, &progress, flags)?,
                Decoded::Wide(picture) => convert(picture, writer, &progress, flags)?,
            }
        }
        Kind::Y4m => {
            let video = video::Reader::open(input)?;
            let progress = progress_bar(video.expected_frames())?;
            let writer = video::Writer::new(Arc::clone(&output), &video);
            if video.is_wide() {
                convert::<u16>(video, writer, &progress, flags)?
            } else {
                convert::<u8>(video, writer, &progress, flags)?
            }
        }
    };
    output.commit()?;
    tell(summary);
    Ok(())
}

/// Runs the pipeline, and says in a line what it did.
fn convert<T: Channel>(
    reader: impl ReadFrames<T>,
    writer: impl WriteFrames,
    progress: &ProgressBar,
    flags: &RunFlags,
) -> Result<String> {
    let size = reader.format().size;
    let graph = pipeline::edges(reader, writer, progress.clone());
    let Report { backend, device, .. } = flags.run(graph.compile(flags.options())?)?;

    let frames = progress.position();
    let plural = if frames == 1 { "" } else { "s" };
    Ok(format!("{frames} frame{plural} of {size} on the {backend} back end ({device})"))
}

/// Shows on standard error if that is a terminal, until it is dropped.
fn progress_bar(frames: Option<u64>) -> Result<ProgressBar> {
    let (bar, template) = match frames {
        Some(frames) => (ProgressBar::new(frames), "{spinner} {wide_bar} {pos}/{len} frames"),
        None => (ProgressBar::no_length(), "{spinner} {pos} frames in {elapsed}"),
    };
    bar.set_style(ProgressStyle::with_template(template)?);
    bar.tick();
    bar.enable_steady_tick(Duration::from_millis(100));
    Ok(bar)
}
