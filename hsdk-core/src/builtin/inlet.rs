//! The endpoints through which an application pushes data into a running graph.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use hsdk_kernel::Element;
use hsdk_macros::operator;

use super::intake::{Intake, Items, Stamping};
use crate::base::{Code, Error, Result, opaque_debug};
use crate::edge::{Channel, EventSource, Metadata, Notifies, State};
use crate::operator::{Activation, Compute};
use crate::tensor::{Memory, Pinned, Shape, Tensor};

/// A source that emits the plain values that its [`Sender`] is given. It ends when that is dropped.
#[operator(trigger = on_notified(self.0))]
#[output(output: P)]
pub struct Inlet<P: Send + Sync + 'static>(Intake<P>);

impl<P: Send + Sync + 'static> Inlet<P> {
    /// The operator, and a sender that may be this many values ahead of it.
    pub fn new(capacity: usize) -> (Self, Sender<P>) {
        let (intake, sender) = Sender::pair(capacity, |_| true);
        (Self(intake), sender)
    }
}

/// An inlet that emits these values, and ends. Each is stamped when it is emitted.
impl<P: Send + Sync + 'static> FromIterator<P> for Inlet<P> {
    fn from_iter<I: IntoIterator<Item = P>>(values: I) -> Self {
        let items = Channel::new(usize::MAX);
        values
            .into_iter()
            .for_each(|value| items.change(|state| state.push((value, Stamping::AtEmit))));
        items.close();
        Self(Intake(Arc::new(Items(items))))
    }
}

impl<P: Send + Sync + 'static> Compute for Inlet<P> {
    fn endpoint(&self) -> Option<Arc<dyn EventSource>> {
        Some(self.0.source())
    }

    fn compute(&mut self, mut io: InletPorts<'_, P>, _: &mut Activation<'_>) -> Result<()> {
        let Some((value, metadata)) = self.0.take(&io.output) else { return Ok(()) };
        io.output.emit_with(value, metadata)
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
        let (intake, sender) = Sender::pair(capacity, move |frame: &Vec<T>| frame.len() == len);
        (Self { intake, extents, memory: PhantomData }, sender)
    }
}

impl<T: Element, S: Shape, M: Memory> Compute for TensorInlet<T, S, M> {
    fn endpoint(&self) -> Option<Arc<dyn EventSource>> {
        Some(self.intake.source())
    }

    fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let Some((frame, metadata)) = self.intake.take(&io.output) else { return Ok(()) };
        let loan = io.output.loan()?;
        cx.upload(&frame, &loan)?;
        io.output.emit_with(loan, metadata)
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
    pub(super) fn pair(
        capacity: usize,
        fits: impl Fn(&I) -> bool + Send + Sync + 'static,
    ) -> (Intake<I>, Self) {
        let items = Arc::new(Items(Channel::for_endpoint(capacity)));
        (Intake(Arc::clone(&items)), Self { items, fits: Box::new(fits) })
    }

    pub(super) fn channel(&self) -> &Channel<(I, Stamping)> {
        &self.items.0
    }

    /// Waits for room, and hands the item to the graph. Its capture time is that of this call.
    pub fn send(&self, item: I) -> Result<(), SendError<I>> {
        self.send_when(item, None, true)
    }

    /// Like [`send`](Self::send), with metadata of your own.
    pub fn send_with(&self, item: I, metadata: Metadata) -> Result<(), SendError<I>> {
        self.send_when(item, Some(metadata), true)
    }

    /// Hands the item to the graph if there is room.
    pub fn try_send(&self, item: I) -> Result<(), SendError<I>> {
        self.send_when(item, None, false)
    }

    /// Like [`try_send`](Self::try_send), with metadata of your own.
    pub fn try_send_with(&self, item: I, metadata: Metadata) -> Result<(), SendError<I>> {
        self.send_when(item, Some(metadata), false)
    }

    /// Waits until a [`send`](Self::send) would not, and returns true. It asks `is_patient` twenty times a second, and
    /// otherwise returns false.
    pub fn wait_while(&self, is_patient: impl FnMut() -> bool) -> bool {
        self.items.0.wait_for(|state| !state.is_full(), is_patient)
    }

    /// Ends the inlet, as dropping this does.
    pub fn close(&self) {
        self.items.0.close();
    }

    /// Why the run has failed, if it has. That is one reason for [`SendError::Closed`].
    pub fn failure(&self) -> Option<Error> {
        self.items.0.lock().failure()
    }

    fn send_when(
        &self,
        item: I,
        metadata: Option<Metadata>,
        waits: bool,
    ) -> Result<(), SendError<I>> {
        if !(self.fits)(&item) {
            return Err(SendError::WrongLength(item));
        }
        let stamping =
            metadata.map_or_else(|| Stamping::Sent(self.items.0.lock().now()), Stamping::Given);
        self.push(item, stamping, waits)
    }

    pub(super) fn push(
        &self,
        item: I,
        stamping: Stamping,
        waits: bool,
    ) -> Result<(), SendError<I>> {
        self.items.0.change_when(
            |state| !(waits && state.is_full()),
            |state| match state {
                _ if state.closed || (state.halted && state.is_full()) => {
                    Err(SendError::ended(item, state))
                }
                _ if state.is_full() => {
                    state.refusals += 1;
                    Err(SendError::Full(item))
                }
                _ => {
                    state.push((item, stamping));
                    Ok(())
                }
            },
        )
    }
}

impl<I> Drop for Sender<I> {
    fn drop(&mut self) {
        self.close();
    }
}

/// Why a [`Sender`] hands an item back.
#[non_exhaustive]
pub enum SendError<I> {
    /// There is no room just now.
    Full(I),
    /// The inlet has ended, or the graph is gone. [`Sender::failure`] tells whether it has failed.
    Closed(I),
    /// The frame has another number of elements than the tensor, or is of another type.
    WrongLength(I),
    /// There would never have been room, and the run has failed with this `HSDK0309`.
    Stalled(I, Error),
}

impl<I> SendError<I> {
    pub(super) fn ended<Other>(item: I, state: &State<Other>) -> Self {
        match state.failure().filter(|it| it.code() == Code::Stalled) {
            Some(error) => Self::Stalled(item, error),
            None => Self::Closed(item),
        }
    }

    pub(super) fn without_item(self) -> SendError<()> {
        match self {
            Self::Full(_) => SendError::Full(()),
            Self::Closed(_) => SendError::Closed(()),
            Self::WrongLength(_) => SendError::WrongLength(()),
            Self::Stalled(_, error) => SendError::Stalled((), error),
        }
    }
}

impl<I> fmt::Display for SendError<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full(_) => "the inlet is full",
            Self::Closed(_) => {
                "the inlet is closed: it has ended, or its run has stopped or failed"
            }
            Self::Stalled(_, error) => return write!(f, "{error}"),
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

opaque_debug!(
    [P: Send + Sync] Inlet<P>,
    [T: Element, S: Shape, M: Memory] TensorInlet<T, S, M>,
    [I] Sender<I>,
);
