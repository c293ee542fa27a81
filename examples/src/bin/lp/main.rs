//! Solves a linear program by restarted, reflected Halpern PDHG, in one region that is captured once.

mod method;
mod prepare;
mod problem;
mod read;
mod report;
mod sparse;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};
use hsdk_core::Backend;
use hsdk_examples::{RunFlags, Staged, exit_code, tell};

use crate::method::{Settings, Status};
use crate::prepare::Scaled;
use crate::problem::{Problem, Sense};
use crate::report::Answer;

/// Solves a linear program by restarted, reflected Halpern PDHG, without presolve or a step-size boost.
///
/// It exits with 0 when the solution is optimal, with 3 at a limit, and with 4 when the problem is infeasible or unbounded.
#[derive(Parser)]
#[command(name = "lp")]
struct Arguments {
    /// A file in MPS or in the CPLEX LP format, which may be compressed with gzip
    file: PathBuf,

    /// For a file that states no sense
    #[arg(long, visible_alias = "maximise", conflicts_with = "minimize")]
    maximize: bool,

    /// For a file that states no sense, where it is also the default
    #[arg(long, visible_alias = "minimise")]
    minimize: bool,

    /// The most that the relative residuals and the relative gap may be
    #[arg(long, default_value = "1e-4", value_parser = tolerance)]
    tolerance: f64,

    /// Iterations in one launch, after which the tolerance and the limits are tested
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = value_parser!(u32).range(3..=40_000))]
    check_every: u32,

    /// In seconds
    #[arg(long, value_name = "S", default_value = "3600", value_parser = seconds)]
    time_limit: Duration,

    /// It is rounded up to whole launches
    #[arg(long, value_name = "N")]
    iteration_limit: Option<u64>,

    /// Write every column's and row's values there, as JSON
    #[arg(long, value_name = "FILE")]
    solution: Option<PathBuf>,

    /// Print one JSON object, and no progress
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    run: RunFlags,
}

fn tolerance(text: &str) -> Result<f64> {
    text.parse().ok().filter(|&it| 0.0 < it && it < 1.0).context("it must be above 0 and below 1")
}

fn seconds(text: &str) -> Result<Duration> {
    let seconds =
        text.parse().ok().filter(|&it: &f64| it >= 0.0).context("it must be 0 or more")?;
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

fn create(path: &Path, input: &Path) -> Result<(File, Option<Staged>)> {
    let is_input = path.is_file() && path.canonicalize().ok() == input.canonicalize().ok();
    ensure!(!is_input, "it is the problem's own file");
    Staged::open(path)
}

fn read_problem(arguments: &Arguments) -> Result<Problem> {
    let (mut problem, warnings) = read::file(&arguments.file)?;
    warnings.iter().for_each(|warning| tell(format_args!("warning: {warning}")));
    for (is_asked, sense, flag) in [
        (arguments.maximize, Sense::Maximise, "--maximize"),
        (arguments.minimize, Sense::Minimise, "--minimize"),
    ] {
        let agrees = !is_asked || *problem.sense.get_or_insert(sense) == sense;
        ensure!(agrees, "{flag} is for a file without a sense, but this one states the opposite");
    }
    Ok(problem)
}

fn run(arguments: &Arguments) -> Result<Status> {
    arguments.run.spare(&arguments.file)?;
    // Printing a plan needs no GPU.
    let backend = if arguments.run.shows_plan() { Backend::Host } else { arguments.run.backend() };
    let (problem, device) = std::thread::scope(|scope| {
        let device = scope.spawn(|| prepare::keep_open(backend));
        (read_problem(arguments), device.join().unwrap_or_else(|it| std::panic::resume_unwind(it)))
    });
    let (mut problem, _device) = (problem?, device?);
    let unwritable =
        || format!("cannot write {}", arguments.solution.clone().unwrap_or_default().display());
    let destination = arguments.solution.as_ref().map(|path| create(path, &arguments.file));
    let destination = destination.transpose().with_context(unwritable)?;

    let out = &mut io::stdout();
    if !(arguments.json || arguments.run.shows_plan()) {
        let (rows, columns) = (problem.row_bounds.len(), problem.column_bounds.len());
        writeln!(out, "{rows} rows, {columns} columns, {} nonzeros", problem.entries.len())?;
        writeln!(out, "no presolve, and no step-size boost\n")?;
    }
    let scaled = Arc::new(Scaled::new(&mut problem, backend)?);
    let settings = Settings {
        tolerance: arguments.tolerance,
        window: arguments.check_every,
        time_limit: arguments.time_limit,
        iteration_limit: arguments.iteration_limit.unwrap_or(u64::MAX),
        has_crossed_bounds: problem.crossed_bounds().is_some(),
    };
    let (is_quiet, mut table) = (arguments.json, report::progress_table());
    let watcher = Box::new(move |progress: &_| if is_quiet { Ok(()) } else { table(progress) });
    let (solution, report) = method::solve(Arc::clone(&scaled), settings, &arguments.run, watcher)?;

    let answer = Answer { problem: &problem, scaled: &scaled, solution: &solution };
    writeln!(out, "{}", answer.summary(&report, arguments.json))?;
    if let Some((file, staged)) = destination {
        let mut file = BufWriter::new(file);
        let written = answer.write(&mut file).and_then(|()| file.flush());
        written
            .and_then(|()| staged.iter().try_for_each(Staged::commit))
            .with_context(unwritable)?;
    }
    Ok(solution.status)
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(Status::Optimal) => ExitCode::SUCCESS,
        Ok(Status::TimeLimit | Status::IterationLimit) => ExitCode::from(3),
        Ok(Status::Infeasible | Status::Unbounded) => ExitCode::from(4),
        Err(error) => exit_code(Err(error)),
    }
}
