//! What can be seen of a run: counts, times, a trace, and what each thread is doing.

mod budget;
mod emit_log;
mod metrics;
mod monitor;
mod starvation;
mod trace;

pub(crate) use budget::Stopwatch;
pub(crate) use emit_log::{EmitLog, Emitted, PortLog};
pub(crate) use metrics::Metrics;
pub(crate) use monitor::{Monitor, Phase, ThreadStatus};
pub(crate) use starvation::Starvation;
pub(crate) use trace::Trace;
