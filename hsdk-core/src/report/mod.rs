//! What a run tells about itself.

mod counters;
mod display;
mod json;
mod kernels;
mod links;
mod times;

use std::time::Duration;

use crate::base::{Backend, Dispatch};
pub(crate) use counters::Counters;
pub(crate) use json::micros;
pub use kernels::{BoundaryReport, KernelReport};
pub use links::LinkReport;
pub(crate) use times::Times;

/// What has happened in a run. It prints as a few short tables.
///
/// [`Session::wait`](crate::Session::wait) gives the final one, and
/// [`Control::report`](crate::Control::report) one at any time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The back end that ran the graph.
    pub backend: Backend,
    /// The device's name, such as `NVIDIA H100 80GB HBM3`, or `CPU`.
    pub device: String,
    /// How the run ended, if it has.
    pub outcome: Outcome,
    /// From the end of start-up to the end of the last GPU work, or until now.
    pub elapsed: Duration,
    /// Every operator, members of regions included, in the order of their `let`s.
    pub operators: Vec<OperatorReport>,
    /// Every `cuda_graph` region, in the order of declaration.
    pub regions: Vec<RegionReport>,
    /// Every region with a `latency_budget`, in the order of declaration.
    pub budgets: Vec<BudgetReport>,
    /// The process group that has run, if the graph was split.
    pub process: Option<String>,
    /// Every connection to another process.
    pub links: Vec<LinkReport>,
    /// What went wrong without changing the outcome: in destroying Green Contexts, or in writing the trace.
    pub cleanup_errors: Vec<String>,
}

impl Report {
    /// The operator that `graph!` bound to this name.
    pub fn operator(&self, name: &str) -> Option<&OperatorReport> {
        self.operators.iter().find(|operator| operator.name == name)
    }

    /// The region of this name.
    pub fn region(&self, name: &str) -> Option<&RegionReport> {
        self.regions.iter().find(|region| region.name == name)
    }
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The sources ended and the graph drained.
    Completed,
    /// The graph drained, but a consumer had left before the end of its stream, and so those before it never made some
    /// frames or never saw them. [`OperatorReport::cut_short`] says which.
    CutShort,
    /// SIGINT or SIGTERM ended the sources of [`Plan::run`](crate::Plan::run), and the graph drained.
    Interrupted,
    /// A stop was requested, and the queues were discarded.
    Stopped,
    /// It has not ended yet.
    Running,
    /// An error ended it, which `wait` returns in the report's place.
    Failed,
}

/// How a time was distributed, to within a hundredth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Percentiles {
    /// Half took no longer.
    pub median: Duration,
    /// 99 in 100 took no longer.
    pub p99: Duration,
    /// The longest.
    pub max: Duration,
}

/// One operator's part of a [`Report`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct OperatorReport {
    /// The name of its `let`.
    pub name: String,
    /// How often it ran. A member of a region runs with each launch.
    pub activations: u64,
    /// Samples that reached its inputs but were never received: passed over by a selector or a
    /// trigger, or still queued at the end. Also values that an inlet never emitted, posts and rings that were
    /// never answered, and a sample that a `Receiver` left behind.
    pub discarded: u64,
    /// Samples that the `when_full` policies of its incoming edges dropped.
    pub dropped: u64,
    /// Activations that had to wait for a free slot, or for room in a queue.
    pub backpressure_waits: u64,
    /// Activations that began later than `max_start_delay` allows.
    pub late_starts: u64,
    /// Activations that returned a retryable failure, and so do not count among the others.
    pub retries: u64,
    /// How often it was restarted.
    pub restarts: u64,
    /// How often it failed, in an activation or in `start`, and was tried again.
    pub failures: u64,
    /// Whether it has come to its end in order, and not by a stop.
    pub finished: bool,
    /// Whether it finished because all its consumers had, although it had more to send.
    pub cut_short: bool,
    /// Whether it had its partition's thread at most of the times when others there missed ticks, started late or had
    /// samples dropped. A partition of its own is the cure.
    pub starves_partition: bool,
    /// Clock ticks that were merged into a later one, because it was late or had no room to emit.
    pub missed_ticks: u64,
    /// How long its activations kept the CPU, under [`Options::timing`](crate::Options::timing). A
    /// region's members have none.
    pub time: Option<Percentiles>,
    /// For a sink outside regions, and under `timing`: from the
    /// [capture time](crate::Metadata::capture_time) of an activation's oldest new sample, to that
    /// activation's end.
    pub latency: Option<Percentiles>,
}

/// One region's part of a [`Report`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RegionReport {
    /// The region's name.
    pub name: String,
    /// How its recording was replayed.
    pub dispatch: Dispatch,
    /// How often it was captured: once for each of its `slots` and `shapes`, and twice that if several slots meet several
    /// ingresses. Under [`Dispatch::Ordinary`] it never is.
    pub captures: u64,
    /// How long capturing, instantiating and uploading took.
    pub capture_time: Duration,
    /// How often it was replayed.
    pub launches: u64,
    /// The launches that `only_if` skipped, which published nothing.
    pub skipped: u64,
    /// The launches that reached their `limit` before the flag of `until` was raised. Their results have the flag
    /// [`AT_LIMIT`](crate::Metadata::AT_LIMIT).
    pub at_limit: u64,
    /// The launches whose ingresses had their samples in different slots, so that all but the largest were copied first.
    pub realigned: u64,
    /// What one launch runs. On the CUDA back end this is the driver's own count. Like its kernels, these are those of its
    /// first shape.
    pub nodes: NodeCounts,
    /// The most operations of the captured graph that have to run one after another. The others run beside them.
    pub longest_path: usize,
    /// The device memory that its scratch tensors, and those between its members, take in all.
    pub internal_bytes: usize,
    /// Each group of members whose work became one kernel.
    pub fused: Vec<Vec<String>>,
    /// The kernels that were generated for it, in the order in which they run.
    pub kernels: Vec<KernelReport>,
    /// Where fusion has left its work in separate nodes, and why.
    pub boundaries: Vec<BoundaryReport>,
    /// Launches that had to wait for the egress.
    pub backpressure_waits: u64,
    /// How long its launches kept the CPU, under [`Options::timing`](crate::Options::timing).
    pub time: Option<Percentiles>,
}

/// How a region kept to its `latency_budget`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BudgetReport {
    /// The region's name.
    pub name: String,
    /// The time allowed from its entry to the end of its GPU work.
    pub budget: Duration,
    /// How many passes were timed: one for each activation of a member that feeds no other.
    pub passes: u64,
    /// How many of them took longer.
    pub overruns: u64,
    /// The longest.
    pub worst: Duration,
}

/// The nodes of a captured graph, by kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeCounts {
    /// Kernel launches: `map`s, `launch`es, and those of libraries.
    pub kernels: usize,
    /// Copies.
    pub copies: usize,
    /// Fills.
    pub fills: usize,
    /// Whatever else a `raw` closure recorded.
    pub others: usize,
}

impl NodeCounts {
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            kernels: self.kernels + other.kernels,
            copies: self.copies + other.copies,
            fills: self.fills + other.fills,
            others: self.others + other.others,
        }
    }

    /// All nodes.
    pub fn total(&self) -> usize {
        self.kernels + self.copies + self.fills + self.others
    }
}
