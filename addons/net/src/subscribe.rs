//! The operators that emit what another process has sent.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use hsdk_core::Output;
use hsdk_core::dynamic::{
    BoxedOperator, Carries, DynCompute, DynOutput, DynPorts, DynTensor, Interface, TensorInfo,
};
use hsdk_core::endpoint::{Dense, EventSource};
use hsdk_core::prelude::*;

use crate::subscriber::{Arrived, Connector, Slot, Subscriber};
use crate::topic::{Subscription, is_large};
use crate::wire::{Carried, Expected, Hello, Value, decode};

/// So many samples may lie in the publisher's memory. Any more are copied, so that a graph which keeps them is held back by its own slots.
const MAX_IN_PLACE: usize = 16;

/// What an operator has of its subscriber.
struct Receiving {
    subscriber: Arc<Subscriber>,
    source: Arc<dyn EventSource>,
    connector: Option<Connector>,
}

impl Receiving {
    fn new(subscription: Subscription) -> Self {
        let subscriber = Subscriber::new(subscription);
        Self { source: subscriber.clone(), subscriber, connector: None }
    }
}

struct Tensors {
    receiving: Receiving,
    largest: TensorInfo,
    /// Each sample in the publisher's memory has a clone.
    in_place: Arc<()>,
}

impl Tensors {
    fn new(subscription: Subscription, largest: TensorInfo) -> Self {
        Self { receiving: Receiving::new(subscription), largest, in_place: Arc::default() }
    }

    fn connect(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        let tensor = self.largest;
        let domain =
            is_large(tensor).then(|| cx.sharing_domain(tensor.memory)).transpose()?.flatten();
        let hello = |group: Option<&str>| Hello::new(group, Carried::tensors(tensor), domain);
        self.receiving.connector =
            Some(self.receiving.subscriber.connect(hello, Expected::Tensors(tensor))?);
        Ok(())
    }

    fn emit(&self, output: &mut Output<'_, impl Dense>, cx: &mut Activation<'_>) -> Result<()> {
        let subscriber = &self.receiving.subscriber;
        let Some(Arrived { message, is_local, shared, .. }) = subscriber.take() else {
            return Ok(());
        };
        let (extents, metadata) =
            (message.header.extents().collect::<Vec<_>>(), message.header.metadata(is_local));
        let Some((slot, lease)) = shared else {
            return output.emit_bytes(&extents, &message.pieces(), metadata, cx);
        };
        let memory = match &mut *slot.lock() {
            Slot::Mapped(memory) => Arc::clone(memory),
            slot @ Slot::Unmapped(_) => {
                let Slot::Unmapped(Some(descriptor)) =
                    std::mem::replace(slot, Slot::Unmapped(None))
                else {
                    return Err("it has failed before".into());
                };
                let memory = cx.open_shared(descriptor, self.largest);
                let memory = memory.map_err(|it| {
                    subscriber.blame(&format!("has sent memory that cannot be mapped: {it}"))
                })?;
                *slot = Slot::Mapped(Arc::clone(&memory));
                memory
            }
        };
        let in_place = Arc::strong_count(&self.in_place) <= MAX_IN_PLACE;
        // SAFETY: the publisher does not write it while the lease lives, and cannot once it has died.
        if !unsafe {
            output.emit_shared(
                (memory, (lease, Arc::clone(&self.in_place))),
                &extents,
                in_place,
                metadata,
                cx,
            )?
        } {
            subscriber.note_copy();
        }
        Ok(())
    }
}

/// A source that emits the tensors of a topic, with their ids, flags and capture times. It ends with their stream.
#[operator(trigger = on_notified(self.tensors.receiving.source))]
#[output(output: Tensor<T, S, M>, shape = self.extents)]
pub struct Subscribe<T: Element, S: Shape, M: Memory = Pinned> {
    tensors: Tensors,
    extents: S::Extents,
    types: PhantomData<(T, M)>,
}

impl<T: Element, S: Shape, M: Memory> Subscribe<T, S, M> {
    /// The element type and the extents must be those that the publisher's graph has settled. The kind of memory need not be.
    pub fn new(topic: impl Into<Subscription>, extents: S::Extents) -> Self {
        let largest = TensorInfo::of::<T, M>(extents.as_ref().iter().copied().collect());
        Self { tensors: Tensors::new(topic.into(), largest), extents, types: PhantomData }
    }
}

impl<T: Element, S: Shape, M: Memory> Compute for Subscribe<T, S, M> {
    fn endpoint(&self) -> Option<Arc<dyn EventSource>> {
        Some(Arc::clone(&self.tensors.receiving.source))
    }

    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        self.tensors.connect(cx)
    }

    fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.tensors.emit(&mut io.output, cx)
    }
}

/// The same for the edge of a graph, whose type is a value.
pub(crate) fn of_tensors(
    subscription: Subscription,
    tensor: TensorInfo,
) -> Result<BoxedOperator, Error> {
    let output =
        DynOutput { name: "output".into(), carries: Carries::Tensors(tensor), max_emits: 1 };
    let operator = Tensors::new(subscription, tensor);
    let source = Arc::clone(&operator.receiving.source);
    BoxedOperator::endpoint(
        Interface { outputs: vec![output], ..Interface::default() },
        operator,
        source,
    )
}

impl DynCompute for Tensors {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        self.connect(cx)
    }

    fn compute(&mut self, mut io: DynPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.emit(&mut io.output::<DynTensor>(0)?, cx)
    }
}

/// A [`Subscribe`] for plain values.
#[operator(trigger = on_notified(self.0.source))]
#[output(output: P)]
pub struct SubscribeValues<P: Value>(Receiving, PhantomData<P>);

impl<P: Value> SubscribeValues<P> {
    /// The type must have the name and the fields of the publisher's, in whichever module.
    pub fn new(topic: impl Into<Subscription>) -> Self {
        Self(Receiving::new(topic.into()), PhantomData)
    }
}

impl<P: Value> Compute for SubscribeValues<P> {
    fn endpoint(&self) -> Option<Arc<dyn EventSource>> {
        Some(Arc::clone(&self.0.source))
    }

    fn setup(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        let carries = Carried::values::<P>()?;
        let hello = |group: Option<&str>| Hello::new(group, carries, None);
        self.0.connector = Some(self.0.subscriber.connect(hello, Expected::Values)?);
        Ok(())
    }

    fn compute(&mut self, mut io: Self::Ports<'_>, _: &mut Activation<'_>) -> Result<()> {
        let Some(Arrived { message, is_local, .. }) = self.0.subscriber.take() else {
            return Ok(());
        };
        let value: P = decode(&message.body())
            .map_err(|it| self.0.subscriber.blame(&format!("has sent {it}")))?;
        io.output.emit_with(value, message.header.metadata(is_local))
    }
}

impl<T: Element, S: Shape, M: Memory> fmt::Debug for Subscribe<T, S, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscribe").field("largest", &self.tensors.largest).finish_non_exhaustive()
    }
}

impl<P: Value> fmt::Debug for SubscribeValues<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SubscribeValues").finish_non_exhaustive()
    }
}
