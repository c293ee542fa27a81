//! Connections between hosts, as Zenoh's keys.
//!
//! | Key | Is |
//! |---|---|
//! | `hsdk/topics/TOPIC/PUBLISHER` | a liveliness token, which lasts as long as the publisher |
//! | `hsdk/calls/PUBLISHER/CALL` | one that opens a connection |
//! | `hsdk/up/PUBLISHER/CALL`, `hsdk/down/CALL` | the messages to the publisher, and from it. An empty one closes the connection |
//!
//! Each side subscribes before it declares its token, so whoever sees that can be heard. The end of a token overtakes messages. So a
//! call's token lasts until the publisher's empty message has come, and the publisher's until all its calls have ended. The end of a call
//! thus also shows that none of its samples fills a socket any more.

mod sender;

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::{Condvar, Mutex};
pub(super) use sender::Route;
use sender::Sender;
use zenoh::Wait;
use zenoh::liveliness::LivelinessToken;
use zenoh::pubsub::Subscriber;
use zenoh::sample::{Sample, SampleKind};

use super::{End, Event, Inbound, Message, spawn};
use crate::network::Session;
use crate::wire::Header;

/// So many subscribers can be connected to one publisher.
const MAX_CALLS: usize = 256;

fn unique() -> String {
    format!("{:016x}", RandomState::new().hash_one(()))
}

/// A topic is one part of a key.
fn topic_key(topic: &str, publisher: &str) -> String {
    format!("hsdk/topics/{}/{publisher}", topic.replace('/', ":"))
}

/// `None` unless it is such as [`unique`] gives. Anything else could be a wildcard.
fn last_part(sample: &Sample) -> Option<&str> {
    sample
        .key_expr()
        .rsplit('/')
        .next()
        .filter(|it| it.len() == 16 && it.bytes().all(|it| it.is_ascii_hexdigit()))
}

fn deliver(inbound: &Inbound, sample: &Sample) {
    let (bytes, mut header) = (sample.payload(), [0; Header::BYTES]);
    let parsed =
        bytes.reader().read_exact(&mut header).map_err(|_| "a message that is too short".into());
    inbound.deliver(match parsed.and_then(|()| Header::parse(&header, inbound.end.expected())) {
        _ if bytes.is_empty() => Event::Closed,
        Ok((header, length)) if length == bytes.len() - Header::BYTES => Event::Message(Message {
            header,
            bytes: (bytes.clone(), Header::BYTES),
            descriptor: None,
        }),
        Ok(_) => Event::Refused("a message of another length than its header says".into()),
        Err(fault) => Event::Refused(fault),
    });
}

/// Leaves that to a thread, for which the session waits a while when it closes.
fn drop_after(
    session: &Session,
    wait: impl FnOnce() + Send + 'static,
    declared: impl Send + 'static,
) -> io::Result<()> {
    let in_use = Arc::clone(&session.zenoh);
    let work = move || {
        wait();
        drop((declared, in_use));
    };
    spawn("close", work).map(drop)
}

#[derive(Default)]
struct Calls {
    open: Mutex<HashMap<String, Arc<Inbound>>>,
    ended: Condvar,
}

/// Takes connections to a publisher until it is dropped.
pub(crate) struct Listener {
    declared: Option<(LivelinessToken, [Subscriber<()>; 2])>,
    calls: Arc<Calls>,
    session: Arc<Session>,
}

