//! The endpoint through which an application pulls samples out of a running graph.

use std::sync::Arc;

use hsdk_macros::operator;

use super::channel::{Channel, State};
use super::{Activation, Compute, Gate, GateState, Notifies, Sample};
use crate::error::Result;
use crate::opaque::opaque_debug;
use crate::sync::Signal;

/// A sink that hands each sample, of any payload, to its [`Receiver`].
///
/// It holds one sample. Behind that, the edge's depth and `when_full` policy decide what a slow
/// application does to the graph. It finishes when the receiver is dropped.
#[operator(trigger = on_notified(self.0))]
#[input(input: P)]
pub struct Outlet<P: Send + Sync + 'static>(End<P>);

impl<P: Send + Sync + 'static> Outlet<P> {
    /// The operator, and the application's end.
    pub fn new() -> (Self, Receiver<P>) {
        let samples = Arc::new(Samples(Channel::new(1)));
        (Self(End(Arc::clone(&samples))), Receiver(End(samples)))
    }
}

impl<P: Send + Sync + 'static> Compute for Outlet<P> {
    /// One waits in the channel while the application has another in hand.
    const SPARE_SAMPLES: usize = 1;

    fn __endpoint(&self) -> Option<Arc<dyn Gate>> {
        Some(self.0.gate())
    }

    /// A sample that comes too late is left on the port, which counts it as discarded.
    fn compute(&mut self, mut io: OutletPorts<'_, P>, _: &mut Activation<'_>) -> Result<()> {
        self.0.channel().change(|state| {
            if state.closed { Ok(()) } else { io.input.receive().map(|sample| state.push(sample)) }
        })
    }
}

/// The application's end of an [`Outlet`]. As an iterator it waits for each sample in turn.
pub struct Receiver<P>(End<P>);

impl<P> Receiver<P> {
    /// Waits for the next sample. `None` once the outlet has finished, or the graph is gone.
    pub fn receive(&self) -> Option<Sample<P>> {
        self.0.channel().change_when(|state| !state.is_empty(), State::pop)
    }

    /// The next sample, if one is there.
    pub fn try_receive(&self) -> Option<Sample<P>> {
        self.0.channel().change(State::pop)
    }

    /// Whether no sample is there, and none will come.
    pub fn has_ended(&self) -> bool {
        self.0.channel().taker_state() == GateState::Ended
    }
}

impl<P> Iterator for Receiver<P> {
    type Item = Sample<P>;

    fn next(&mut self) -> Option<Sample<P>> {
        self.receive()
    }
}

impl<P> Drop for Receiver<P> {
    fn drop(&mut self) {
        // A sample that stayed behind would hold its slot.
        self.0.channel().close();
        drop(self.try_receive());
    }
}

struct Samples<P>(Channel<Sample<P>>);

/// Either end. Dropping it closes the channel.
struct End<P>(Arc<Samples<P>>);

impl<P> End<P> {
    fn channel(&self) -> &Channel<Sample<P>> {
        &self.0.0
    }
}

impl<P> Drop for End<P> {
    fn drop(&mut self) {
        self.channel().close();
    }
}

impl<P: 'static> Notifies for End<P> {
    fn gate(&self) -> Arc<dyn Gate> {
        self.0.clone()
    }
}

impl<P> Gate for Samples<P> {
    fn state(&self) -> GateState {
        match self.0.lock() {
            state if state.closed => GateState::Ended,
            state if state.is_full() => GateState::Shut,
            _ => GateState::Open(None),
        }
    }

    fn subscribe(&self, signal: &Arc<Signal>) {
        self.0.subscribe(signal);
    }

    fn needs_sample(&self) -> bool {
        true
    }

    fn close(&self) {
        self.0.close();
    }
}

opaque_debug!([P: Send + Sync] Outlet<P>, [P] Receiver<P>);
