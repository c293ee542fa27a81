//! What a publisher knows of its subscribers: who has room, and who still reads which memory.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hsdk_core::dynamic::TensorInfo;
use hsdk_core::endpoint::{EventSource, PeerRequest, SourceState, Waker, warn};
use hsdk_core::{Code, Error, LinkReport, Metadata, Outcome, Result};
use parking_lot::Mutex;

use crate::link::{End, Event, Link, Message, Outgoing, Payload, local, remote};
use crate::network::refuse;
use crate::requests::{Requests, farewell};
use crate::topic::{Topic, WINDOW, is_large, transport};
use crate::wire::{Expected, Header, Hello, Kind, Policy};

/// So many samples stay in their producer's slots for the subscribers. Any more are copied.
pub(crate) const SPARE_SAMPLES: usize = WINDOW as usize + 3;

const GUESTS_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Publisher {
    topic: Topic,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// From the start of its session to the end.
    hello: Option<Hello>,
    /// How many subscribers it still waits for.
    missing: usize,
    /// Whether it goes on without any.
    is_open_to_all: bool,
    strangers: HashMap<u64, Link>,
    peers: BTreeMap<u64, Peer>,
    /// The latest few.
    departed: VecDeque<LinkReport>,
    /// Those that remained at the end of its session, until they are flushed.
    leaving: Vec<Link>,
    has_ended: bool,
    requests: Requests,
    waker: Option<Waker>,
}

struct Peer {
    link: Link,
    hello: Hello,
    shares: bool,
    /// Whether it is one of those that were waited for, whose end is the run's.
    is_required: bool,
    has_left: bool,
    report: LinkReport,
    taken: u64,
    /// When it last took a sample, or the stream ended.
    moved_at: Instant,
    /// The latest sample for which it had no room, under `drop_oldest`.
    waiting: Option<Outgoing>,
    /// By number, the shared samples that it may still read.
    lent: HashMap<u64, Payload>,
    /// The memory whose descriptor it has.
    known: HashSet<u64>,
}

/// Takes connections until it is dropped.
pub(crate) type Listeners = (Option<local::Listener>, Option<remote::Listener>);

impl Publisher {
    pub(crate) fn new(topic: Topic) -> Arc<Self> {
        Arc::new(Self { topic, state: State { missing: 1, ..State::default() }.into() })
    }

    pub(crate) fn require(&self, subscribers: usize) {
        let mut state = self.state.lock();
        (state.missing, state.is_open_to_all) = (subscribers, subscribers == 0);
    }

    pub(crate) fn listen(
        self: &Arc<Self>,
        hello: impl FnOnce(Option<&str>) -> Hello,
        tensor_bytes: usize,
    ) -> Result<Listeners, Error> {
        let (Topic { name, network, .. }, title) = (&self.topic, self.topic.title());
        self.topic.check()?;
        let (session, end) = (network.open(tensor_bytes)?, Arc::clone(self) as Arc<dyn End>);
        self.state.lock().hello = Some(hello(self.topic.own_group()));
        let own = Arc::clone(&end);
        let accept = move |stream| {
            if let Err(error) = local::open(stream, &own) {
                warn(format_args!("a subscriber is turned away: {error}"));
            }
        };
        let local = network
            .is_local
            .then(|| local::Listener::new(&self.topic.socket(), accept))
            .transpose();
        let local = local.map_err(|error| match error.kind() {
            std::io::ErrorKind::AddrInUse => {
                refuse(format_args!("{title} already has a publisher on this machine"))
            }
            _ => refuse(format_args!("{title} cannot be published: {error}")),
        })?;
        let remote = session.map(|it| remote::Listener::new(it, name, end)).transpose();
        Ok((local, remote.map_err(|it| refuse(format_args!("{title} cannot be published: {it}")))?))
    }

    /// `payload` is asked once for the subscribers that share memory, and once for the others, if there are any.
    pub(crate) fn send(
        &self,
        metadata: Metadata,
        extents: &[usize],
        mut payload: impl FnMut(bool) -> Result<Payload>,
    ) -> Result<()> {
        let mut payloads = [None, None];
        for shares in [false, true] {
            let is_wanted =
                self.state.lock().peers.values().any(|it| it.shares == shares && !it.has_left);
            payloads[usize::from(shares)] = is_wanted.then(|| payload(shares)).transpose()?;
        }
        for peer in self.state.lock().peers.values_mut().filter(|it| !it.has_left) {
            // One that has come meanwhile begins with the next sample.
            let Some(payload) = payloads[usize::from(peer.shares)].clone() else { continue };
            let kind = if peer.shares { Kind::SharedSample } else { Kind::Sample };
            peer.offer(Outgoing {
                payload,
                ..Header::of_sample(kind, metadata, extents, peer.link.is_local).into()
            });
        }
        Ok(())
    }

