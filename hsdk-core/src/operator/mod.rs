//! Operators: the two traits, their typed ports, and what they can do when they run.

mod activation;
#[expect(missing_docs, reason = "only generated code can reach these items")]
pub(crate) mod declaration;
pub(crate) mod dynamic;
mod endings;
mod extents;
mod foreign;
mod host_copy;
#[expect(missing_docs, reason = "only generated code can reach these items")]
pub(crate) mod hosted;
mod ids;
mod input;
mod lifecycle;
mod live;
mod operators;
mod output;
mod requests;
mod restarts;
mod sample;
mod traits;
mod transport;
mod view;

pub use activation::Activation;
pub(crate) use activation::Running;
pub(crate) use declaration::{Declaration, Declared, Firing, InputExtents, Trigger, Violation};
pub(crate) use endings::{EndRequest, Endings};
pub(crate) use extents::settle_extents;
pub use foreign::Foreign;
pub use host_copy::HostCopy;
pub use hosted::Operator;
pub(crate) use hosted::{AnyCapture, Hook, Hosted, Kind};
pub(crate) use ids::{OperatorId, PlaceId};
pub use input::Input;
pub use lifecycle::Lifecycle;
pub use live::Live;
pub(crate) use operators::Operators;
pub use output::{Emit, Output};
pub(crate) use requests::{Request, Requests, Stepped};
pub(crate) use restarts::Restarts;
pub use sample::{Loan, Sample};
pub use traits::{Capture, Compute};
pub use transport::Dense;
pub use view::{ReadView, Views, WriteView};
pub(crate) use view::{ViewedInput, ViewedOutput};
