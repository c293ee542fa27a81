//! The operators that send samples to other processes.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use hsdk_core::dynamic::{
    BoxedOperator, Carries, DynCompute, DynInput, DynPorts, DynRank, DynTensor, Interface,
    MemoryKind, TensorInfo,
};
use hsdk_core::endpoint::{EventSource, HostCopy, SharedMemory};
use hsdk_core::prelude::*;

use crate::link::{Kept, Payload, copy_of};
use crate::publisher::{Listeners, Publisher, SPARE_SAMPLES};
use crate::topic::{Topic, is_large};
use crate::wire::{Carried, Hello, Value, encode};

/// What an operator has of its publisher.
struct Sending {
    publisher: Arc<Publisher>,
    source: Arc<dyn EventSource>,
    listeners: Option<Listeners>,
}

impl Sending {
    fn new(topic: Topic) -> Self {
        let publisher = Publisher::new(topic);
        Self { source: publisher.clone(), publisher, listeners: None }
    }
}

struct Tensors {
    sending: Sending,
    largest: Option<TensorInfo>,
    /// Each sample that stays in its slot has a clone.
    kept: Arc<()>,
    /// For those that cannot stay. One is free while nothing else has it.
    copies: Vec<Arc<SharedMemory>>,
    /// Likewise, for device samples whose bytes are sent.
    host_copies: Vec<Arc<HostCopy>>,
}

impl Tensors {
    fn new(topic: Topic) -> Self {
        Self {
            sending: Sending::new(topic),
            largest: None,
            kept: Arc::default(),
            copies: Vec::new(),
            host_copies: Vec::new(),
        }
    }

    fn listen(&mut self, tensor: TensorInfo, cx: &mut Lifecycle<'_>) -> Result<()> {
        let domain =
            is_large(tensor).then(|| cx.sharing_domain(tensor.memory)).transpose()?.flatten();
        let hello = |group: Option<&str>| Hello::new(group, Carried::tensors(tensor), domain);
        (self.largest, self.sending.listeners) =
            (Some(tensor), Some(self.sending.publisher.listen(hello, tensor.bytes())?));
        Ok(())
    }

    /// Their memory is pinned and lasts, so a subscriber with a deep queue must not decide how many there are.
    fn has_host_copy(&self) -> bool {
        self.host_copies.len() < SPARE_SAMPLES
            || self.host_copies.iter().any(|it| Arc::strong_count(it) == 1)
    }

    fn send(&mut self, sample: &Sample<DynTensor>, cx: &mut Activation<'_>) -> Result<()> {
        // Only a producer whose slots are shared has any to spare.
        let slot = sample.shared().filter(|_| Arc::strong_count(&self.kept) <= SPARE_SAMPLES);
        let kept = slot.map(|slot| {
            (slot, Arc::new(Kept { sample: sample.clone(), _count: Arc::clone(&self.kept) }))
        });
        let largest = self.largest.ok_or("it has not been set up")?;
        let (is_on_device, publisher) =
            (largest.memory == MemoryKind::Device, Arc::clone(&self.sending.publisher));
        publisher.send(sample.metadata(), &sample.info().extents, |shares| {
            Ok(match kept.clone() {
                Some((slot, kept)) if shares => Payload::Shared(slot, Some(kept)),
                _ if !shares && is_on_device && self.has_host_copy() => {
                    let copy = free_among(&mut self.host_copies, || {
                        cx.allocate_host_copy(largest).map(Arc::new)
                    })?;
                    Arc::get_mut(copy).ok_or("it is in use")?.begin(sample, cx)?;
                    Payload::Copy(Arc::clone(copy))
                }
                Some((_, kept)) if !is_on_device => Payload::Kept(kept),
                None if shares => {
                    let memory = free_among(&mut self.copies, || cx.allocate_shared(largest))?;
                    // SAFETY: it is lent to no subscriber.
                    unsafe { sample.copy_to_shared(memory)? };
                    Payload::Shared(Arc::clone(memory), None)
                }
                _ => Payload::Bytes(copy_of(sample)?),
            })
        })
    }
}