    fn admit(&self, state: &mut State, id: u64, link: Link, message: &Message) {
        let Some(own) = state.hello.clone() else { return };
        let hello = match (message.header.kind(), Hello::parse(&message.body())) {
            (Kind::Hello, Ok(hello)) => hello,
            (Kind::Hello, Err(fault)) => return self.turn_away(&link, &fault),
            _ => return self.turn_away(&link, "no hello"),
        };
        link.send((Kind::Hello, own.to_bytes()));
        if let Err(error) = own.check(&hello, &self.topic.title()) {
            // It must last until its answer is out.
            state.strangers.insert(id, link);
            return if state.missing > 0 { state.requests.fail(error) } else { warn(error) };
        }
        let (shares, is_required) = (link.is_local && own.shares_with(&hello), state.missing > 0);
        state.missing -= usize::from(is_required);
        let (mut report, (taken, waiting, lent, known)) =
            (LinkReport::default(), Default::default());
        (report.peer, report.transport) =
            (hello.who.clone(), transport(link.is_local, own.domain.as_deref().filter(|_| shares)));
        let mut peer = Peer {
            link,
            hello,
            shares,
            is_required,
            has_left: false,
            report,
            taken,
            moved_at: Instant::now(),
            waiting,
            lent,
            known,
        };
        if self.topic.edge.is_some() {
            state.requests.tell_completion(&peer.link);
        }
        if state.has_ended {
            peer.end_stream();
        }
        state.peers.insert(id, peer);
    }

    fn turn_away(&self, link: &Link, fault: &str) {
        let text = format!(
            "a subscriber of {} is turned away, since it has sent {fault}",
            self.topic.title()
        );
        warn(&text);
        link.send((Kind::Failed, text.into_bytes()));
    }

    /// Gives the fault if the subscriber has gone in a bad way.
    fn hear(&self, peer: &mut Peer, requests: &mut Requests, message: &Message) -> Option<String> {
        let number = message.header.number;
        match message.header.kind() {
            Kind::Taken if (peer.taken..=peer.report.samples).contains(&number) => {
                (peer.taken, peer.moved_at) = (number, Instant::now());
                peer.link.note_arrived(number);
                if let Some(waiting) = peer.waiting.take() {
                    peer.offer(waiting);
                }
            }
            // `Link::flush` repeats it.
            Kind::Hello => {}
            Kind::Release if peer.lent.remove(&number).is_some() => {}
            Kind::Complete if self.topic.edge.is_some() => requests.complete(&message.header),
            Kind::Stop if peer.is_required && !peer.has_left => {
                requests.stop();
                peer.has_left = true;
            }
            Kind::Leave | Kind::Stop => peer.has_left = true,
            Kind::Failed => return Some(format!("has failed: {}", message.text())),
            kind => return Some(format!("has sent a `{kind:?}` that it must not")),
        }
        None
    }

    fn hindrance(&self, state: &State) -> Option<String> {
        if state.missing > 0 {
            return Some(self.topic.absent("a subscriber"));
        }
        let mut present = state.peers.values().filter(|it| !it.has_left);
        let awaited = present
            .find(|it| if state.has_ended { it.is_awaited_at_end() } else { it.holds_back() })?;
        Some(format!("its subscriber ({}) to take what it has been sent", awaited.hello.who))
    }
}

impl Peer {
    fn is_full(&self) -> bool {
        self.report.samples - self.taken >= self.hello.window.max(1).into()
    }

    fn holds_back(&self) -> bool {
        !self.has_left && self.hello.when_full == Policy::Wait && self.is_full()
    }

    /// A guest that drops need only get the end of the stream, and is given up if it does not move.
    fn is_awaited_at_end(&self) -> bool {
        let is_behind = || self.taken < self.report.samples && !self.link.is_flushed();
        self.is_required
            || self.hello.when_full == Policy::Wait
            || (is_behind() && self.moved_at.elapsed() < GUESTS_PATIENCE)
    }

    fn offer(&mut self, sample: Outgoing) {
        match self.hello.when_full {
            _ if !self.is_full() => self.send(sample),
            Policy::DropOldest => {
                self.report.dropped += u64::from(self.waiting.replace(sample).is_some());
            }
            Policy::DropNewest => self.report.dropped += 1,
            Policy::Wait => unreachable!("the operator runs only while there is room"),
        }
    }

    fn send(&mut self, mut sample: Outgoing) {
        (sample.header.number, sample.header.dropped) = (self.report.samples, self.report.dropped);
        sample.header.slot = self.taken;
        if let Payload::Shared(memory, kept) = &sample.payload {
            (sample.header.slot, sample.has_descriptor) =
                (memory.id(), self.known.insert(memory.id()));
            self.report.copied += u64::from(kept.is_none());
            self.lent.insert(self.report.samples, sample.payload.clone());
        }
        self.report.samples += 1;
        self.link.send(sample);
    }

