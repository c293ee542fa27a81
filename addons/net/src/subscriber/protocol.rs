//! What a subscriber makes of its publisher's messages, and what it answers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hsdk_core::endpoint::{Waker, warn};
use parking_lot::Mutex;

use super::{Arrived, Lease, Slot, State, Subscriber};
use crate::link::{End, Event, Link, Message};
use crate::requests::gone;
use crate::topic::transport;
use crate::wire::{Expected, Header, Hello, Kind, Policy};

/// No publisher has more memory to share.
const MAX_SLOTS: usize = 1 << 16;

pub(super) struct Connection {
    pub(super) id: u64,
    pub(super) link: Arc<Link>,
    pub(super) is_greeted: bool,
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

impl End for Subscriber {
    fn expected(&self) -> Expected {
        self.state.lock().expected.unwrap_or(Expected::None)
    }

    fn handle(&self, id: u64, event: Event) {
        let state = &mut *self.state.lock();
        let is_greeted = state.connection.as_ref().filter(|it| it.id == id).map(|it| it.is_greeted);
        let fault = match (event, is_greeted) {
            (Event::Opened(link), _) => {
                let Some(hello) = &state.terms else { return };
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

impl Subscriber {
    /// Gives what it has sent, if that is against the rules.
    fn hear(&self, state: &mut State, mut message: Message) -> Result<(), String> {
        let (Some(connection), Some(own)) = (&mut state.connection, &state.terms) else {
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
            // `Link::flush` repeats it.
            Kind::Hello => {}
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
                if kind == Kind::Sample {
                    connection.link.note_arrived(header.slot.saturating_add(1));
                }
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
    pub(super) fn make_room(&mut self, terms: &Hello) {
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
