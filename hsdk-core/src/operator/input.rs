//! An input port, as `compute` sees it.

use std::marker::PhantomData;

use super::sample::Sample;
use crate::base::{Failure, Result, opaque_debug};
use crate::edge::Inbox;

/// An input port inside `compute`.
///
/// An activation is offered what the port's `select` says: the oldest queued sample, the latest one,
/// or all of them.
pub struct Input<'io, P> {
    inbox: &'io mut Inbox,
    _payload: PhantomData<fn() -> P>,
}

impl Inbox {
    /// The port for one activation.
    pub fn bind<P>(&mut self) -> Input<'_, P> {
        Input { inbox: self, _payload: PhantomData }
    }
}

impl<P> Input<'_, P> {
    /// Takes the next sample on offer. It never waits: if there is none, that is an error.
    #[inline(always)]
    pub fn receive(&mut self) -> Result<Sample<P>> {
        #[cold]
        fn nothing(name: &str) -> Failure {
            Failure::msg(format_args!(
                "input `{name}` has no sample; use `try_receive` where the trigger does not promise one"
            ))
        }

        self.try_receive().ok_or_else(|| nothing(self.inbox.name))
    }

    /// Takes the next sample on offer, if there is one.
    #[inline(always)]
    pub fn try_receive(&mut self) -> Option<Sample<P>> {
        self.inbox.take().map(Sample::new)
    }

    /// Takes every sample on offer, oldest first.
    pub fn receive_all(&mut self) -> impl Iterator<Item = Sample<P>> {
        std::iter::from_fn(|| self.try_receive())
    }

    /// The samples that earlier activations received, newest first, up to the port's `history`.
    pub fn history(&self) -> impl ExactSizeIterator<Item = Sample<P>> {
        self.inbox.history().map(|it| Sample::new(it.clone().open()))
    }

    /// Whether an edge leads here. Only an `optional` input can be without one.
    pub fn is_connected(&self) -> bool {
        self.inbox.is_connected()
    }
}

opaque_debug!([P] Input<'_, P>);
