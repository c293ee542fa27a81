//! What a subscriber knows of its publisher, and the samples that wait for its operator.

use std::collections::{HashMap, VecDeque};
use std::os::fd::OwnedFd;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use hsdk_core::dynamic::TensorInfo;
use hsdk_core::endpoint::{EventSource, PeerRequest, SharedMemory, SourceState, Waker, warn};
use hsdk_core::{Code, Error, LinkReport, Outcome};
use parking_lot::Mutex;

use crate::link::{End, Event, Link, Message, local, remote, spawn};
use crate::network::refuse;
use crate::requests::{Requests, farewell, gone};
use crate::topic::{Subscription, WINDOW, is_large, transport};
use crate::wire::{Expected, Header, Hello, Kind, Policy};

/// No publisher has more memory to share.
const MAX_SLOTS: usize = 1 << 16;

pub(crate) struct Subscriber {
    subscription: Subscription,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// From the start of its session to the end.
    terms: Option<(Hello, Expected)>,
    connection: Option<Connection>,
    queue: VecDeque<Arrived>,
    /// Whether the stream has.
    has_ended: bool,
    /// Whether its operator has.
    has_finished: bool,
    report: LinkReport,
    requests: Requests,
    waker: Option<Waker>,
}

struct Connection {
    id: u64,
    link: Arc<Link>,
    is_greeted: bool,
    shares: bool,
    received: u64,
    taken: u64,
    /// How many of those the publisher has been told of.
    told: u64,
    told_at: Instant,
    /// By the publisher.
    dropped: u64,
    slots: HashMap<u64, Arc<Mutex<Slot>>>,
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

/// Connects whenever there is no connection, until it is dropped.
pub(crate) struct Connector(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Drop for Connector {
    fn drop(&mut self) {
        if let Some((is_wanted, thread)) = self.0.take() {
            drop(is_wanted);
            let _ = thread.join();
        }
    }
}

impl Subscriber {
    pub(crate) fn new(subscription: Subscription) -> Arc<Self> {
        Arc::new(Self { subscription, state: Mutex::default() })
    }

    pub(crate) fn connect(
        self: &Arc<Self>,
        hello: impl FnOnce(Option<&str>) -> Hello,
        expected: Expected,
    ) -> Result<Connector, Error> {
        let Subscription { topic, when_full, queue_depth, .. } = self.subscription.clone();
        topic.check()?;
        if queue_depth == Some(0) {
            return Err(Error::new(Code::ZeroQueueDepth, "a queue of depth 0 can hold nothing"));
        }
        let tensor = if let Expected::Tensors(tensor) = expected { Some(tensor) } else { None };
        let (when_full, usual) =
            (Policy::from(when_full), if tensor.is_some_and(is_large) { WINDOW } else { 64 });
        // What a frozen process has not read then still fits in its socket, with the end of the stream.
        let window =
            if when_full == Policy::Wait { queue_depth.unwrap_or(usual) } else { usual.min(16) };
        self.state.lock().terms =
            Some((Hello { when_full, window, ..hello(topic.own_group()) }, expected));

        let title = topic.title();
        let cannot =
            move |why: zenoh::Error| refuse(format_args!("{title} cannot be subscribed to: {why}"));
        let session = topic.network.open(tensor.map_or(0, |it| it.bytes()))?;
        let mut dialler =
            session.map(|it| remote::Dialler::new(it, &topic.name)).transpose().map_err(&cannot)?;
        let (this, end, (is_wanted, dropped)) =
            (Arc::clone(self), Arc::clone(self) as Arc<dyn End>, mpsc::channel());
        let mut attempt = move || match topic
            .network
            .is_local
            .then(|| local::connect(&topic.socket()))
            .transpose()?
            .flatten()
        {
            Some(stream) => Ok(local::open(stream, &end)?),
            None => dialler.as_mut().map_or(Ok(()), |it| it.dial(&end)),
        };
        let thread = spawn("connect", move || {
            loop {
                if this.needs_connection()
                    && let Err(error) = attempt()
                {
                    this.state.lock().requests.fail(cannot(error));
                }
                if dropped.recv_timeout(Duration::from_millis(20))
                    != Err(mpsc::RecvTimeoutError::Timeout)
                {
                    return;
                }
            }
        });
        Ok(Connector(Some((is_wanted, thread.map_err(refuse)?))))
    }

    fn needs_connection(&self) -> bool {
        let state = &self.state.lock();
        state.terms.is_some()
            && state.connection.is_none()
            && !state.requests.is_over()
            && self.needs_publisher(state)
    }

    /// That of an edge waits for this end, and so must be told even if it is not needed.
    fn needs_publisher(&self, state: &State) -> bool {
        let owes_word = self.subscription.topic.edge.is_some() && state.report.peer.is_empty();
        owes_word || !(state.has_ended || state.has_finished)
    }

    pub(crate) fn take(&self) -> Option<Arrived> {
        let state = &mut *self.state.lock();
        let (arrived, (terms, _)) = (state.queue.pop_front()?, state.terms.as_ref()?);
        state.report.samples += 1;
        let connection = state
            .connection
            .as_mut()
            .filter(|it| it.id == arrived.connection && terms.when_full == Policy::Wait);
        connection.into_iter().for_each(|it| it.make_room(terms));
        Some(arrived)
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

    /// Gives what it has sent, if that is against the rules.
    fn hear(&self, state: &mut State, mut message: Message) -> Result<(), String> {
        let (Some(connection), Some((own, _))) = (&mut state.connection, &state.terms) else {
            return Ok(());
        };
        let (header, is_local) = (message.header, connection.link.is_local);
        let is_next =
            connection.is_greeted && !state.has_ended && header.number == connection.received;
        match header.kind() {
            Kind::Hello if !connection.is_greeted => {
                let hello = Hello::parse(&message.body())?;
                if let Err(error) = hello.check(own, &self.subscription.topic.title()) {
                    state.connection = None;
                    state.requests.fail(error);
                    return Ok(());
                }
                (connection.is_greeted, connection.shares) =
                    (true, is_local && own.shares_with(&hello));
                state.report.transport =
                    transport(is_local, own.domain.as_deref().filter(|_| connection.shares));
                state.report.peer = hello.who;
                if self.subscription.topic.edge.is_some() {
                    state.requests.tell_completion(&connection.link);
                }
                if state.has_finished {
                    connection.link.send(Header::new(Kind::Leave, 0));
                }
            }
            kind @ (Kind::Sample | Kind::SharedSample | Kind::End) if is_next => {
                state.report.dropped = state
                    .report
                    .dropped
                    .saturating_add(header.dropped.saturating_sub(connection.dropped));
                (connection.dropped, state.has_ended) = (header.dropped, kind == Kind::End);
                if state.has_ended {
                    connection.tell_taken();
                    return Ok(());
                }
                // The last that was kept for a dropping subscriber is sent without room.
                if connection.received - connection.told > own.window.into() {
                    return Err("more samples than there was room for".into());
                }
                let shared = (kind == Kind::SharedSample)
                    .then(|| connection.lease(&mut message))
                    .transpose()?;
                connection.received += 1;
                let arrived = Arrived {
                    message,
                    is_local,
                    shared,
                    connection: connection.id,
                    since: Instant::now(),
                };
                state.queue.extend((!state.has_finished).then_some(arrived));
                if own.when_full != Policy::Wait {
                    connection.make_room(own);
                    if state.queue.len() > self.subscription.queue_depth.unwrap_or(1) as usize {
                        state.report.dropped = state.report.dropped.saturating_add(1);
                        state.queue.remove(if own.when_full == Policy::DropOldest {
                            0
                        } else {
                            state.queue.len() - 1
                        });
                    }
                }
            }
            Kind::Sample | Kind::SharedSample | Kind::End => {
                return Err(format!(
                    "message {} where {} was due, so that some may be lost",
                    header.number, connection.received
                ));
            }
            Kind::Complete if self.subscription.topic.edge.is_some() => {
                state.requests.complete(&header);
            }
            Kind::Stop => self.lose(state, None),
            Kind::Failed if !connection.is_greeted => {
                return Err(format!("a refusal: {}", message.text()));
            }
            Kind::Failed => self.lose(state, Some(&format!("has failed: {}", message.text()))),
            kind => return Err(format!("a `{kind:?}` that it must not")),
        }
        Ok(())
    }

    /// Without a fault it has been stopped.
    fn lose(&self, state: &mut State, fault: Option<&str>) {
        let error = self.fault(&state.report, fault.unwrap_or("has been stopped"));
        state.connection = None;
        match fault {
            _ if state.has_finished || (state.has_ended && self.subscription.awaits_return) => {}
            _ if self.subscription.awaits_return => {
                state.report.gaps += 1;
                warn(format_args!("{error}; waiting for its return"));
            }
            Some(_) => state.requests.fail(error),
            None => state.requests.stop(),
        }
    }
}

impl Connection {
    fn make_room(&mut self, terms: &Hello) {
        self.taken += 1;
        if self.taken - self.told >= u64::from(terms.window / 4)
            || self.told_at.elapsed() > Duration::from_millis(100)
        {
            self.tell_taken();
        }
    }

    fn tell_taken(&mut self) {
        (self.told, self.told_at) = (self.taken, Instant::now());
        self.link.send(Header::new(Kind::Taken, self.taken));
    }

    fn lease(&mut self, message: &mut Message) -> Result<(Arc<Mutex<Slot>>, Lease), &'static str> {
        if let Some(descriptor) =
            message.descriptor.take().filter(|_| self.shares && self.slots.len() < MAX_SLOTS)
        {
            self.slots
                .insert(message.header.slot, Arc::new(Slot::Unmapped(Some(descriptor)).into()));
        }
        let slot = self
            .slots
            .get(&message.header.slot)
            .ok_or("shared memory whose descriptor has not come; `ulimit -n` may be too low")?;
        Ok((Arc::clone(slot), Lease(Arc::clone(&self.link), message.header.number)))
    }
}

impl End for Subscriber {
    fn expected(&self) -> Expected {
        self.state.lock().terms.as_ref().map_or(Expected::None, |it| it.1)
    }

    fn handle(&self, id: u64, event: Event) {
        let state = &mut *self.state.lock();
        let is_greeted = state.connection.as_ref().filter(|it| it.id == id).map(|it| it.is_greeted);
        let fault = match (event, is_greeted) {
            (Event::Opened(link), _) => {
                let Some((hello, _)) = &state.terms else { return };
                link.send((Kind::Hello, hello.to_bytes()));
                let (is_greeted, shares, received, taken, told, dropped, slots) =
                    Default::default();
                state.connection = Some(Connection {
                    id,
                    link: link.into(),
                    is_greeted,
                    shares,
                    received,
                    taken,
                    told,
                    told_at: Instant::now(),
                    dropped,
                    slots,
                });
                None
            }
            (_, None) => None,
            (Event::Message(message), _) => self.hear(state, message).err(),
            (Event::Refused(fault), _) => Some(fault),
            (Event::Closed, Some(is_greeted)) => {
                let connection = state.connection.take().filter(|_| is_greeted && !state.has_ended);
                connection
                    .into_iter()
                    .for_each(|it| self.lose(state, Some(gone(it.link.is_local))));
                None
            }
        };
        if let Some(fault) = fault {
            state.requests.fail(self.fault(&state.report, &format!("has sent {fault}")));
            state.queue.clear();
            state.connection = None;
        }
        state.waker.iter().for_each(Waker::notify);
    }
}

impl EventSource for Subscriber {
    fn state(&self) -> SourceState {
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
        let (connection, has_finished) = {
            let mut state = self.state.lock();
            state.terms = None;
            (state.connection.take(), state.has_finished)
        };
        let Some(Connection { link, .. }) = connection else { return };
        match outcome {
            // The publisher may have admitted it, although the answer has not come.
            Ok(_) if has_finished => link.send(Header::new(Kind::Leave, 0)),
            _ => farewell(&link, outcome),
        }
        link.flush(Instant::now() + Duration::from_secs(1));
    }

    fn links(&self) -> Vec<LinkReport> {
        vec![self.state.lock().report.clone()]
    }
}
