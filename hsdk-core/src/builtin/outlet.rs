//! The endpoint through which an application pulls samples out of a running graph.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hsdk_macros::operator;

use crate::base::{Error, Result, opaque_debug};
use crate::edge::{Channel, EventSource, Holders, Notifies, SessionLink, SourceState, State};
use crate::operator::{Activation, Compute, Sample};
use crate::sync::Waker;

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
        let samples = Arc::new(Samples(Channel::for_endpoint(1), 0.into()));
        (Self(End(Arc::clone(&samples))), Receiver(End(samples)))
    }
}

impl<P: Send + Sync + 'static> Compute for Outlet<P> {
    fn endpoint(&self) -> Option<Arc<dyn EventSource>> {
        Some(self.0.source())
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
    /// Waits for the next sample. `None` once the outlet has finished, or the graph is gone;
    /// [`failure`](Self::failure) tells whether that is the end of the stream.
    pub fn receive(&self) -> Option<Sample<P>> {
        self.0.channel().change_when(|state| !state.is_empty(), take)
    }

    /// The next sample, if one is there.
    pub fn try_receive(&self) -> Option<Sample<P>> {
        self.0.channel().change_when(|_| true, take)
    }

    /// Waits until [`receive`](Self::receive) would not, and returns true. It asks `is_patient` twenty times a second, and
    /// otherwise returns false.
    pub fn wait_while(&self, is_patient: impl FnMut() -> bool) -> bool {
        self.0.channel().wait_for(|state| !state.is_empty(), is_patient)
    }

    /// Ends the outlet, as dropping this does.
    pub fn close(&self) {
        // A sample that stayed behind would hold its slot.
        let Samples(channel, left) = &*self.0.0;
        drop(channel.change(|state| {
            state.closed = true;
            state.pop().inspect(|_| _ = left.fetch_add(1, Relaxed))
        }));
    }

    /// Why the run has failed, if it has. It is known by the time that [`receive`](Self::receive) gives `None` for it.
    pub fn failure(&self) -> Option<Error> {
        self.0.channel().lock().failure()
    }

    /// Whether no sample is there, and none will come.
    pub fn has_ended(&self) -> bool {
        self.0.channel().taker_state() == SourceState::Ended
    }
}

fn take<P>(state: &mut State<Sample<P>>) -> Option<Sample<P>> {
    let sample = state.pop();
    state.holders.iter_mut().for_each(|holders| holders.note_poll(sample.is_none()));
    sample
}

impl<P> Iterator for Receiver<P> {
    type Item = Sample<P>;

    fn next(&mut self) -> Option<Sample<P>> {
        self.receive()
    }
}

impl<P> Drop for Receiver<P> {
    fn drop(&mut self) {
        self.close();
    }
}

/// With the number of samples that the receiver has left behind.
struct Samples<P>(Channel<Sample<P>>, AtomicU64);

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
    fn source(&self) -> Arc<dyn EventSource> {
        self.0.clone()
    }
}

impl<P> EventSource for Samples<P> {
    fn state(&self) -> SourceState {
        match self.0.lock() {
            state if state.closed => SourceState::Ended,
            state if state.is_full() => SourceState::Shut,
            _ => SourceState::Open(None),
        }
    }

    fn subscribe(&self, task: &Waker) {
        self.0.subscribe(task);
    }

    fn attach(&self, session: &Arc<SessionLink>, operator: usize) {
        self.0.attach(session, operator);
    }

    fn holders(&self) -> Option<Holders> {
        self.0.lock().holders.clone()
    }

    fn discard(&self) -> u64 {
        self.1.swap(0, Relaxed)
    }

    /// One waits in the channel while the application has another in hand.
    fn spare_samples(&self) -> usize {
        1
    }

    fn needs_sample(&self) -> bool {
        true
    }

    fn close(&self) {
        self.0.close();
    }
}

opaque_debug!([P: Send + Sync] Outlet<P>, [P] Receiver<P>);
