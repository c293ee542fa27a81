//! The macros of `hsdk-core`. Use them through that crate.
//!
//! Each parses, checks what it can see, and expands to declarations and glue. A mistake is reported
//! beside an expansion that is as complete as possible, so that it causes no further errors.

mod assertion;
mod diagnostics;
#[cfg(test)]
mod fuzz;
mod graph;
mod nesting;
mod operator;
mod options;
mod paths;
mod rule;
mod spelling;
mod tokens;

use proc_macro::TokenStream;

/// Declares a struct as an operator, with the ports that the attributes below it list.
///
/// ```text
/// #[operator(capture_eligible, trigger = TRIGGER, complete_after = EXPR,
///            max_start_delay = EXPR, on_violation = report | degrade | fail)]
/// #[input(NAME: TYPE, queue_depth = CONST, history = CONST, optional,
///         select = latest | latest_within(EXPR) | all)]
/// #[output(NAME: TYPE, shape = EXPR, strides = EXPR, max_emits = CONST,
///          storage = pool | pass_through | foreign, backpressure = wait | retry,
///          keep_contents)]
/// struct Name { .. }
/// ```
///
/// Every option may be left out, and an `EXPR` may use `self`. The struct stays as it is written.
/// Beside it appears `NamePorts<'_, ..>`, with a field for each port. Implement `Capture` if the
/// operator is `capture_eligible`, and `Compute` if it is not.
///
/// | Option | Meaning |
/// |---|---|
/// | `complete_after` | A source ends after this many successful activations |
/// | `max_start_delay` | The longest wait from being due to starting |
/// | `on_violation` | After a longer one: count it (the default), also flag the activation, or fail the run |
/// | `queue_depth` | 1 by default. A depth on the edge overrides it |
/// | `history` | That many previous samples stay readable |
/// | `optional` | The input may stay unconnected |
/// | `select` | Not the oldest sample, but the newest, the newest unless it is too old, or all |
/// | `max_emits` | How many samples one activation may emit; 1 by default |
/// | `storage` | `pool` (the default) lends slots. `pass_through` forwards samples, and `foreign` emits memory that others own |
/// | `keep_contents` | A slot may be read or emitted unwritten. It holds what was last written to it |
/// | `backpressure` | `wait` (the default) activates only when there is room. `retry` activates anyway |
///
/// | `TRIGGER` | Activates |
/// |---|---|
/// | `on_any_input` | when any input has a sample; the default |
/// | `on_each(PORT)` | once per sample on that input |
/// | `on_all` | when every required input has a sample; the default if `capture_eligible` with several inputs |
/// | `on_aligned(DURATION)` | when the inputs' oldest samples were captured within that window |
/// | `on_clock(DURATION)` | on a fixed phase; late ticks collapse into one |
/// | `on_readable(FD)` | when a file descriptor is readable |
/// | `on_notified(NOTIFIER)` | once per post, from any thread |
/// | `on_doorbell(DOORBELL)` | once per increment of a counter that a kernel or a device can ring |
/// | `on_spin`, `on_spin(BOOL)` | whenever it can run, or whenever the expression is true |
///
/// `FD`, `NOTIFIER` and `DOORBELL` are borrowed, and a trigger's `DURATION` or source may use `?`.
///
/// `shape` and `strides` give an array with a number for each axis. They see each input's extents
/// under the port's name (zeros, if it is not connected), and may refuse them with `?`. Doc comments
/// for a port go inside its attribute, before the name.
///
/// The runtime loans and emits the outputs of a `capture_eligible` operator, so they cannot have
/// another `storage`, or `retry`.
///
/// `#[operator(embedded)]` declares a graph that is wired like one operator. It implements `Compose`,
/// has no `NamePorts`, and takes no option but `optional`.
#[proc_macro_attribute]
pub fn operator(arguments: TokenStream, item: TokenStream) -> TokenStream {
    operator::expand(arguments.into(), item.into()).into()
}

/// Wires operators into a `Graph`, and rejects one that could not run safely.
///
/// ```text
/// graph! {
///     let NAME = EXPR;                      // any expression that yields an operator
///     a -> b -> c;                          // a port is named where there are several
///     a.left -[queue_depth = 4, when_full = wait | drop_oldest | drop_newest]-> b.input;
///     self.noisy -> a;                      // in `Compose`: the embedded graph's own port
///     region NAME: cuda_graph { a, b }      // members in any order
///     region NAME: cuda_graph(branching, shapes = EXPR) { a, b }
///     region NAME: cuda_graph(fuse = EXPR, slots = EXPR, repeat = EXPR, resident) { a, b }
///     region NAME: cuda_graph(until = FLAG, limit = EXPR, only_if = FLAG) { a, b }
///     region NAME: cuda_graph, profile = standard | real_time | research { a, b }
///     region NAME: bounded_memory + latency_budget(EXPR), profile = real_time { a, b }
///     partition NAME { a, b }
///     auto_partition_remaining;
///     process NAME { partition, partition }
///     restartable a;
///     background a;                         // it does not keep the run alive
///     b depends_on a;                       // lifecycle order; restarting `a` restarts `b`
/// }
/// ```
///
/// Outside regions the graph is any DAG. An output may feed several inputs, or none. An input has
/// one producer, or none if it is `optional`. The members of a `cuda_graph` region are
/// capture-eligible operators that form one chain, with at most one edge in and one edge out. Those
/// of a `branching` one need only be connected, and may be embedded graphs.
///
/// Any other region has `bounded_memory`, `latency_budget`, a `profile`, or several of them, and may
/// overlap other regions. Partitions must cover the graph, unless `auto_partition_remaining` lets the
/// planner form the rest.
#[proc_macro]
pub fn graph(input: TokenStream) -> TokenStream {
    graph::expand(input.into()).into()
}