/// One that nothing else has, or else a new one.
fn free_among<T>(
    all: &mut Vec<Arc<T>>,
    new: impl FnOnce() -> Result<Arc<T>, Error>,
) -> Result<&mut Arc<T>, Error> {
    Ok(match all.iter_mut().position(|it| Arc::get_mut(it).is_some()) {
        Some(place) => &mut all[place],
        None => all.push_mut(new()?),
    })
}

/// A sink that sends each tensor to the subscribers of a topic, with its ids, flags and capture time.
///
/// It waits for its first subscriber, and the run completes once that has taken everything.
#[operator(trigger = on_notified(self.0.sending.source))]
#[input(input: Tensor<T, S, M>)]
pub struct Publish<T: Element, S: Shape, M: Memory>(Tensors, PhantomData<(T, S, M)>);

impl<T: Element, S: Shape, M: Memory> Publish<T, S, M> {
    /// The types are inferred from its edge.
    pub fn new(topic: impl Into<Topic>) -> Self {
        Self(Tensors::new(topic.into()), PhantomData)
    }

    /// Has it wait for so many subscribers, and fail if one of those does. Any later ones come and go as they like. With none, it sends to
    /// whoever is there. The default is one.
    #[must_use]
    pub fn subscribers(self, count: usize) -> Self {
        self.0.sending.publisher.require(count);
        self
    }
}

impl<T: Element, S: Shape, M: Memory> Compute for Publish<T, S, M> {
    fn endpoint(&self) -> Option<Arc<dyn EventSource>> {
        Some(Arc::clone(&self.0.sending.source))
    }

    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        let extents = DynRank::extents(cx.extents("input")?).ok_or("it has too many axes")?;
        self.0.listen(TensorInfo::of::<T, M>(extents), cx)
    }

    fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.0.send(&io.input.receive()?.into_dyn(), cx)
    }
}

/// The same for the edge of a graph, whose type is a value.
struct PublishDyn(Tensors, TensorInfo);

pub(crate) fn of_tensors(topic: Topic, tensor: TensorInfo) -> Result<BoxedOperator, Error> {
    let input = DynInput {
        name: "input".into(),
        carries: Carries::Tensors(tensor),
        optional: false,
        latest: false,
    };
    let operator = PublishDyn(Tensors::new(topic), tensor);
    let source = Arc::clone(&operator.0.sending.source);
    BoxedOperator::endpoint(
        Interface { inputs: vec![input], ..Interface::default() },
        operator,
        source,
    )
}

impl DynCompute for PublishDyn {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        self.0.listen(self.1, cx)
    }

    fn compute(&mut self, mut io: DynPorts<'_>, cx: &mut Activation<'_>) -> Result<()> {
        self.0.send(&io.input(0)?.receive()?, cx)
    }
}

/// A [`Publish`] for plain values.
#[operator(trigger = on_notified(self.0.source))]
#[input(input: P)]
pub struct PublishValues<P: Value>(Sending, PhantomData<P>);

impl<P: Value> PublishValues<P> {
    /// The type is inferred from its edge.
    pub fn new(topic: impl Into<Topic>) -> Self {
        Self(Sending::new(topic.into()), PhantomData)
    }

    /// See [`Publish::subscribers`].
    #[must_use]
    pub fn subscribers(self, count: usize) -> Self {
        self.0.publisher.require(count);
        self
    }
}

impl<P: Value> Compute for PublishValues<P> {
    fn endpoint(&self) -> Option<Arc<dyn EventSource>> {
        Some(Arc::clone(&self.0.source))
    }

    fn setup(&mut self, _: &mut Lifecycle<'_>) -> Result<()> {
        let carries = Carried::values::<P>()?;
        self.0.listeners =
            Some(self.0.publisher.listen(|group| Hello::new(group, carries, None), 0)?);
        Ok(())
    }

    fn compute(&mut self, mut io: Self::Ports<'_>, _: &mut Activation<'_>) -> Result<()> {
        let value = io.input.receive()?;
        self.0
            .publisher
            .send(value.metadata(), &[], |_| Ok(Payload::Bytes(encode(&*value)?.into())))
    }
}

impl<T: Element, S: Shape, M: Memory> fmt::Debug for Publish<T, S, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Publish").finish_non_exhaustive()
    }
}

impl<P: Value> fmt::Debug for PublishValues<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PublishValues").finish_non_exhaustive()
    }
}
