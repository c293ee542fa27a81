//! Names what pictures show. The GPU's part is the library's `Classifier`.

mod hub;
mod model;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use hsdk_core::prelude::{
    Download, Dyn, Fixed, Outlet, Pinned, Tensor, TensorInlet, Upload, graph,
};
use hsdk_core::{Receiver, Report, Sender, Session};
use hsdk_examples::media::{Decoded, Input};
use hsdk_examples::{RunFlags, exit_code, receive, tell};
use hsdk_ops_programs::{Classifier, Weights};
use serde_json::json;

/// Names what each picture shows, with ResNet-18 and one CUDA Graph launch.
///
/// The weights and the names of the classes are fetched from Hugging Face on first use, and kept in the cache folder.
#[derive(Parser)]
#[command(name = "classify")]
struct Arguments {
    /// PNG or JPEG pictures; `-` is standard input
    #[arg(required = true, value_name = "PICTURE")]
    pictures: Vec<PathBuf>,

    /// A safetensors file of ResNet-18, in f32 or f16, in the place of `timm/resnet18.a1_in1k`
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,

    /// A text file with the name of each class on a line, in the place of ImageNet's
    #[arg(long, value_name = "FILE")]
    names: Option<PathBuf>,

    /// Print a line of JSON for each picture
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    run: RunFlags,
}

/// The running graph, which takes pictures of one size.
struct Pipeline {
    size: [usize; 2],
    pictures: Sender<Vec<u8>>,
    answers: Receiver<Tensor<f32, (Dyn, Fixed<2>), Pinned>>,
    session: Session,
}

impl Pipeline {
    fn start(
        size @ [height, width]: [usize; 2],
        weights: &Arc<Weights>,
        flags: &RunFlags,
    ) -> Result<Self> {
        let (inlet, pictures) = TensorInlet::<u8, (Dyn, Dyn, Fixed<3>)>::new([height, width, 3], 1);
        let (outlet, answers) = Outlet::new();
        let graph = graph! {
            let source = inlet;
            let upload = Upload::new();
            let classifier = Classifier { size, weights: Arc::clone(weights) };
            let download = Download::new();
            let sink = outlet;
            source -> upload -> classifier -> download -> sink;
            region classify: cuda_graph(branching) { upload, classifier, download }
        };
        Ok(Self { size, pictures, answers, session: flags.start(graph.compile(flags.options())?)? })
    }

    /// Each listed class, and its probability.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is an index")]
    fn classify(&self, pixels: Vec<u8>) -> Result<Vec<(usize, f32)>> {
        // If it is refused, receiving tells why.
        _ = self.pictures.send(pixels);
        let list = receive(&self.answers)?;
        ensure!(
            list.iter().all(|it| it.is_finite()),
            "with these weights the network overflows in f16"
        );
        Ok(list
            .as_chunks()
            .0
            .iter()
            .map(|&[class, probability]| (class as usize, probability))
            .collect())
    }

    fn finish(self) -> Result<Report> {
        drop(self.pictures);
        RunFlags::wait(self.session)
    }
}

fn main() -> ExitCode {
    exit_code(run(&Arguments::parse()))
}

fn run(arguments: &Arguments) -> Result<()> {
    let mut inputs = arguments.pictures.iter().chain(&arguments.weights).chain(&arguments.names);
    inputs.try_for_each(|it| arguments.run.spare(it))?;
    let (mut model, mut pipeline, mut unread) = (None, None::<Pipeline>, 0);
    for path in &arguments.pictures {
        let (size, pixels) = match Input::open(path).and_then(Decoded::read) {
            Ok(picture) => picture.into_rgb(),
            Err(error) if arguments.pictures.len() == 1 => return Err(error),
            Err(error) => {
                tell(format_args!("error: {error:#}"));
                unread += 1;
                continue;
            }
        };
        // Only now, so that a mistyped name fetches nothing.
        let (weights, names) = match &mut model {
            Some(model) => model,
            None => {
                model.insert(model::load(arguments.weights.as_deref(), arguments.names.as_deref())?)
            }
        };
        let size = [size.height(), size.width()];
        pipeline.take_if(|it| it.size != size).map(Pipeline::finish).transpose()?;
        let pipeline = match &mut pipeline {
            Some(pipeline) => pipeline,
            None => pipeline.insert(Pipeline::start(size, weights, &arguments.run)?),
        };
        let best = pipeline
            .classify(pixels)
            .with_context(|| format!("cannot classify `{}`", path.display()))?;
        print(path, &best, names, arguments.json)?;
    }

    let count = arguments.pictures.len();
    if let Some(Report { backend, device, .. }) = pipeline.map(Pipeline::finish).transpose()? {
        let plural = if count - unread == 1 { "" } else { "s" };
        tell(format_args!(
            "{} picture{plural} on the {backend} back end ({device})",
            count - unread
        ));
    }
    ensure!(unread == 0, "{unread} of {count} pictures could not be read");
    Ok(())
}

fn print(path: &Path, best: &[(usize, f32)], names: &[String], as_json: bool) -> io::Result<()> {
    let out = &mut io::stdout().lock();
    if as_json {
        let entry = |&(index, probability): &(usize, f32)| json!({ "index": index, "probability": probability, "name": names.get(index) });
        return writeln!(
            out,
            "{}",
            json!({ "picture": path.to_string_lossy(), "top": best.iter().map(entry).collect::<Vec<_>>() })
        );
    }
    writeln!(out, "{}", path.display())?;
    best.iter().try_for_each(|&(index, probability)| {
        let name = names.get(index).cloned().unwrap_or_else(|| format!("class {index}"));
        writeln!(out, "  {:5.1}%  {name}", 100.0 * probability)
    })
}
