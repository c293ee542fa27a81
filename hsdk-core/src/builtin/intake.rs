//! The operator's end of an inlet, and the channel that it shares with the application's.

use std::sync::Arc;
use std::time::Instant;

use crate::edge::{
    Channel, EventSource, Holders, Metadata, Notifies, SessionLink, SourceState, State,
};
use crate::operator::Output;
use crate::sync::Waker;

pub(super) struct Items<I>(pub(super) Channel<(I, Stamping)>);

/// Where an item's metadata comes from.
pub(super) enum Stamping {
    AtEmit,
    Sent(Instant),
    Given(Metadata),
    /// It is no frame, and only asks for something.
    Request,
}

/// The operator's end.
pub(super) struct Intake<I>(pub(super) Arc<Items<I>>);

impl<I> Intake<I> {
    pub(super) fn channel(&self) -> &Channel<(I, Stamping)> {
        &self.0.0
    }

    pub(super) fn take<P>(&self, output: &Output<'_, P>) -> Option<(I, Metadata)> {
        let (item, stamping) = self.0.0.change(State::pop)?;
        let mut metadata = output.next_metadata();
        match stamping {
            Stamping::AtEmit | Stamping::Request => {}
            Stamping::Sent(time) => metadata.capture_time = time,
            Stamping::Given(given) => metadata = given,
        }
        Some((item, metadata))
    }
}

impl<I> Drop for Intake<I> {
    fn drop(&mut self) {
        self.0.0.close();
    }
}

impl<I: Send + 'static> Notifies for Intake<I> {
    fn source(&self) -> Arc<dyn EventSource> {
        self.0.clone()
    }
}

impl<I: Send> EventSource for Items<I> {
    fn state(&self) -> SourceState {
        self.0.taker_state()
    }

    fn subscribe(&self, task: &Waker) {
        self.0.subscribe(task);
    }

    fn attach(&self, session: &Arc<SessionLink>, operator: usize) {
        self.0.attach(session, operator);
        // What was sent before a manual clock began counts as sent then.
        for (_, stamping) in self.0.lock().items_mut().filter(|_| session.clock.is_manual()) {
            if let Stamping::Sent(time) = stamping {
                *time = session.clock.now();
            }
        }
    }

    fn holders(&self) -> Option<Holders> {
        self.0.lock().holders.clone()
    }

    fn wind_down(&self) -> bool {
        self.0.close();
        true
    }

    fn is_prefilled(&self) -> bool {
        matches!(self.0.lock().items_mut().next(), Some((_, Stamping::AtEmit)))
    }

    fn refusals(&self) -> u64 {
        self.0.lock().refusals
    }

    /// An activation that is under way may still be sending, and must not fail for the stop's sake.
    fn halt(&self) {
        self.0.halt();
    }

    fn close(&self) {
        self.0.close();
    }

    fn discard(&self) -> u64 {
        let items = std::iter::from_fn(|| self.0.change(State::pop));
        items.filter(|it| !matches!(it.1, Stamping::Request)).count() as u64
    }
}
