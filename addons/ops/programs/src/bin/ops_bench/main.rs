//! Times the README's camera pipeline and the classifier, each on a 1080p frame.

use std::io::{self, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::{Arc, mpsc};

use anyhow::{Context, ensure};
use clap::Parser;
use hsdk_core::Report;
use hsdk_core::prelude::*;
use hsdk_examples::{exit_code, micros, percentile};
use hsdk_ops::{
    ColourMatrix, ColourRange, Convert, Interpolation, Letterbox, Normalise, Nv12ToRgb, ToPlanes,
};
use hsdk_ops_programs::{Classifier, Weights};

const HEIGHT: usize = 1080;
const WIDTH: usize = 1920;
const FRAMES: u32 = 1000;
const ROUNDS: usize = 11;

/// Times pipelines of stock operators on the GPU, in microseconds for a 1080p frame.
#[derive(Parser)]
#[command(name = "ops_bench")]
struct Arguments {
    /// A safetensors file of ResNet-18, with which the classifier is timed too
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,

    /// Also time the classifier's steps in PyTorch, and compare the answers
    #[arg(long, requires = "weights")]
    torch: bool,
}

/// Emits the one frame that it has put into its slot at first.
#[operator(trigger = on_spin, complete_after = FRAMES)]
#[output(output: Tensor<u8, S, M>, shape = self.extents, keep_contents)]
struct Still<S: Shape, M: Memory> {
    pixels: Arc<[u8]>,
    extents: S::Extents,
    memory: PhantomData<M>,
}

impl<S: Shape, M: Memory> Compute for Still<S, M> {
    fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let frame = io.output.loan()?;
        if cx.index() == 0 {
            cx.upload(&self.pixels, &frame)?;
        }
        io.output.emit(frame)
    }
}

/// Reads each answer, before which the next frame is not launched, and passes on the last.
#[operator]
#[input(input: Tensor<f32, (Dyn, Fixed<2>), Pinned>)]
struct Answers(mpsc::Sender<Vec<f32>>);

impl Compute for Answers {
    fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let answer = io.input.receive()?;
        let answer = cx.read(&answer)?;
        if cx.index() + 1 == u64::from(FRAMES) { Ok(self.0.send(answer.to_vec())?) } else { Ok(()) }
    }
}

#[operator]
#[input(input: Tensor<f16, (Fixed<3>, Dyn, Dyn)>)]
struct Discard;

impl Compute for Discard {
    fn compute(&mut self, mut io: Self::Ports<'_>, _: &mut Activation<'_>) -> Result<()> {
        io.input.receive().map(drop)
    }
}

macro_rules! camera {
    ($pixels:expr, $memory:ty, $($upload:ident)?) => {
        graph! {
            let camera = Still::<Dyn2, $memory> { pixels: $pixels, extents: [HEIGHT * 3 / 2, WIDTH], memory: PhantomData };
            $(let $upload = Upload::new();)?
            let rgb = Nv12ToRgb::new(ColourMatrix::Bt709, ColourRange::Limited);
            let letterbox = Letterbox::new([640, 640], Interpolation::Bilinear, 114);
            let normalise = Normalise::imagenet();
            let planes = ToPlanes::new();
            let halves = Convert::<f16, _, _>::new();
            let sink = Discard;
            camera $(-> $upload)? -> rgb -> letterbox -> normalise -> planes -> halves -> sink;
            region prepare: cuda_graph { $($upload,)? rgb, letterbox, normalise, planes, halves }
        }
    };
}

fn classifier(
    pixels: &Arc<[u8]>,
    weights: &Arc<Weights>,
    answers: &mpsc::Sender<Vec<f32>>,
) -> Graph {
    graph! {
        let camera = Still::<(Dyn, Dyn, Fixed<3>), Device> { pixels: Arc::clone(pixels), extents: [HEIGHT, WIDTH, 3], memory: PhantomData };
        let classifier = Classifier { size: [HEIGHT, WIDTH], weights: Arc::clone(weights) };
        let download = Download::new();
        let sink = Answers(answers.clone());
        camera -> classifier -> download -> sink;
        region classify: cuda_graph(branching) { classifier, download }
    }
}

fn print(name: &str, samples: &mut [f64], remark: &str) -> io::Result<()> {
    let [least, median, most] = [1, 50, 100].map(|it| percentile(samples, it));
    writeln!(io::stdout(), "{name:24} {median:7.1} µs ({least:.1} to {most:.1})  {remark}")
}

fn time(name: &str, graph: impl Fn() -> Graph) -> anyhow::Result<()> {
    let options =
        Options::new().backend(Backend::Cuda).partition("main", Binding::new().wait(Wait::Spin));
    let reports = (0..ROUNDS).map(|_| graph().compile(options.clone())?.run());
    let reports = reports.collect::<Result<Vec<Report>, Error>>()?;
    let mut samples: Vec<_> =
        reports.iter().map(|it| micros(it.elapsed) / f64::from(FRAMES)).collect();
    Ok(print(name, &mut samples, &format!("kernels: {}", reports[0].regions[0].nodes.kernels))?)
}

/// Its name, its samples, and its answer.
type TorchVariant = (String, Vec<f64>, Vec<f32>);

fn time_torch(pixels: &[u8], weights: &Path) -> anyhow::Result<Vec<TorchVariant>> {
    let folder = tempfile::tempdir()?;
    let (script, frame) = (folder.path().join("torch_classifier.py"), folder.path().join("frame"));
    std::fs::write(&script, include_str!("torch_classifier.py"))
        .and_then(|()| std::fs::write(&frame, pixels))?;
    let python = Command::new("python3")
        .arg(script)
        .arg(weights)
        .arg(frame)
        .output()
        .context("`python3` cannot be run")?;
    ensure!(
        python.status.success(),
        "PyTorch failed:\n{}",
        String::from_utf8_lossy(&python.stderr)
    );
    serde_json::from_slice(&python.stdout).context("the PyTorch script printed something else")
}

fn run(arguments: &Arguments) -> anyhow::Result<()> {
    // Squares of random colours, since noise would be resized to plain grey.
    let colour = |it: usize| {
        fastrand::Rng::with_seed((it / (3 * WIDTH * 60) * 1000 + it / 180 % 32 * 3 + it % 3) as u64)
            .u8(..)
    };
    let pixels: Arc<[u8]> = (0..HEIGHT * WIDTH * 3).map(colour).collect();
    let nv12 = || Arc::from(&pixels[..HEIGHT * WIDTH * 3 / 2]);
    time("camera, on the device", || camera!(nv12(), Device,))?;
    time("camera, with its upload", || camera!(nv12(), Pinned, upload))?;

    let Some(path) = &arguments.weights else { return Ok(()) };
    let weights = std::fs::read(path).map_err(Into::into).and_then(|it| Weights::parse(&it));
    let (weights, (sender, answers)) = (
        weights.with_context(|| format!("cannot read `{}`", path.display()))?.into(),
        mpsc::channel(),
    );
    time("classifier", || classifier(&pixels, &weights, &sender))?;
    if arguments.torch {
        let ours = answers.recv()?;
        for (name, mut samples, theirs) in time_torch(&pixels, path)? {
            let is_alike =
                ours.iter().zip(&theirs).take(2).all(|(our, their)| (our - their).abs() <= 0.01);
            ensure!(is_alike, "{name} answers {theirs:?}, but we answer {ours:?}");
            print(&name, &mut samples, "")?;
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    exit_code(run(&Arguments::parse()))
}
