//! The flags that the pipeline programs share.

use std::fmt;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use hsdk_core::{Backend, Dispatch, Options, Plan, Report, Session};

/// Where and how a pipeline runs.
#[derive(Args, Debug)]
pub struct RunFlags {
    /// Replay each region as one CUDA Graph (the default)
    #[arg(long, conflicts_with = "normal")]
    cuda_graph: bool,

    /// Run each region as plain launches
    #[arg(long)]
    normal: bool,

    /// What carries out the GPU work
    #[arg(long, value_enum, default_value_t = BackendChoice::Auto)]
    backend: BackendChoice,

    /// Print the compiled plan, and do not run it
    #[arg(long, value_enum, value_name = "FORMAT", conflicts_with = "trace")]
    plan: Option<PlanFormat>,

    /// Write a timeline of the run, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum PlanFormat {
    Table,
    Json,
    Mermaid,
    Dot,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum BackendChoice {
    /// CUDA if there is a device, and otherwise the host
    Auto,
    /// The first CUDA device, or an error
    Cuda,
    /// The first AMD GPU, or an error
    Hip,
    /// The CPU
    Host,
}

impl RunFlags {
    /// How regions are replayed.
    pub fn dispatch(&self) -> Dispatch {
        if self.normal { Dispatch::Ordinary } else { Dispatch::Captured }
    }

    /// The back end that the flags ask for.
    pub fn backend(&self) -> Backend {
        match self.backend {
            BackendChoice::Auto => Backend::detect(),
            BackendChoice::Cuda => Backend::Cuda,
            BackendChoice::Hip => Backend::Hip,
            BackendChoice::Host => Backend::Host,
        }
    }

    /// The options that the flags ask for.
    pub fn options(&self) -> Options {
        let options = Options::new().backend(self.backend()).dispatch(self.dispatch());
        self.trace.iter().fold(options, Options::trace)
    }

    /// Fails if the trace would replace a file that the program reads.
    pub fn spare(&self, input: &Path) -> anyhow::Result<()> {
        let trace =
            self.trace.as_ref().filter(|it| it.is_file()).and_then(|it| it.canonicalize().ok());
        anyhow::ensure!(
            trace.is_none() || trace != input.canonicalize().ok(),
            "the trace would replace {}",
            input.display()
        );
        Ok(())
    }

    /// Whether the program will only print its plan.
    pub fn shows_plan(&self) -> bool {
        self.plan.is_some()
    }

    /// [`start`](Self::start)s a plan, and [`wait`](Self::wait)s for it.
    pub fn run(&self, plan: Plan) -> anyhow::Result<Report> {
        Self::wait(self.start(plan)?)
    }

    /// Waits for a session, and warns of what went wrong beside the run, such as a full disk under
    /// the trace.
    pub fn wait(session: Session) -> anyhow::Result<Report> {
        let report = session.wait()?;
        report.cleanup_errors.iter().for_each(|it| crate::tell(format_args!("warning: {it}")));
        Ok(report)
    }

    /// Starts a plan. With `--plan` it prints it instead, and returns an error that
    /// [`exit_code`](crate::exit_code) takes for success.
    pub fn start(&self, plan: Plan) -> anyhow::Result<Session> {
        self.show(&plan)?;
        Ok(plan.start()?)
    }

    /// Does the printing for [`start`](Self::start).
    pub fn show(&self, plan: &Plan) -> anyhow::Result<()> {
        let text = match self.plan {
            None => return Ok(()),
            Some(PlanFormat::Table) => plan.to_string(),
            Some(PlanFormat::Json) => plan.to_json(),
            Some(PlanFormat::Mermaid) => plan.to_mermaid(),
            Some(PlanFormat::Dot) => plan.to_dot(),
        };
        writeln!(io::stdout(), "{}", text.trim_end())?;
        Err(PlanShown.into())
    }
}

/// Ends a program early, and well.
#[derive(Debug)]
pub(crate) struct PlanShown;

impl fmt::Display for PlanShown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the plan was printed, and not run")
    }
}

impl std::error::Error for PlanShown {}
