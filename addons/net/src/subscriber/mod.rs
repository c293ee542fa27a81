//! What a subscriber knows of its publisher, and the samples that wait for its operator.

mod connector;
mod protocol;

use std::collections::VecDeque;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Weak};
use std::time::Instant;

pub(crate) use connector::Connector;
use hsdk_core::dynamic::TensorInfo;
use hsdk_core::endpoint::{EventSource, PeerRequest, SharedMemory, SourceState, Waker};
use hsdk_core::{Code, Error, LinkReport, Outcome};
use parking_lot::Mutex;
use protocol::Connection;

use crate::link::{Link, Message, Reader};
use crate::requests::{Requests, farewell};
use crate::topic::{Subscription, is_large};
use crate::wire::{Expected, Header, Hello, Kind, Policy};

pub(crate) struct Subscriber {
    subscription: Subscription,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// From the start of its session to the end.
    terms: Option<Hello>,
    /// It outlasts those. To refuse the samples that are still under way would close the connection before the farewell.
    expected: Option<Expected>,
    connection: Option<Connection>,
    /// Its link at the end of the session, until that is flushed.
    leaving: Option<Arc<Link>>,
    /// That of the latest connection on this machine.
    reader: Weak<Reader>,
    queue: VecDeque<Arrived>,
    /// Whether the stream has.
    has_ended: bool,
    /// Whether its operator has.
    has_finished: bool,
    report: LinkReport,
    requests: Requests,
    waker: Option<Waker>,
}

pub(crate) enum Slot {
    Unmapped(Option<OwnedFd>),
    Mapped(Arc<SharedMemory>),
}

pub(crate) struct Arrived {
    pub(crate) message: Message,
    pub(crate) is_local: bool,
    pub(crate) shared: Option<(Arc<Mutex<Slot>>, Lease)>,
    connection: u64,
    since: Instant,
}

/// The publisher leaves a shared sample as it is until this is dropped, or the connection closes, which this prevents.
pub(crate) struct Lease(Arc<Link>, u64);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.send(Header::new(Kind::Release, self.1));
    }
}

impl Subscriber {
    pub(crate) fn new(subscription: Subscription) -> Arc<Self> {
        Arc::new(Self { subscription, state: Mutex::default() })
    }

    /// That of an edge waits for this end, and so must be told even if it is not needed.
    fn needs_publisher(&self, state: &State) -> bool {
        let owes_word = self.subscription.topic.edge.is_some() && state.report.peer.is_empty();
        owes_word || !(state.has_ended || state.has_finished)
    }

    pub(crate) fn take(&self) -> Option<Arrived> {
        let state = &mut *self.state.lock();
        let (arrived, terms) = (state.queue.pop_front()?, state.terms.as_ref()?);
        state.report.samples += 1;
        let connection = state
            .connection
            .as_mut()
            .filter(|it| it.id == arrived.connection && terms.when_full == Policy::Wait);
        connection.into_iter().for_each(|it| it.make_room(terms));
        Some(arrived)
    }

    /// Where the next sample will come from, if none is queued.
    fn awaited_reader(&self) -> Option<Arc<Reader>> {
        let state = self.state.lock();
        (state.queue.is_empty() && state.connection.is_some()).then(|| state.reader.upgrade())?
    }

    pub(crate) fn note_copy(&self) {
        self.state.lock().report.copied += 1;
    }

    /// The error for a publisher that `has` done so.
    pub(crate) fn blame(&self, has: &str) -> Error {
        self.fault(&self.state.lock().report, has)
    }

    fn fault(&self, LinkReport { peer, .. }: &LinkReport, has: &str) -> Error {
        let who = if peer.is_empty() { String::new() } else { format!(" ({peer})") };
        Error::new(
            Code::PeerFailed,
            format!("the publisher of {}{who} {has}", self.subscription.topic.title()),
        )
    }
}

impl EventSource for Subscriber {
    fn state(&self) -> SourceState {
        while self.awaited_reader().is_some_and(|it| it.try_read()) {}
        let state = self.state.lock();
        match state.queue.front() {
            _ if state.requests.is_over() => SourceState::Shut,
            Some(next) => SourceState::Open(Some(next.since)),
            None if state.has_ended && !state.requests.awaits_interruption() => SourceState::Ended,
            None => SourceState::Shut,
        }
    }

    fn subscribe(&self, task: &Waker) {
        self.state.lock().waker = Some(task.clone());
    }

    fn descriptor(&self) -> Option<Arc<dyn AsFd + Send + Sync>> {
        Some(self.awaited_reader()?)
    }

    fn shares(&self, tensor: TensorInfo) -> bool {
        is_large(tensor)
    }

    /// The sources before an edge are completed too, and what they have sent is still processed.
    fn wind_down(&self) -> bool {
        self.subscription.topic.edge.is_some()
    }

    fn halt(&self) {}

    fn close(&self) {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.has_finished, true) {
            state
                .connection
                .iter()
                .filter(|it| it.is_greeted)
                .for_each(|it| it.link.send(Header::new(Kind::Leave, 0)));
        }
    }

    fn discard(&self) -> u64 {
        let queue = std::mem::take(&mut self.state.lock().queue);
        queue.len() as u64
    }

    fn awaited_peer(&self) -> Option<String> {
        let state = self.state.lock();
        (state.queue.is_empty() && self.needs_publisher(&state)).then(|| match &state.connection {
            Some(Connection { is_greeted: true, .. }) => {
                format!("its publisher ({}) to send", state.report.peer)
            }
            _ => self.subscription.topic.absent("the publisher"),
        })
    }

    fn take_request(&self) -> Option<PeerRequest> {
        let mut state = self.state.lock();
        state.waker.iter().filter(|_| state.requests.awaits_interruption()).for_each(Waker::notify);
        state.requests.take()
    }

    fn note_completion(&self, is_interruption: bool) {
        let mut state = self.state.lock();
        state.requests.note_completion(is_interruption);
        let connection = state
            .connection
            .iter()
            .filter(|it| it.is_greeted && self.subscription.topic.edge.is_some());
        connection.for_each(|it| state.requests.tell_completion(&it.link));
    }

    fn end(&self, outcome: Result<Outcome, &Error>) {
        let state = &mut *self.state.lock();
        (state.terms, state.leaving) = (None, state.connection.take().map(|it| it.link));
        let Some(link) = &state.leaving else { return };
        match outcome {
            // The publisher may have admitted it, although the answer has not come.
            Ok(_) if state.has_finished => link.send(Header::new(Kind::Leave, 0)),
            _ => farewell(link, outcome),
        }
    }

    fn flush(&self, deadline: Instant) {
        let leaving = self.state.lock().leaving.take();
        leaving.iter().for_each(|it| it.flush(deadline));
    }

    fn links(&self) -> Vec<LinkReport> {
        vec![self.state.lock().report.clone()]
    }
}
