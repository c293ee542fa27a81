//! Operators: the two traits, their ports, and what they can do when they run.

mod activation;
mod builtin;
mod channel;
mod content;
#[expect(missing_docs, reason = "only generated code can reach these items")]
pub(crate) mod declaration;
mod extents;
mod gate;
#[expect(missing_docs, reason = "only generated code can reach these items")]
pub(crate) mod hosted;
mod inbox;
mod inlet;
mod input;
mod lifecycle;
mod live;
mod metadata;
mod notifier;
mod outbox;
mod outlet;
mod output;
mod queue;
mod requests;
mod sample;
mod stamp;
mod view;

pub use activation::Activation;
pub use builtin::{Download, Duplicate, Reshape, Upload};
pub(crate) use content::{Content, Copyable};
use declaration::Declared;
pub(crate) use extents::settle_extents;
pub(crate) use gate::{Gate, GateState, Notifies};
use hosted::Hosted;
pub use inbox::Inbox;
pub use inlet::{Inlet, SendError, Sender, TensorInlet};
pub use input::Input;
pub use lifecycle::Lifecycle;
pub use live::Live;
pub use metadata::Metadata;
pub(crate) use metadata::Overrides;
pub use notifier::{Notifier, NotifierFull};
pub use outbox::Outbox;
pub(crate) use outbox::Store;
pub use outlet::{Outlet, Receiver};
pub use output::{Backpressure, Emit, Output};
pub(crate) use queue::{Overflow, Popper, Pusher, queue};
pub(crate) use requests::{Request, Requests, Stepped};
pub(crate) use sample::Envelope;
pub use sample::{Loan, Sample};
pub(crate) use stamp::{Moment, Stamp, manual_clock};
pub use view::{ReadView, Views, WriteView};
pub(crate) use view::{ViewedInput, ViewedOutput};

use crate::error::Result;
use crate::gpu::{Doorbell, Gpu};

/// Declares the hooks that both kinds of operator have.
macro_rules! hooks {
    () => {
        /// Runs once, before any operator starts. This is the place to create buffers, to load
        /// kernels and to make library handles.
        fn setup(&mut self, _cx: &mut Lifecycle<'_>) -> Result<()> {
            Ok(())
        }

        /// Runs after every operator's `setup`, and before any recording or activation. A restart runs
        /// it again.
        fn start(&mut self, _cx: &mut Lifecycle<'_>) -> Result<()> {
            Ok(())
        }

        /// Runs once for each `start` that succeeded, however the run ends, after its GPU work is done.
        fn stop(&mut self, _cx: &mut Lifecycle<'_>) -> Result<()> {
            Ok(())
        }
    };
}

/// An operator whose code runs at every activation.
///
/// Its hooks, and its destructor, run on its partition's thread.
#[diagnostic::on_unimplemented(
    message = "[HSDK0110] operator `{Self}` does not implement `Compute`",
    label = "needs `impl Compute`",
    note = "an operator that implements `Capture` is declared with `#[operator(capture_eligible)]`"
)]
pub trait Compute: Declared + Send {
    /// How many received samples it has slots for, beyond the one in hand.
    #[doc(hidden)]
    const SPARE_SAMPLES: usize = 0;

    /// Where others may be waiting for it, if it is an inlet or an outlet.
    #[doc(hidden)]
    fn __endpoint(&self) -> Option<std::sync::Arc<dyn Gate>> {
        None
    }

    /// Does one activation's work. `io` is the generated `NamePorts`, with an [`Input`] or an
    /// [`Output`] for each port.
    fn compute(&mut self, io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()>;

    hooks!();
}

/// An operator that only describes GPU work, and so may be a member of a `cuda_graph` region.
///
/// Its hooks, and its destructor, run on its partition's thread.
#[diagnostic::on_unimplemented(
    message = "[HSDK0110] operator `{Self}` is `capture_eligible`, but does not implement `Capture`",
    label = "needs `impl Capture`",
    note = "an operator that implements `Compute` is declared without `capture_eligible`"
)]
pub trait Capture: Declared + Send {
    /// Describes one activation's work. `io` is the generated `NamePorts`, with a [`ReadView`] for each
    /// input and a [`WriteView`] for each output. The runtime emits the outputs.
    ///
    /// In a region this runs once, at start-up, and every host value that it uses is frozen. Types
    /// cannot see atomics, statics, interior mutability or printing: those too happen only once.
    ///
    /// Outside a region it runs at every activation, and beforehand to find its kernels.
    fn record(&self, io: Self::Ports<'_>, gpu: &mut Gpu<'_>) -> Result<()>;

    hooks!();
}

/// A struct with [`#[operator]`](macro@crate::operator) that implements [`Compute`] or [`Capture`].
#[diagnostic::on_unimplemented(
    message = "[HSDK0110] `{Self}` is not an operator",
    label = "not an operator",
    note = "put `#[operator]` on the struct, and implement `Compute` or `Capture`"
)]
pub trait Operator: Declared + Send {
    #[doc(hidden)]
    fn into_hosted(self) -> Hosted;
}
