//! Any operator as a value, with its declaration.

use std::any::TypeId;
use std::sync::Arc;

use super::interface::{Carries, DynTrigger, Interface};
use super::traits::{DynCapture, DynCompute, DynPorts, DynViews};
use crate::base::{Error, Result, opaque_debug};
use crate::edge::{EventSource, Inbox, Outbox};
use crate::gpu::Gpu;
use crate::operator::activation::Activation;
use crate::operator::declaration::{Declaration, Firing, InputExtents, Settings, Trigger};
use crate::operator::hosted::{AnyCapture, AnyCompute, Hook, Hosted, Kind, Operator, run_hook};
use crate::operator::lifecycle::Lifecycle;
use crate::operator::view::Views;
use crate::tensor::{Batch, Extents};

/// An operator of any type, for [`GraphBuilder::infer`](crate::builder::GraphBuilder::infer).
pub struct BoxedOperator {
    pub(crate) declaration: Declaration,
    pub(crate) hosted: Hosted,
}

impl BoxedOperator {
    /// A struct with `#[operator]`.
    pub fn new<O: Operator>(operator: O) -> Self {
        Self { declaration: O::declaration(), hosted: operator.into_hosted() }
    }

    /// One whose code runs at every activation.
    pub fn compute(interface: Interface, operator: impl DynCompute) -> Result<Self, Error> {
        Self::computing(interface, operator, None)
    }

    /// The same, triggered by an endpoint in place of its interface's trigger.
    pub fn endpoint(
        interface: Interface,
        operator: impl DynCompute,
        source: Arc<dyn EventSource>,
    ) -> Result<Self, Error> {
        let mut this = Self::computing(
            Interface { trigger: DynTrigger::Spin, ..interface },
            operator,
            Some(source),
        )?;
        this.declaration.firing = Firing::Paced;
        Ok(this)
    }

    fn computing(
        interface: Interface,
        operator: impl DynCompute,
        endpoint: Option<Arc<dyn EventSource>>,
    ) -> Result<Self, Error> {
        let declaration = interface.declaration()?;
        let inputs = declaration.inputs.iter().map(|it| it.payload.id).collect();
        let types = [inputs, declaration.outputs.iter().map(|it| it.payload.id).collect()];
        let operator = Box::new(Computing { interface, operator, types, endpoint });
        Ok(Self { declaration, hosted: Hosted(Kind::Compute(operator)) })
    }

    /// One that is capture eligible.
    pub fn capture(interface: Interface, operator: impl DynCapture) -> Result<Self, Error> {
        let declaration = interface.declaration()?;
        Ok(Self {
            declaration,
            hosted: Hosted(Kind::Capture(Box::new(Capturing { interface, operator }))),
        })
    }
}

fn trigger(interface: &Interface) -> Trigger {
    match interface.trigger {
        DynTrigger::AnyInput => Trigger::AnyInput,
        DynTrigger::All => Trigger::All,
        DynTrigger::Aligned(window) => Trigger::Aligned(window),
        DynTrigger::Clock(period) => Trigger::Clock(period),
        DynTrigger::Spin => Trigger::Spin,
    }
}

struct Computing<O> {
    interface: Interface,
    operator: O,
    types: [Vec<TypeId>; 2],
    endpoint: Option<Arc<dyn EventSource>>,
}

impl<O> Settings for Computing<O> {
    fn declared_shape(&self, output: usize, _: InputExtents<'_>) -> Result<Option<Extents>> {
        Ok(match self.interface.outputs[output].carries {
            Carries::Tensors(tensor) => Some(tensor.extents),
            Carries::Values(_) => None,
        })
    }

    fn declared_trigger(&self) -> Result<Trigger> {
        Ok(self.endpoint.clone().map_or_else(|| trigger(&self.interface), Trigger::Event))
    }

    fn declared_complete_after(&self) -> Result<Option<u64>> {
        Ok(self.interface.complete_after)
    }
}

impl<O: DynCompute> AnyCompute for Computing<O> {
    run_hook!(.operator);

    fn owns_anything(&self) -> bool {
        std::mem::needs_drop::<O>()
    }

    fn endpoint(&self) -> Option<Arc<dyn EventSource>> {
        self.endpoint.clone()
    }

    fn activate(
        &mut self,
        inputs: &mut [Inbox],
        outputs: &mut [Outbox],
        cx: &mut Activation<'_>,
    ) -> Result<()> {
        let _sets = Batch::begin();
        self.operator.compute(DynPorts { inputs, outputs, types: &self.types }, cx)
    }

    fn end_stream(
        &mut self,
        inputs: &mut [Inbox],
        outputs: &mut [Outbox],
        cx: &mut Activation<'_>,
    ) -> Result<()> {
        let _sets = Batch::begin();
        self.operator.end_of_stream(DynPorts { inputs, outputs, types: &self.types }, cx)
    }
}

struct Capturing<O> {
    interface: Interface,
    operator: O,
}

impl<O: DynCapture> Settings for Capturing<O> {
    fn declared_shape(&self, output: usize, inputs: InputExtents<'_>) -> Result<Option<Extents>> {
        self.operator.shape(output, inputs).map(Some)
    }

    fn declared_trigger(&self) -> Result<Trigger> {
        Ok(trigger(&self.interface))
    }

    fn declared_complete_after(&self) -> Result<Option<u64>> {
        Ok(self.interface.complete_after)
    }
}

impl<O: DynCapture> AnyCapture for Capturing<O> {
    run_hook!(.operator);

    fn record_on(&self, views: Views<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        self.operator.record(DynViews(views), gpu)
    }

    fn needs_own_stream(&self) -> bool {
        self.operator.waits_for_semaphores()
    }
}

opaque_debug!([] BoxedOperator);
