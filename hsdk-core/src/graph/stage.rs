//! What a function can take or return for `graph!` to wire.

use super::node::Wirable;
use super::ports::{Only, SoleInput, SoleOutput};

/// An operator, or an embedded graph, with one input of `In` and one output of `Out`.
///
/// It lets a function take or return something that [`graph!`](crate::graph!) can wire. A member of
/// a `cuda_graph` region is an `impl Stage<In, Out> + Capture`. The operator's options are hidden
/// from `graph!`, so the rules on them wait for [`compile`](crate::Graph::compile).
///
/// ```
/// use hsdk_core::prelude::*;
///
/// fn to_device<S: Shape>() -> impl Stage<Tensor<f32, S, Pinned>, Tensor<f32, S>> + Capture {
///     Upload::new()
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "[HSDK0101] `{Self}` is not a stage from `{In}` to `{Out}`",
    label = "needs exactly that one input and that one output"
)]
pub trait Stage<In, Out>: Wirable + SoleInput<Only<In>> + SoleOutput<Only<Out>> {}

#[diagnostic::do_not_recommend]
impl<In, Out, O: Wirable + SoleInput<Only<In>> + SoleOutput<Only<Out>>> Stage<In, Out> for O {}
