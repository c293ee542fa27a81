//! Tests an operator or a graph, on either back end.
//!
//! Everything here runs the real scheduler, and copies what each output emits to the host. It waits
//! for the GPU after each activation, so it says nothing about speed.
//!
//! ```
//! use hsdk_core::prelude::*;
//! use hsdk_core::testing::{self, Feed};
//!
//! #[operator(capture_eligible)]
//! #[input(input: Tensor<f32, Dyn1>)]
//! #[output(output: Tensor<f32, Dyn1>)]
//! struct Halve;
//!
//! impl Capture for Halve {
//!     fn record(&self, io: HalvePorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
//!         gpu.map(io.input, io.output, |x| x / 2.0)
//!     }
//! }
//!
//! let options = Options::new().backend(Backend::detect());
//! let halves = testing::run_operator(Halve, Feed::new([[2.0, 3.0], [8.0, 9.0]]), options)?;
//! assert_eq!(halves, [[1.0, 1.5], [4.0, 4.5]]);
//! # Ok::<(), Error>(())
//! ```

mod comparison;
mod ends;
mod results;
mod stepper;

use hsdk_kernel::Element;
use hsdk_macros::graph;

use crate::base::Error;
use crate::graph::{Graph, Stage};
use crate::plan::Options;
use crate::session::Session;
use crate::tensor::{Layout, Memory, Shape, Tensor};
pub use comparison::assert_same_captured_and_ordinary;
use ends::Drain;
pub use ends::Feed;
pub use results::Results;
pub use stepper::Stepper;

/// Runs a graph to its end, and returns what its outputs emitted.
///
/// It waits as long as [`Plan::run`](crate::Plan::run) would. So a graph whose [`Sender`](crate::Sender)
/// or [`Receiver`](crate::Receiver) the test itself holds needs a [`Stepper`].
pub fn run(graph: Graph, options: Options) -> Result<Results, Error> {
    let session = start(graph, options)?;
    let control = session.control();
    session.wait().map(|report| Results::new(report, &control))
}

/// Gives each frame of `input` to an operator or an embedded graph, and returns the elements of each
/// tensor that comes out. For other ports than one tensor in and one out, wire a graph and [`run`] it.
///
/// It runs in a partition called `main`, which [`Options::green_context`] can name.
pub fn run_operator<T, S, M, U, Z, N, L>(
    operator: impl Stage<Tensor<T, S, M>, Tensor<U, Z, N, L>>,
    input: Feed<T, S, M>,
    options: Options,
) -> Result<Vec<Vec<U>>, Error>
where
    T: Element,
    U: Element,
    S: Shape,
    Z: Shape,
    M: Memory,
    N: Memory,
    L: Layout,
{
    let graph = graph! {
        let input = input;
        let operator = operator;
        let output = Drain::<Tensor<U, Z, N, L>>::new();
        input -> operator -> output;
        partition main { input, operator, output }
    };
    let last = graph.edges.iter().find(|edge| edge.to.operator == graph.operators.last_idx());
    let path = last.map(|edge| graph.output_path(edge.from)).unwrap_or_default();
    Ok(run(graph, options)?.tensors(&path))
}

fn start(mut graph: Graph, mut options: Options) -> Result<Session, Error> {
    ends::drain_regions(&mut graph);
    options.logs_emits = true;
    graph.compile(options)?.start()
}
