//! The inlet whose slots an application fills in place.

use std::sync::{Arc, Mutex};

use hsdk_kernel::Element;
use hsdk_macros::operator;

use super::inlet::{SendError, Sender, TensorInlet};
use super::intake::{Intake, Stamping};
use crate::base::{Result, lock, opaque_debug};
use crate::edge::{EventSource, Metadata, Notifies, State};
use crate::operator::{Activation, Compute, Loan};
use crate::tensor::{HostVisible, Shape, Tensor};

/// Where the operator leaves the slot that it has been asked for.
type Reply<P> = Arc<Mutex<Option<Result<Loan<P>>>>>;

enum Message<T: Element, S: Shape, M: HostVisible> {
    /// With `None`, for the settled extents.
    Ask(Option<S::Extents>),
    Filled(Loan<Tensor<T, S, M>>),
}

/// The source that [`TensorInlet::lending`] makes. It ends when its [`Lender`] is dropped.
#[operator(trigger = on_notified(self.intake))]
#[output(output: Tensor<T, S, M>, shape = self.extents)]
pub struct LendingInlet<T: Element, S: Shape, M: HostVisible> {
    intake: Intake<Message<T, S, M>>,
    reply: Reply<Tensor<T, S, M>>,
    extents: S::Extents,
}

/// The application's end of a [`LendingInlet`].
pub struct Lender<T: Element, S: Shape, M: HostVisible> {
    sender: Sender<Message<T, S, M>>,
    reply: Reply<Tensor<T, S, M>>,
}

/// A slot that a [`Lender`] has lent, to be filled and then sent. Dropping it gives it back.
#[must_use = "a slot does nothing until it is sent"]
pub struct LentSlot<'a, T: Element, S: Shape, M: HostVisible> {
    loan: Loan<Tensor<T, S, M>>,
    lender: &'a mut Lender<T, S, M>,
}

impl<T: Element, S: Shape, M: HostVisible> TensorInlet<T, S, M> {
    /// An inlet that copies nothing, because the application fills its slots. They have at most these extents.
    ///
    /// ```
    /// use hsdk_core::prelude::*;
    ///
    /// let (inlet, mut lender) = TensorInlet::<u8, Dyn2>::lending([2, 2]);
    /// let (outlet, results) = Outlet::new();
    /// let graph = graph! {
    ///     let source = inlet;
    ///     let sink = outlet;
    ///     source -> sink;
    /// };
    /// let _session = graph.compile(Options::new().backend(Backend::detect()))?.start()?;
    ///
    /// let mut slot = lender.loan()?;
    /// slot.as_mut_slice()?.fill(7);
    /// slot.send()?;
    /// assert_eq!(results.receive().ok_or("no result")?.to_vec()?, [7; 4]);
    /// # Ok::<(), Failure>(())
    /// ```
    pub fn lending(extents: S::Extents) -> (LendingInlet<T, S, M>, Lender<T, S, M>) {
        // A frame that has been filled, and the request for the next.
        let ((intake, sender), reply) = (Sender::pair(2, |_| true), Reply::default());
        (LendingInlet { intake, reply: Arc::clone(&reply), extents }, Lender { sender, reply })
    }
}

impl<T: Element, S: Shape, M: HostVisible> Compute for LendingInlet<T, S, M> {
    fn endpoint(&self) -> Option<Arc<dyn EventSource>> {
        Some(self.intake.source())
    }

    fn compute(&mut self, mut io: Self::Ports<'_>, _: &mut Activation<'_>) -> Result<()> {
        // The reply must be there when the request leaves the channel, which is what the lender waits for.
        if let Some((Message::Ask(extents), _)) = self.intake.channel().lock().items_mut().next() {
            *lock(&self.reply) = Some(io.output.loan_shaped(extents.unwrap_or(self.extents)));
        }
        match self.intake.take(&io.output) {
            Some((Message::Filled(loan), metadata)) => io.output.emit_with(loan, metadata),
            Some((Message::Ask(_), _)) | None => Ok(()),
        }
    }
}

impl<T: Element, S: Shape, M: HostVisible> Lender<T, S, M> {
    /// Waits until the running graph has room for a frame, and lends its slot.
    ///
    /// Once the inlet has ended, the failure is a [`SendError<()>`].
    pub fn loan(&mut self) -> Result<LentSlot<'_, T, S, M>> {
        self.ask(None)
    }

    /// The same for a frame that is smaller on some `Dyn` axes. Extents that the edge does not admit are `HSDK0304`, and the
    /// run goes on.
    pub fn loan_shaped(&mut self, extents: S::Extents) -> Result<LentSlot<'_, T, S, M>> {
        self.ask(Some(extents))
    }

    /// Why the run has failed, if it has.
    pub fn failure(&self) -> Option<crate::base::Error> {
        self.sender.failure()
    }

    fn ask(&mut self, extents: Option<S::Extents>) -> Result<LentSlot<'_, T, S, M>> {
        self.sender
            .push(Message::Ask(extents), Stamping::Request, true)
            .map_err(SendError::without_item)?;
        let reply = self.sender.channel().change_when(State::is_empty, |state| {
            lock(&self.reply)
                .take()
                .filter(|_| !state.closed)
                .ok_or_else(|| SendError::ended((), state))
        });
        Ok(LentSlot { loan: reply??, lender: self })
    }
}

impl<T: Element, S: Shape, M: HostVisible> LentSlot<'_, T, S, M> {
    /// The length of each axis, outermost first.
    pub fn extents(&self) -> S::Extents {
        self.loan.extents()
    }

    /// Waits until the GPU has finished with an earlier frame in it, and gives its row-major elements, which must all be written.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.loan.host_slice_mut()
    }

    /// Hands the frame to the graph, without waiting. Its capture time is that of this call.
    pub fn send(self) -> Result<()> {
        let now = self.lender.sender.channel().lock().now();
        self.send_as(Stamping::Sent(now))
    }

    /// Like [`send`](Self::send), with metadata of your own.
    pub fn send_with(self, metadata: Metadata) -> Result<()> {
        self.send_as(Stamping::Given(metadata))
    }

    fn send_as(self, stamping: Stamping) -> Result<()> {
        let storage = &self.loan.view().operand.storage;
        if storage.is_unwritten() {
            return Err(storage.unwritten("sent").into());
        }
        let sent = self.lender.sender.push(Message::Filled(self.loan), stamping, true);
        Ok(sent.map_err(SendError::without_item)?)
    }
}

opaque_debug!(
    [T: Element, S: Shape, M: HostVisible] LendingInlet<T, S, M>,
    [T: Element, S: Shape, M: HostVisible] Lender<T, S, M>,
    [T: Element, S: Shape, M: HostVisible] LentSlot<'_, T, S, M>,
);
