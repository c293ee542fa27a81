//! One connection between a publisher and a subscriber. It keeps its messages in order, and loses none while it lasts.
//!
//! Sending never blocks: what cannot go at once is left to the link's own thread, which also waits for the GPU.

pub(crate) mod local;
mod outgoing;
mod reader;
pub(crate) mod remote;

use std::collections::VecDeque;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use bytes::Bytes;
use hsdk_core::endpoint::warn;
pub(crate) use outgoing::{Kept, Outgoing, Payload, copy_of};
use parking_lot::{Condvar, Mutex};
pub(crate) use reader::Reader;
use zenoh::bytes::ZBytes;

use crate::wire::{Expected, Header, Kind};

/// The sending side of a connection, which it closes when it is dropped.
trait Transport: Send + Sync {
    fn send(
        &mut self,
        header: &Header,
        body: Bytes,
        descriptor: Option<BorrowedFd<'_>>,
    ) -> io::Result<()>;

    /// Sends a small message if that takes no waiting, and says whether it has.
    fn try_send(
        &mut self,
        header: &Header,
        body: &[u8],
        descriptor: Option<BorrowedFd<'_>>,
    ) -> bool;
}

pub(crate) struct Message {
    pub(crate) header: Header,
    /// It begins with so many bytes of the header.
    bytes: (ZBytes, usize),
    pub(crate) descriptor: Option<OwnedFd>,
}

impl Message {
    /// Its body, as it has come.
    pub(crate) fn pieces(&self) -> Vec<&[u8]> {
        let mut skipped = self.bytes.1;
        let pieces = self.bytes.0.slices().map(|piece| {
            let (header, body) = piece.split_at(skipped.min(piece.len()));
            skipped -= header.len();
            body
        });
        pieces.collect()
    }

    pub(crate) fn body(&self) -> Vec<u8> {
        self.pieces().concat()
    }

    pub(crate) fn text(&self) -> String {
        crate::wire::printable(&String::from_utf8_lossy(&self.body()))
    }
}

pub(crate) enum Event {
    Opened(Link),
    Message(Message),
    /// The peer has sent this, and nothing more is read.
    Refused(String),
    /// The peer has closed it, or has gone.
    Closed,
}

/// A publisher or a subscriber.
pub(crate) trait End: Send + Sync {
    fn expected(&self) -> Expected;

    /// It must not block.
    fn handle(&self, link: u64, event: Event);
}

pub(crate) struct Link {
    pub(crate) is_local: bool,
    shared: Arc<Shared>,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    /// That of a remote link.
    route: Option<Arc<remote::Route>>,
}

struct State {
    /// `None` while its thread is sending, and after a failure.
    transport: Option<Box<dyn Transport>>,
    queue: VecDeque<Outgoing>,
    is_dropped: bool,
    is_over: bool,
}

/// The receiving side of a connection.
struct Inbound {
    id: u64,
    end: Arc<dyn End>,
    shared: Arc<Shared>,
}

impl Inbound {
    /// Gives the end its link, once `prepare` has seen to it that an answer will be read.
    fn open(
        transport: impl Transport + 'static,
        route: Option<Arc<remote::Route>>,
        end: &Arc<dyn End>,
        prepare: impl FnOnce(&Arc<Self>),
    ) -> io::Result<Arc<Self>> {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let is_local = route.is_none();
        let state = State {
            transport: Some(Box::new(transport)),
            queue: VecDeque::new(),
            is_dropped: false,
            is_over: false,
        };
        let shared = Arc::new(Shared { state: state.into(), changed: Condvar::new(), route });
        let writer = Arc::clone(&shared);
        spawn("send", move || writer.write_all())?;
        let this = Arc::new(Self {
            id: OPENED.fetch_add(1, Relaxed),
            end: Arc::clone(end),
            shared: Arc::clone(&shared),
        });
        prepare(&this);
        end.handle(this.id, Event::Opened(Link { is_local, shared }));
        Ok(this)
    }

    fn is_over(&self) -> bool {
        self.shared.state.lock().is_over
    }

    fn await_over(&self) {
        self.shared.changed.wait_while(&mut self.shared.state.lock(), |it| !it.is_over);
    }

    fn deliver(&self, event: Event) {
        if self.is_over() {
            return;
        }
        if !matches!(event, Event::Message(_)) {
            self.shared.state.lock().is_over = true;
            self.shared.changed.notify_all();
        }
        self.end.handle(self.id, event);
    }
}

impl Shared {
    fn write_all(&self) {
        let mut state = self.state.lock();
        loop {
            self.changed.wait_while(&mut state, |it| it.queue.is_empty() && !it.is_dropped);
            let (message, transport) = (state.queue.pop_front(), state.transport.take());
            let is_last = message.is_none();
            state.transport = parking_lot::MutexGuard::unlocked(&mut state, || {
                let mut transport = transport?;
                message?.send(&mut *transport).inspect_err(tell).ok().map(|()| transport)
            });
            self.changed.notify_all();
            if is_last {
                return;
            }
        }
    }
}

fn tell(failure: &hsdk_core::Failure) {
    // Whoever reads learns of a peer that has gone.
    let kind = failure.downcast_ref::<io::Error>().map(io::Error::kind);
    if !matches!(kind, Some(io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset)) {
        warn(format_args!("a connection is closed, since a message cannot be sent: {failure}"));
    }
}

impl Link {
    pub(crate) fn send(&self, message: impl Into<Outgoing>) {
        let (message, mut state) = (message.into(), self.shared.state.lock());
        self.shared.route.iter().for_each(|it| it.keep_if_notice(&message));
        if !(state.queue.is_empty()
            && state.transport.as_deref_mut().is_some_and(|it| message.try_send(it)))
        {
            state.queue.push_back(message);
            self.shared.changed.notify_all();
        }
    }

    /// The samples or the `Taken`s whose numbers are below this have arrived.
    pub(crate) fn note_arrived(&self, below: u64) {
        self.shared.route.iter().for_each(|it| it.note_arrived(below));
    }

    /// A last message, which the samples that are still queued must not hold up.
    pub(crate) fn send_instead(&self, message: impl Into<Outgoing>) {
        let is_sample = |it: &Outgoing| {
            matches!(it.header.kind(), Kind::Sample | Kind::SharedSample | Kind::End)
        };
        self.shared.state.lock().queue.retain(|it| !is_sample(it));
        self.send(message);
    }

    /// Whether what it has been given will arrive even if this process ends now.
    pub(crate) fn is_flushed(&self) -> bool {
        self.has_flushed(&self.shared.state.lock())
    }

    fn has_flushed(&self, state: &State) -> bool {
        state.is_over || (self.is_local && state.queue.is_empty() && state.transport.is_some())
    }

    /// Waits for that. If a remote peer has not closed by then, what it has been told may be behind a frame, and is repeated ahead of it.
    pub(crate) fn flush(&self, deadline: Instant) {
        let Shared { state, changed, route } = &*self.shared;
        if changed
            .wait_while_until(&mut state.lock(), |it| !self.has_flushed(it), deadline)
            .timed_out()
        {
            route.iter().for_each(|it| it.repeat_notices());
        }
    }
}

/// What it has been given is still sent.
impl Drop for Link {
    fn drop(&mut self) {
        self.shared.state.lock().is_dropped = true;
        self.shared.changed.notify_all();
    }
}

/// By its name a session knows that the thread has none of the application's handles.
pub(crate) fn spawn(
    job: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<std::thread::JoinHandle<()>> {
    std::thread::Builder::new().name(format!("hsdk {job}")).spawn(work)
}
