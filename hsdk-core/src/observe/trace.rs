//! Writes a session's spans to a file in Chrome's trace format, on a thread of its own.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use serde_json::{Value, json};

use crate::base::{Code, Error, Failure, join, spawn};
use crate::plan::{Blueprint, name_of};
use crate::report::micros;
use crate::submit::{Row, Span, Spans};

/// The format's processes, by number.
const GROUPS: [&str; 2] = ["CPU", "GPU"];

pub(crate) struct Trace {
    pub(crate) spans: Spans,
    writer: JoinHandle<Result<(), Error>>,
}

impl Trace {
    pub(crate) fn start(path: &Path, plan: Arc<Blueprint>) -> Result<Self, Error> {
        let file = File::create(path).map_err(unwritable(path.to_owned()))?;
        let (epoch, blame) = (Instant::now(), unwritable(path.to_owned()));
        let (spans, received) = Spans::channel();
        let write = move || write(&mut BufWriter::new(file), &plan, epoch, received).map_err(blame);
        Ok(Self { spans, writer: spawn("hsdk trace".into(), write)? })
    }

    /// Waits until every other [`Spans`] has been dropped, and the file is whole.
    pub(crate) fn finish(self) -> Result<(), Error> {
        drop(self.spans);
        join(self.writer)
    }
}

fn unwritable(path: PathBuf) -> impl FnOnce(io::Error) -> Error {
    move |error| {
        let place = format!("the trace cannot be written to `{}`", path.display());
        Failure::from(error).blame(Code::TraceFailed, place)
    }
}

fn write(
    out: &mut impl Write,
    plan: &Blueprint,
    epoch: Instant,
    spans: impl IntoIterator<Item = Span>,
) -> io::Result<()> {
    let [cpu, gpu] = [0, 1].map(|group| naming("process_name", (group, 0), GROUPS[group]));
    write!(out, "[{cpu},\n{gpu}")?;
    let mut numbers = HashMap::new();
    for Span { row, task, began, duration } in spans {
        let (group, next) = (usize::from(matches!(row, Row::Stream(_))), numbers.len());
        let number = *numbers.entry(row).or_insert(next);
        if number == next {
            write!(out, ",\n{}", naming("thread_name", (group, number), &label(plan, row)))?;
        }
        let (pid, tid) = ids((group, number));
        let (name, start, length) =
            (name_of(plan, task.into()), micros(began - epoch), micros(duration));
        let span =
            json!({ "ph": "X", "name": name, "pid": pid, "tid": tid, "ts": start, "dur": length });
        write!(out, ",\n{span}")?;
    }
    writeln!(out, "]")?;
    out.flush()
}

/// Viewers take zero for the idle task, and equal numbers for a process's main thread.
fn ids((group, row): (usize, usize)) -> (usize, usize) {
    (1 + group, 1 + GROUPS.len() + row)
}

fn naming(what: &str, place: (usize, usize), name: &str) -> Value {
    let (pid, tid) = ids(place);
    json!({ "ph": "M", "name": what, "pid": pid, "tid": tid, "args": { "name": name } })
}

fn label(plan: &Blueprint, row: Row) -> String {
    let (Row::Thread(stream) | Row::Stream(stream)) = row;
    let partition = plan.streams.all[stream].partition;
    let name = &plan.partitions[partition].name;
    match (stream - plan.streams.main(partition)).index() {
        0 => name.clone(),
        place => format!("{name}, region stream {place}"),
    }
}
