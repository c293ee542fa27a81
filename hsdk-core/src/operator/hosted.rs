//! Operators with their types erased, as a graph and a session hold them.

use std::sync::Arc;

use super::activation::Activation;
use super::declaration::{Declared, Settings};
use super::lifecycle::Lifecycle;
use super::traits::{Capture, Compute};
use super::view::Views;
use crate::base::Result;
use crate::edge::{EventSource, Inbox, Outbox};
use crate::gpu::Gpu;
use crate::tensor::Batch;

/// Builds a [`Compute`] operator's `NamePorts`. Generated.
pub trait BindQueues: Declared {
    fn bind<'io>(inputs: &'io mut [Inbox], outputs: &'io mut [Outbox]) -> Self::Ports<'io>;
}

/// Builds a [`Capture`] operator's `NamePorts`. Generated.
pub trait BindViews: Declared {
    fn bind(views: Views<'_>) -> Self::Ports<'_>;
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

/// Any operator.
pub struct Hosted(pub(crate) Kind);

pub(crate) enum Kind {
    Compute(Box<dyn AnyCompute>),
    Capture(Box<dyn AnyCapture>),
}

impl Hosted {
    pub fn compute(operator: impl Compute + BindQueues) -> Self {
        Self(Kind::Compute(Box::new(operator)))
    }

    pub fn capture(operator: impl Capture + BindViews) -> Self {
        Self(Kind::Capture(Box::new(operator)))
    }

    pub(crate) fn settings(&self) -> &dyn Settings {
        match &self.0 {
            Kind::Compute(operator) => &**operator,
            Kind::Capture(operator) => &**operator,
        }
    }

    pub(crate) fn as_capture(&self) -> Option<&dyn AnyCapture> {
        match &self.0 {
            Kind::Compute(_) => None,
            Kind::Capture(operator) => Some(&**operator),
        }
    }

    pub(crate) fn spare_samples(&self) -> usize {
        self.endpoint().map_or(0, |it| it.spare_samples())
    }

    pub(crate) fn endpoint(&self) -> Option<Arc<dyn EventSource>> {
        match &self.0 {
            Kind::Compute(operator) => operator.endpoint(),
            Kind::Capture(_) => None,
        }
    }

    /// Whether an activation could use an endpoint's handle, or drop a sample, that it shares with the application.
    pub(crate) fn may_share_handles(&self) -> bool {
        matches!(&self.0, Kind::Compute(it) if it.owns_anything() && it.endpoint().is_none())
    }

    pub(crate) fn run_hook(&mut self, hook: Hook, cx: &mut Lifecycle<'_>) -> Result<()> {
        match &mut self.0 {
            Kind::Compute(operator) => operator.run_hook(hook, cx),
            Kind::Capture(operator) => operator.run_hook(hook, cx),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hook {
    Setup,
    Start,
    Stop,
}

impl Hook {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Setup => "setup",
            Self::Start => "start",
            Self::Stop => "stop",
        }
    }
}

macro_rules! run_hook {
    ($(.$field:ident)?) => {
        fn run_hook(&mut self, hook: Hook, cx: &mut Lifecycle<'_>) -> Result<()> {
            match hook {
                Hook::Setup => self$(.$field)?.setup(cx),
                Hook::Start => self$(.$field)?.start(cx),
                Hook::Stop => self$(.$field)?.stop(cx),
            }
        }
    };
}

pub(super) use run_hook;

pub(crate) trait AnyCompute: Settings + Send {
    fn run_hook(&mut self, hook: Hook, cx: &mut Lifecycle<'_>) -> Result<()>;

    fn owns_anything(&self) -> bool;

    fn endpoint(&self) -> Option<Arc<dyn EventSource>>;

    fn activate(
        &mut self,
        inputs: &mut [Inbox],
        outputs: &mut [Outbox],
        cx: &mut Activation<'_>,
    ) -> Result<()>;

    fn end_stream(
        &mut self,
        inputs: &mut [Inbox],
        outputs: &mut [Outbox],
        cx: &mut Activation<'_>,
    ) -> Result<()>;
}

impl<O: Compute + BindQueues> AnyCompute for O {
    run_hook!();

    fn owns_anything(&self) -> bool {
        std::mem::needs_drop::<O>()
    }

    fn endpoint(&self) -> Option<Arc<dyn EventSource>> {
        Compute::endpoint(self)
    }

    fn activate(
        &mut self,
        inputs: &mut [Inbox],
        outputs: &mut [Outbox],
        cx: &mut Activation<'_>,
    ) -> Result<()> {
        let _sets = Batch::begin();
        self.compute(O::bind(inputs, outputs), cx)
    }

    fn end_stream(
        &mut self,
        inputs: &mut [Inbox],
        outputs: &mut [Outbox],
        cx: &mut Activation<'_>,
    ) -> Result<()> {
        let _sets = Batch::begin();
        self.end_of_stream(O::bind(inputs, outputs), cx)
    }
}

pub(crate) trait AnyCapture: Settings + Send {
    fn run_hook(&mut self, hook: Hook, cx: &mut Lifecycle<'_>) -> Result<()>;

    fn record_on(&self, views: Views<'_>, gpu: &mut Gpu<'_>) -> Result<()>;

    fn needs_own_stream(&self) -> bool;
}

impl<O: Capture + BindViews> AnyCapture for O {
    run_hook!();

    fn record_on(&self, views: Views<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        self.record(O::bind(views), gpu)
    }

    fn needs_own_stream(&self) -> bool {
        self.waits_for_semaphores()
    }
}
