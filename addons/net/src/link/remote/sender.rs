//! Puts a connection's messages. Zenoh blocks a `put` while the socket is full, so a partition may put only what is sure to fit.

use std::collections::VecDeque;
use std::io;
use std::os::fd::BorrowedFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;
use zenoh::Wait;
use zenoh::bytes::ZBytes;
use zenoh::key_expr::KeyExpr;
use zenoh::qos::{CongestionControl, Priority};

use crate::link::{End, Inbound, Outgoing, Payload, Transport};
use crate::network::Zenoh;
use crate::wire::{Header, Kind};

/// So many bytes fit in a socket's buffer, unless the system's `tcp_wmem` has been lowered. While no more are under way, Zenoh cannot block on a link that is cut.
const SURE_TO_FIT: usize = 8 << 10;

pub(super) struct Sender {
    zenoh: Arc<Zenoh>,
    route: Arc<Route>,
}

/// What a link can reach while its thread is in a `put`. What it has counted is under way until that has arrived, or it is dropped.
pub(in crate::link) struct Route {
    zenoh: Weak<Zenoh>,
    key: KeyExpr<'static>,
    /// The number and the bytes of each.
    under_way: Mutex<VecDeque<(u64, usize)>>,
    /// The messages about the connection and the run, in their order. To get one twice does no harm.
    notices: Mutex<Vec<ZBytes>>,
}

/// A connection has only a few other messages. One side sends samples, and the other says how many it has taken.
fn is_counted(header: &Header) -> bool {
    matches!(header.kind(), Kind::Sample | Kind::Taken)
}

fn joined(header: &Header, body: Bytes) -> ZBytes {
    let mut bytes = ZBytes::writer();
    bytes.append(header.as_bytes().into());
    bytes.append(body.into());
    bytes.finish()
}

impl Sender {
    pub(super) fn new(zenoh: Arc<Zenoh>, key: String) -> zenoh::Result<Self> {
        let route = Route {
            zenoh: Arc::downgrade(&zenoh),
            key: key.try_into()?,
            under_way: Mutex::default(),
            notices: Mutex::default(),
        };
        Ok(Self { zenoh, route: route.into() })
    }

    /// See [`Inbound::open`].
    pub(super) fn open(
        self,
        end: &Arc<dyn End>,
        prepare: impl FnOnce(&Arc<Inbound>),
    ) -> io::Result<Arc<Inbound>> {
        let route = Arc::clone(&self.route);
        Inbound::open(self, Some(route), end, prepare)
    }

    fn count(&self, header: &Header, bytes: usize) {
        self.zenoh.under_way.fetch_add(bytes, Relaxed);
        self.route.under_way.lock().push_back((header.number, bytes));
    }

    fn put(&self, bytes: ZBytes) -> io::Result<()> {
        let put = (self.zenoh.session.put(&self.route.key, bytes))
            .congestion_control(CongestionControl::Block)
            .express(true);
        self.zenoh.puts.during(|| put.wait()).map_err(io::Error::other)
    }
}

impl Transport for Sender {
    fn send(&mut self, header: &Header, body: Bytes, _: Option<BorrowedFd<'_>>) -> io::Result<()> {
        if is_counted(header) {
            let _turn = self.zenoh.turn.lock();
            self.count(header, Header::BYTES + body.len());
        }
        self.put(joined(header, body))
    }

    fn try_send(&mut self, header: &Header, body: &[u8], _: Option<BorrowedFd<'_>>) -> bool {
        if !is_counted(header) {
            return false;
        }
        let (bytes, turn) = (Header::BYTES + body.len(), self.zenoh.turn.try_lock());
        if turn.is_none() || self.zenoh.under_way.load(Relaxed) + bytes > SURE_TO_FIT {
            return false;
        }
        self.count(header, bytes);
        self.put(joined(header, Bytes::copy_from_slice(body))).is_ok()
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        let _ = self.put(ZBytes::new());
    }
}

impl Route {
    pub(in crate::link) fn note_arrived(&self, below: u64) {
        let Some(zenoh) = self.zenoh.upgrade() else { return };
        let mut under_way = self.under_way.lock();
        while let Some((_, bytes)) = under_way.pop_front_if(|it| it.0 < below) {
            zenoh.under_way.fetch_sub(bytes, Relaxed);
        }
    }

