//! The pipeline of `edges` as three processes: one reads, one does the GPU's work, and one writes.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Parser;
use hsdk_core::Outcome;
use hsdk_core::prelude::*;
use hsdk_examples::edges::ends::{Sink, Source};
use hsdk_examples::edges::operators::{Blur, Grey, Round, Sobel};
use hsdk_examples::edges::output::{Output, WriteFrames};
use hsdk_examples::edges::video::{Reader, Writer};
use hsdk_examples::media::{Channel, Input, Kind, ReadFrames};
use hsdk_examples::{RunFlags, exit_code, tell};
use hsdk_net::{Network, Processes, Tls};
use indicatif::ProgressBar;

const GROUPS: [&str; 3] = ["reader", "gpu", "writer"];

/// Finds the edges in a video as `edges` does, in three processes.
#[derive(Parser)]
#[command(name = "relay", after_help = EXAMPLES)]
struct Arguments {
    /// A Y4M file. Each process reads its header, so on a host without the reader its first two lines will do
    input: PathBuf,

    /// A grey Y4M, which only the writer opens; `-` is standard output
    output: PathBuf,

    /// Run only these process groups here
    #[arg(long, value_delimiter = ',', value_parser = GROUPS, value_name = "GROUPS")]
    only: Vec<String>,

    /// Have the group `gpu` take connections at this address
    #[arg(long, value_name = "ADDRESS:PORT")]
    listen: Option<String>,

    /// Have the reader and the writer connect to the group `gpu` there
    #[arg(long, value_name = "HOST:PORT")]
    connect: Option<String>,

    /// A folder with authority.pem, certificate.pem and key.pem, for mutual TLS
    #[arg(long, value_name = "FOLDER")]
    tls: Option<PathBuf>,

    /// Use no TLS, since whoever can reach the address may read and write the frames
    #[arg(long, conflicts_with = "tls")]
    trusted: bool,

    /// Print each process's report
    #[arg(long)]
    report: bool,

    #[command(flatten)]
    run: RunFlags,
}

const EXAMPLES: &str = "Examples:
  relay clip.y4m edges.y4m
  server$ relay header.y4m - --only gpu --listen 0.0.0.0:7447 --tls keys
  laptop$ relay clip.y4m edges.y4m --only reader,writer --connect server:7447 --tls keys";

fn main() -> ExitCode {
    exit_code(run(&Arguments::parse()))
}

fn run(arguments: &Arguments) -> Result<()> {
    arguments.run.spare(&arguments.input)?;
    let path = &arguments.input;
    let is_stream = path == "-" || path.metadata().is_ok_and(|it| !it.is_file());
    ensure!(!is_stream, "the input must be a file, since each process reads its header");
    let input = Input::open(path)?;
    ensure!(input.kind == Kind::Y4m, "{} is no Y4M video; `edges` takes pictures", input.name);
    let (video, processes) = (Reader::open(input)?, processes(arguments));

    let is_writer = processes.launched_group().is_some_and(|it| it == "writer");
    let output = is_writer
        .then(|| Output::create(&arguments.output, Kind::Y4m).map(Arc::new))
        .transpose()?;
    let writer = Committing(output.clone().map(|it| (Writer::new(Arc::clone(&it), &video), it)));
    let graph = if video.is_wide() {
        pipeline::<u16>(video, writer)
    } else {
        pipeline::<u8>(video, writer)
    };
    if arguments.run.shows_plan() {
        return arguments.run.show(&graph.compile(arguments.run.options())?);
    }

    // A writer that a signal ended at once would count as dead on the other host.
    let started = move |run| output.map_or((), |it| it.interrupt_on_signal(run));
    let reports = processes.launch_with(graph, arguments.run.options(), started)?;
    if arguments.report {
        tell(&reports);
    }
    ensure!(reports.outcome == Outcome::Completed, "the run was {}", reports.outcome);
    let names: Vec<_> =
        reports.groups.iter().map(|it| format!("{} (pid {})", it.name, it.pid)).collect();
    tell(format_args!("completed in {}", names.join(", ")));
    Ok(())
}

fn pipeline<T: Channel>(reader: impl ReadFrames<T>, writer: Committing) -> Graph {
    let format = reader.format();
    graph! {
        let source = Source::new(reader);
        let upload = Upload::new();
        let grey = Grey::<T>::new(format.black, format.white);
        let blur = Blur;
        let sobel = Sobel;
        let round = Round;
        let download = Download::new();
        let sink = Sink::new(writer, ProgressBar::hidden());

        source -> upload -> grey -> blur -> sobel -> round -> download -> sink;

        // The copies stand outside, so that they can use the memory that the processes share.
        region detect: cuda_graph { grey, blur, sobel, round }

        partition read { source }
        partition work { upload, grey, blur, sobel, round, download }
        partition write { sink }

        process reader { read }
        process gpu { work }
        process writer { write }
    }
}

fn processes(Arguments { only, listen, connect, tls, trusted, .. }: &Arguments) -> Processes {
    let network = match tls {
        Some(folder) => {
            let [authority, certificate, key] =
                ["authority.pem", "certificate.pem", "key.pem"].map(|it| folder.join(it));
            Network::new().tls(Tls { authority, certificate, key })
        }
        None if *trusted => Network::new().trusted(),
        None => Network::new(),
    };
    let client = connect.iter().fold(network.clone(), Network::connect);
    let processes = Processes::new("relay")
        .network("gpu", listen.iter().fold(network, Network::listen))
        .network("reader", client.clone())
        .network("writer", client);
    GROUPS
        .into_iter()
        .filter(|&it| !only.is_empty() && only.iter().all(|own| own != it))
        .fold(processes, Processes::elsewhere)
}

/// Only the writer's process has an output, which takes its place once the stream has ended in order.
struct Committing(Option<(Writer, Arc<Output>)>);

impl WriteFrames for Committing {
    fn write(&mut self, frame: &[u8], extents: [usize; 2]) -> Result<()> {
        self.0.iter_mut().try_for_each(|it| it.0.write(frame, extents))
    }

    fn finish(&mut self) -> Result<()> {
        self.0.iter().try_for_each(|it| it.1.commit())
    }
}
