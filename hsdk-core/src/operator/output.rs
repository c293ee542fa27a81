//! An output port, as `compute` sees it.

use std::marker::PhantomData;

use hsdk_kernel::Element;

use super::sample::{Loan, Sample};
use crate::base::{Result, opaque_debug};
use crate::edge::{Carried, Metadata, Outbox, Outgoing};
use crate::tensor::{Extents, Layout, Memory, Shape, Tensor};

/// An output port inside `compute`.
///
/// By default an operator is activated only when the port has room for `max_emits` samples. With
/// `backpressure = retry` it is activated anyway, and may meet a [`Backpressure`](crate::Backpressure).
pub struct Output<'io, P> {
    pub(super) outbox: &'io mut Outbox,
    _payload: PhantomData<fn(P)>,
}

impl Outbox {
    /// The port for one activation.
    pub fn bind<P>(&mut self) -> Output<'_, P> {
        Output { outbox: self, _payload: PhantomData }
    }
}

impl<P> Output<'_, P> {
    /// Sends a [`Loan`] of this port, or a plain value, to every consumer. It does not wait for the
    /// GPU work that writes the loan. A `pass_through` port sends a received [`Sample`].
    ///
    /// In an input-driven activation the item gets the frame id and the capture time of the sample that fired it. Where
    /// several did, that is the latest to be received from the first input that has been read since the last emit.
    #[inline(always)]
    pub fn emit(&mut self, item: impl Emit<P>) -> Result<()> {
        item.send(self.outbox, None)
    }

    /// Like [`emit`](Self::emit), with an input's metadata or your own.
    #[inline(always)]
    pub fn emit_with(&mut self, item: impl Emit<P>, metadata: Metadata) -> Result<()> {
        let metadata = self.outbox.adopt(metadata);
        item.send(self.outbox, Some(metadata))
    }

    /// Like [`emit`](Self::emit), but hands the item back if a queue is full.
    pub fn try_emit<I: Emit<P>>(&mut self, item: I) -> Result<Option<I>> {
        if self.outbox.is_backpressured() { Ok(Some(item)) } else { self.emit(item).map(|()| None) }
    }

    /// What [`emit`](Self::emit) would stamp on the next item.
    pub fn next_metadata(&self) -> Metadata {
        self.outbox.next_metadata().get()
    }
}

impl<T: Element, S: Shape, M: Memory, L: Layout> Output<'_, Tensor<T, S, M, L>> {
    /// Borrows a slot, with the extents that `compile` settled.
    pub fn loan(&mut self) -> Result<Loan<Tensor<T, S, M, L>>> {
        self.outbox.lend(None).map(Loan::new)
    }

    /// Borrows a slot for a tensor that is smaller on some `Dyn` axes. A captured edge admits only
    /// the shapes that its region has recorded (`HSDK0304`).
    pub fn loan_shaped(&mut self, extents: S::Extents) -> Result<Loan<Tensor<T, S, M, L>>> {
        self.outbox.lend(Some(Extents::of::<S>(extents))).map(Loan::new)
    }
}

/// What an output of `P` can emit: a [`Loan<P>`], a plain `P`, a [`Sample<P>`], or [`Foreign`](crate::Foreign) memory. Sealed.
#[diagnostic::on_unimplemented(message = "an output of `{P}` cannot emit `{Self}`")]
pub trait Emit<P>: Sendable<P> {}

/// Seals [`Emit`].
pub trait Sendable<P> {
    fn send(self, outbox: &mut Outbox, metadata: Option<Carried>) -> Result<()>;
}

impl<P: Send + Sync + 'static> Emit<P> for P {}
impl<P: Send + Sync + 'static> Sendable<P> for P {
    #[inline(always)]
    fn send(self, outbox: &mut Outbox, metadata: Option<Carried>) -> Result<()> {
        outbox.emit_value(self, metadata)
    }
}

impl<P> Emit<P> for Loan<P> {}
impl<P> Sendable<P> for Loan<P> {
    #[inline(always)]
    fn send(self, outbox: &mut Outbox, metadata: Option<Carried>) -> Result<()> {
        outbox.emit(self.lent, metadata)
    }
}

impl<P> Emit<P> for Sample<P> {}
impl<P> Sendable<P> for Sample<P> {
    #[inline(always)]
    fn send(self, outbox: &mut Outbox, metadata: Option<Carried>) -> Result<()> {
        let received = self.received;
        outbox.emit(
            Outgoing { content: received.content, forwarded: Some(received.metadata) },
            metadata,
        )
    }
}

opaque_debug!([P] Output<'_, P>);