    fn end_stream(&mut self) {
        if let Some(last) = self.waiting.take() {
            self.send(last);
        }
        let mut end = Header::new(Kind::End, self.report.samples);
        end.dropped = self.report.dropped;
        self.link.send(end);
        self.moved_at = Instant::now();
    }
}

impl End for Publisher {
    fn expected(&self) -> Expected {
        Expected::None
    }

    fn handle(&self, id: u64, event: Event) {
        let state = &mut *self.state.lock();
        let is_closed = matches!(event, Event::Closed | Event::Refused(_));
        match (event, state.strangers.remove(&id), state.peers.get_mut(&id)) {
            (Event::Opened(link), ..) => {
                state.strangers.extend(state.hello.is_some().then_some((id, link)));
            }
            (Event::Message(message), Some(link), _) => self.admit(state, id, link, &message),
            (Event::Refused(fault), Some(link), _) => self.turn_away(&link, &fault),
            (_, _, None) => {}
            (event, _, Some(peer)) => {
                let fault = match event {
                    Event::Message(message) => self.hear(peer, &mut state.requests, &message),
                    Event::Refused(fault) => Some(format!("has sent {fault}")),
                    _ => Some(crate::requests::gone(peer.link.is_local).into()),
                };
                if let Some(fault) = fault.filter(|_| !std::mem::replace(&mut peer.has_left, true))
                {
                    let fault = format!(
                        "the subscriber of {} ({}) {fault}",
                        self.topic.title(),
                        peer.hello.who
                    );
                    if peer.is_required {
                        state.requests.fail(Error::new(Code::PeerFailed, fault));
                    } else {
                        warn(fault);
                    }
                }
                peer.waiting.take_if(|_| peer.has_left);
                // A program may keep samples beyond its session, and then keeps the connection.
                if is_closed || (peer.has_left && peer.lent.is_empty()) {
                    state.departed.extend(state.peers.remove(&id).map(|it| it.report));
                    state.departed.drain(..state.departed.len().saturating_sub(64));
                }
            }
        }
        state.waker.iter().for_each(Waker::notify);
    }
}

impl EventSource for Publisher {
    fn state(&self) -> SourceState {
        let state = self.state.lock();
        if state.requests.is_over()
            || state.missing > 0
            || state.peers.values().any(Peer::holds_back)
        {
            SourceState::Shut
        } else if state.is_open_to_all || state.peers.values().any(|it| !it.has_left) {
            SourceState::Open(None)
        } else {
            SourceState::Ended
        }
    }

    fn subscribe(&self, task: &Waker) {
        self.state.lock().waker = Some(task.clone());
    }

    fn needs_sample(&self) -> bool {
        true
    }

    fn spare_samples(&self) -> usize {
        SPARE_SAMPLES
    }

    fn shares(&self, tensor: TensorInfo) -> bool {
        is_large(tensor)
    }

    fn halt(&self) {}

    fn close(&self) {
        let mut state = self.state.lock();
        if !std::mem::replace(&mut state.has_ended, true) {
            state.peers.values_mut().filter(|it| !it.has_left).for_each(Peer::end_stream);
        }
    }

    fn awaited_peer(&self) -> Option<String> {
        self.hindrance(&self.state.lock())
    }

    fn take_request(&self) -> Option<PeerRequest> {
        self.state.lock().requests.take()
    }

    fn note_completion(&self, is_interruption: bool) {
        let mut state = self.state.lock();
        state.requests.note_completion(is_interruption);
        let peers = state.peers.values().filter(|it| self.topic.edge.is_some() && !it.has_left);
        peers.for_each(|it| state.requests.tell_completion(&it.link));
    }

    fn progress(&self) -> u64 {
        self.state.lock().peers.values().map(|it| it.taken).sum()
    }

    fn end(&self, outcome: Result<Outcome, &Error>) {
        let state = &mut *self.state.lock();
        state.hello = None;
        state.leaving.extend(state.strangers.drain().map(|it| it.1));
        for Peer { link, has_left, report, .. } in std::mem::take(&mut state.peers).into_values() {
            state.departed.push_back(report);
            if !has_left {
                farewell(state.leaving.push_mut(link), outcome);
            }
        }
    }

    fn flush(&self, deadline: Instant) {
        let leaving = std::mem::take(&mut self.state.lock().leaving);
        leaving.iter().for_each(|it| it.flush(deadline));
    }

    fn links(&self) -> Vec<LinkReport> {
        let state = self.state.lock();
        state.departed.iter().chain(state.peers.values().map(|it| &it.report)).cloned().collect()
    }
}
