//! The trait that makes part of a graph reusable.

use super::model::Graph;
use crate::operator::Declared;

/// An `#[operator(embedded)]` struct: a graph that is wired like one operator.
///
/// Its operators take its place, under paths such as `denoise/blur`. A partition, a region,
/// `restartable` or `depends_on` that names it applies to each of them. It declares no partitions.
/// Only a `branching` region can have it as a member, or be declared in it. It may embed others, or itself, up to 128 deep.
///
/// ```
/// use hsdk_core::prelude::*;
///
/// #[operator(embedded)]
/// #[input(input: Tensor<f32, Dyn1, Pinned>)]
/// #[output(output: Tensor<f32, Dyn1, Pinned>)]
/// struct RoundTrip;
///
/// impl Compose for RoundTrip {
///     fn compose(self) -> Graph {
///         graph! {
///             let upload = Upload::new();
///             let download = Download::new();
///             self.input -> upload -> download -> self.output;
///         }
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "[HSDK0110] operator `{Self}` is `embedded`, but does not implement `Compose`",
    label = "needs `impl Compose`"
)]
pub trait Compose: Declared + Send {
    /// A [`graph!`](crate::graph!) in which `self.PORT` stands for one of the struct's ports.
    ///
    /// An input may feed several operators. Where the edges on both sides of a port give the same
    /// option, the outer one wins.
    fn compose(self) -> Graph;
}
