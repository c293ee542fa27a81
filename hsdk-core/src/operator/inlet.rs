//! The endpoints through which an application pushes data into a running graph.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use hsdk_macros::operator;

use super::channel::{Channel, State};
use super::{Activation, Compute, Gate, GateState, Notifies};
use crate::error::Result;
use crate::opaque::opaque_debug;
use crate::sync::Signal;
use crate::tensor::{Element, Memory, Pinned, Shape, Tensor};

/// A source that emits the plain values that its [`Sender`] is given. It ends when that is dropped.
#[operator(trigger = on_notified(self.0))]
#[output(output: P)]
pub struct Inlet<P: Send + Sync + 'static>(Intake<P>);

impl<P: Send + Sync + 'static> Inlet<P> {
    /// The operator, and a sender that may be this many values ahead of it.
    pub fn new(capacity: usize) -> (Self, Sender<P>) {
        let (intake, sender) = Intake::new(capacity, |_| true);
        (Self(intake), sender)
    }
}

/// An inlet that emits these values, and ends.
impl<P: Send + Sync + 'static> FromIterator<P> for Inlet<P> {
    fn from_iter<I: IntoIterator<Item = P>>(values: I) -> Self {
        let (inlet, sender) = Self::new(usize::MAX);
        values.into_iter().for_each(|value| sender.items.0.change(|state| state.push(value)));
        inlet
    }
}

impl<P: Send + Sync + 'static> Compute for Inlet<P> {
    fn __endpoint(&self) -> Option<Arc<dyn Gate>> {
        Some(self.0.gate())
    }

    fn compute(&mut self, mut io: InletPorts<'_, P>, _: &mut Activation<'_>) -> Result<()> {
        self.0.take().map_or(Ok(()), |value| io.output.emit(value))
    }
}

/// A source that copies each vector that its [`Sender`] is given into a tensor. It ends when that is
/// dropped.
#[operator(trigger = on_notified(self.intake))]
#[output(output: Tensor<T, S, M>, shape = self.extents)]
pub struct TensorInlet<T: Element, S: Shape, M: Memory = Pinned> {
    intake: Intake<Vec<T>>,
    extents: S::Extents,
    memory: PhantomData<M>,
}

impl<T: Element, S: Shape, M: Memory> TensorInlet<T, S, M> {
    /// The operator, and a sender that may be `capacity` frames ahead of it. Each frame holds the
    /// elements of a row-major tensor with these extents.
    pub fn new(extents: S::Extents, capacity: usize) -> (Self, Sender<Vec<T>>) {
        let len = extents.as_ref().iter().fold(1, |len, &extent| extent.saturating_mul(len));
        let (intake, sender) = Intake::new(capacity, move |frame: &Vec<T>| frame.len() == len);
        (Self { intake, extents, memory: PhantomData }, sender)
    }
}

impl<T: Element, S: Shape, M: Memory> Compute for TensorInlet<T, S, M> {
    fn __endpoint(&self) -> Option<Arc<dyn Gate>> {
        Some(self.intake.gate())
    }

    fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let Some(frame) = self.intake.take() else { return Ok(()) };
        let loan = io.output.loan()?;
        cx.upload(&frame, &loan)?;
        io.output.emit(loan)
    }
}

/// The application's end of an [`Inlet`] or a [`TensorInlet`]. Threads may share it.
///
/// What it accepts is emitted before the run completes; only a stop, a failure or the end of all the
/// inlet's consumers discards it.
pub struct Sender<I> {
    items: Arc<Items<I>>,
    fits: Box<dyn Fn(&I) -> bool + Send + Sync>,
}

impl<I> Sender<I> {
    /// Waits for room, and hands the item to the graph.
    pub fn send(&self, item: I) -> Result<(), SendError<I>> {
        self.send_when(item, |state| !state.is_full())
    }

    /// Hands the item to the graph if there is room.
    pub fn try_send(&self, item: I) -> Result<(), SendError<I>> {
        self.send_when(item, |_| true)
    }

    fn send_when(&self, item: I, ready: impl Fn(&State<I>) -> bool) -> Result<(), SendError<I>> {
        if !(self.fits)(&item) {
            return Err(SendError::WrongLength(item));
        }
        self.items.0.change_when(ready, |state| match state {
            _ if state.closed || (state.halted && state.is_full()) => Err(SendError::Closed(item)),
            _ if state.is_full() => Err(SendError::Full(item)),
            _ => {
                state.push(item);
                Ok(())
            }
        })
    }
}

impl<I> Drop for Sender<I> {
    fn drop(&mut self) {
        self.items.0.close();
    }
}

/// Why a [`Sender`] hands an item back.
#[non_exhaustive]
pub enum SendError<I> {
    /// There is no room just now.
    Full(I),
    /// The inlet has ended, or the graph is gone.
    Closed(I),
    /// The frame has another number of elements than the tensor.
    WrongLength(I),
}

impl<I> fmt::Display for SendError<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full(_) => "the inlet is full",
            Self::Closed(_) => "the inlet has ended",
            Self::WrongLength(_) => {
                "the frame has another number of elements than the inlet's tensor"
            }
        })
    }
}

impl<I> fmt::Debug for SendError<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<I> std::error::Error for SendError<I> {}

struct Items<I>(Channel<I>);

/// The operator's end.
struct Intake<I>(Arc<Items<I>>);

impl<I> Intake<I> {
    fn new(
        capacity: usize,
        fits: impl Fn(&I) -> bool + Send + Sync + 'static,
    ) -> (Self, Sender<I>) {
        let items = Arc::new(Items(Channel::new(capacity)));
        (Self(Arc::clone(&items)), Sender { items, fits: Box::new(fits) })
    }

    fn take(&self) -> Option<I> {
        self.0.0.change(State::pop)
    }
}

impl<I> Drop for Intake<I> {
    fn drop(&mut self) {
        self.0.0.close();
    }
}

impl<I: Send + 'static> Notifies for Intake<I> {
    fn gate(&self) -> Arc<dyn Gate> {
        self.0.clone()
    }
}

impl<I: Send> Gate for Items<I> {
    fn state(&self) -> GateState {
        self.0.taker_state()
    }

    fn subscribe(&self, signal: &Arc<Signal>) {
        self.0.subscribe(signal);
    }

    fn wind_down(&self) -> bool {
        self.0.close();
        true
    }

    /// An activation that is under way may still be sending, and must not fail for the stop's sake.
    fn halt(&self) {
        self.0.halt();
    }

    fn close(&self) {
        self.0.close();
    }

    fn discard(&self) -> u64 {
        std::iter::from_fn(|| self.0.change(State::pop)).count() as u64
    }
}

opaque_debug!(
    [P: Send + Sync] Inlet<P>,
    [T: Element, S: Shape, M: Memory] TensorInlet<T, S, M>,
    [I] Sender<I>,
);