impl Listener {
    pub(crate) fn new(
        session: Arc<Session>,
        topic: &str,
        end: Arc<dyn End>,
    ) -> zenoh::Result<Self> {
        let (id, calls) = (unique(), Arc::<Calls>::default());
        let ([known, answered], own) =
            ([&calls; 2].map(Arc::clone), Arc::downgrade(&session.zenoh));
        let zenoh = &session.zenoh.session;
        let messages =
            zenoh.declare_subscriber(format!("hsdk/up/{id}/*")).callback(move |sample| {
                if let Some(inbound) =
                    last_part(&sample).and_then(|call| known.open.lock().get(call).cloned())
                {
                    deliver(&inbound, &sample);
                }
            });
        let answer = move |sample: Sample| {
            let (call, mut calls) = (last_part(&sample)?, answered.open.lock());
            if sample.kind() == SampleKind::Delete {
                calls.remove(call)?.deliver(Event::Closed);
                answered.ended.notify_all();
            } else if calls.len() < MAX_CALLS && !calls.contains_key(call) {
                let sender = Sender::new(own.upgrade()?, format!("hsdk/down/{call}")).ok()?;
                calls.insert(call.into(), sender.open(&end, |_| ()).ok()?);
            }
            Some(())
        };
        let liveliness = zenoh.liveliness();
        let callers = liveliness
            .declare_subscriber(format!("hsdk/calls/{id}/*"))
            .callback(move |it| _ = answer(it));
        let subscribers = [messages.wait()?, callers.wait()?];
        let token = liveliness.declare_token(topic_key(topic, &id)).wait()?;
        Ok(Self { declared: Some((token, subscribers)), calls, session })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if !self.calls.open.lock().is_empty() {
            let calls = Arc::clone(&self.calls);
            let wait = move || calls.ended.wait_while(&mut calls.open.lock(), |it| !it.is_empty());
            let _ = drop_after(&self.session, wait, self.declared.take());
        }
    }
}

/// Watches a topic for its publishers, and connects to one.
pub(crate) struct Dialler {
    seen: Arc<Mutex<Seen>>,
    /// Its calls need it until they are over.
    watch: Arc<Subscriber<()>>,
    session: Arc<Session>,
}

#[derive(Default)]
struct Seen {
    /// The latest last.
    publishers: Vec<String>,
    /// Each call that is not over, by its publisher.
    calls: Vec<(String, Weak<Inbound>)>,
}

impl Dialler {
    pub(crate) fn new(session: Arc<Session>, topic: &str) -> zenoh::Result<Self> {
        let seen = Arc::new(Mutex::new(Seen::default()));
        let shared = Arc::clone(&seen);
        let note = move |sample: Sample| {
            let (Some(id), mut seen) = (last_part(&sample), shared.lock()) else { return };
            seen.publishers.retain(|it| it != id);
            if sample.kind() == SampleKind::Put && seen.publishers.len() < MAX_CALLS {
                seen.publishers.push(id.into());
            } else {
                let calls = seen.calls.iter().filter(|it| it.0 == id);
                calls.filter_map(|it| it.1.upgrade()).for_each(|it| it.deliver(Event::Closed));
            }
        };
        let watch = (session.zenoh.session)
            .liveliness()
            .declare_subscriber(topic_key(topic, "*"))
            .history(true)
            .callback(note)
            .wait()?;
        Ok(Self { seen, watch: watch.into(), session })
    }

    /// Does nothing if there is no publisher.
    pub(crate) fn dial(&self, end: &Arc<dyn End>) -> zenoh::Result<()> {
        let (Some(publisher), call) = (self.seen.lock().publishers.last().cloned(), unique())
        else {
            return Ok(());
        };
        let inbound = Arc::new(std::sync::OnceLock::<Arc<Inbound>>::new());
        let (receiver, has_answered) = (Arc::clone(&inbound), AtomicBool::new(false));
        let (seen, called) = (Arc::clone(&self.seen), publisher.clone());
        let receive = move |sample: Sample| {
            // It has ended, and keeps its token only for an earlier connection.
            if !has_answered.swap(true, Relaxed) && sample.payload().is_empty() {
                seen.lock().publishers.retain(|it| *it != called);
            }
            receiver.get().into_iter().for_each(|it| deliver(it, &sample));
        };
        let zenoh = &self.session.zenoh;
        let (down, up) = (format!("hsdk/down/{call}"), format!("hsdk/up/{publisher}/{call}"));
        let messages = zenoh.session.declare_subscriber(down).callback(receive).wait()?;
        let token = format!("hsdk/calls/{publisher}/{call}");
        let token = zenoh.session.liveliness().declare_token(token).wait()?;

        let sender = Sender::new(Arc::clone(zenoh), up)?;
        let opened = {
            let mut seen = self.seen.lock();
            if !seen.publishers.contains(&publisher) {
                return Ok(());
            }
            let opened = sender.open(end, |it| _ = inbound.set(Arc::clone(it)))?;
            seen.calls.retain(|it| it.1.strong_count() > 0);
            seen.calls.push((publisher, Arc::downgrade(&opened)));
            opened
        };
        let declared = (token, messages, Arc::clone(&self.watch));
        Ok(drop_after(&self.session, move || opened.await_over(), declared)?)
    }
}