    pub(in crate::link) fn keep_if_notice(&self, message: &Outgoing) {
        use Kind::{Complete, Failed, Hello, Leave, Stop};
        if let (Hello | Leave | Complete | Stop | Failed, Payload::Bytes(body)) =
            (message.header.kind(), &message.payload)
        {
            self.notices.lock().push(joined(&message.header(body), body.clone()));
        }
    }

    /// Sends them all ahead of what is not yet in the socket, even amid a frame. Rather than wait, Zenoh drops them.
    pub(in crate::link) fn repeat_notices(&self) {
        let Some(zenoh) = self.zenoh.upgrade() else { return };
        let notices = std::mem::take(&mut *self.notices.lock());
        for notice in notices {
            let _ = (zenoh.session.put(&self.key, notice))
                .priority(Priority::InteractiveHigh)
                .congestion_control(CongestionControl::Drop)
                .wait();
        }
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        self.note_arrived(u64::MAX);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use hsdk_core::prelude::{Backend, Inlet, Options, Outlet, graph};

    use super::*;
    use crate::link::Event;
    use crate::link::remote::Listener;
    use crate::wire::Expected;
    use crate::{Network, PublishValues, SubscribeValues, Topic};

    impl End for mpsc::Sender<Event> {
        fn expected(&self) -> Expected {
            Expected::None
        }

        fn handle(&self, _: u64, event: Event) {
            let _ = self.send(event);
        }
    }

    /// Although both sides have closed, they may still fill the socket of a link that is then cut.
    #[test]
    fn samples_are_under_way_until_their_call_has_ended() {
        const CALL: &str = "0123456789abcdef";
        let session = Network::new().trusted().listen("127.0.0.1:0").open(0).unwrap().unwrap();
        let (zenoh, (end, events)) = (&session.zenoh.session, mpsc::channel());
        let topics = zenoh.liveliness().declare_subscriber("hsdk/topics/**").wait().unwrap();
        let _listener = Listener::new(Arc::clone(&session), "large", Arc::new(end)).unwrap();
        let publisher = topics.recv().unwrap().key_expr().replace("hsdk/topics/large/", "");
        let call =
            zenoh.liveliness().declare_token(format!("hsdk/calls/{publisher}/{CALL}")).wait();
        let Ok(Event::Opened(link)) = events.recv() else { panic!("it has not opened") };
        let (shared, sample) = (Arc::downgrade(&link.shared), Header::new(Kind::Sample, 0));
        link.send(Outgoing {
            payload: Payload::Bytes(vec![0; SURE_TO_FIT].into()),
            ..sample.into()
        });
        drop(link);
        zenoh.put(format!("hsdk/up/{publisher}/{CALL}"), ZBytes::new()).wait().unwrap();
        assert!(matches!(events.recv(), Ok(Event::Closed)));
        // Until its thread has ended.
        while shared.strong_count() > 1 {
            std::thread::yield_now();
        }

        let mut small = Sender::new(Arc::clone(&session.zenoh), "small".into()).unwrap();
        assert!(!small.try_send(&sample, &[], None));
        drop(call);
        assert!(small.try_send(&sample, &[], None));
    }

    /// Otherwise each message would soon have to wake its link's thread.
    #[test]
    fn what_has_arrived_is_not_under_way() {
        let network = Network::new().trusted().remote_only().listen("127.0.0.1:0");
        let ((inlet, values), (outlet, received)) = (Inlet::<u32>::new(1), Outlet::new());
        let graph = graph! {
            let source = inlet;
            let publish = PublishValues::new(Topic::new("values").on(&network));
            let subscribe = SubscribeValues::<u32>::new(Topic::new("values").on(&network));
            let sink = outlet;
            source -> publish;
            subscribe -> sink;
        };
        let _run = graph.compile(Options::new().backend(Backend::Host)).unwrap().start().unwrap();
        let (session, mut least) = (network.open(0).unwrap().unwrap(), usize::MAX);
        for value in 0..3000 {
            values.send(value).unwrap();
            assert_eq!(*received.receive().unwrap(), value);
            if value > 2000 {
                least = least.min(session.zenoh.under_way.load(Relaxed));
            }
        }
        assert!(least < SURE_TO_FIT / 2, "{least}");
    }
}
