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

use crate::link::{End, Inbound, Transport};
use crate::network::Zenoh;
use crate::wire::{Header, Kind};

/// So many bytes fit in any socket's buffer. While no more are under way, Zenoh cannot block on a link that is cut.
const SURE_TO_FIT: usize = 8 << 10;

pub(super) struct Sender {
    zenoh: Arc<Zenoh>,
    route: Arc<Route>,
}

/// What a link can reach while its thread is in a `put`. Its samples count as under way until they are taken, or it is dropped.
pub(in crate::link) struct Route {
    zenoh: Weak<Zenoh>,
    key: KeyExpr<'static>,
    /// The number and the bytes of each.
    under_way: Mutex<VecDeque<(u64, usize)>>,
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

    fn count(&self, sample: &Header, bytes: usize) {
        self.zenoh.under_way.fetch_add(bytes, Relaxed);
        self.route.under_way.lock().push_back((sample.number, bytes));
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
        if header.kind() == Kind::Sample {
            let _turn = self.zenoh.turn.lock();
            self.count(header, Header::BYTES + body.len());
        }
        self.put(joined(header, body))
    }

    fn try_send(&mut self, header: &Header, body: &[u8], _: Option<BorrowedFd<'_>>) -> bool {
        if header.kind() != Kind::Sample {
            return false;
        }
        let (bytes, _turn) = (Header::BYTES + body.len(), self.zenoh.turn.lock());
        if self.zenoh.under_way.load(Relaxed) + bytes > SURE_TO_FIT {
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
    /// So many samples have arrived.
    pub(in crate::link) fn note_arrived(&self, samples: u64) {
        let Some(zenoh) = self.zenoh.upgrade() else { return };
        let mut under_way = self.under_way.lock();
        while let Some((_, bytes)) = under_way.pop_front_if(|it| it.0 < samples) {
            zenoh.under_way.fetch_sub(bytes, Relaxed);
        }
    }

    /// Sends a small message ahead of all that is not yet in the socket, even amid a frame. Rather than wait, Zenoh drops it.
    pub(in crate::link) fn overtake(&self, header: &Header, body: Bytes) {
        let Some(zenoh) = self.zenoh.upgrade() else { return };
        let _ = (zenoh.session.put(&self.key, joined(header, body)))
            .priority(Priority::InteractiveHigh)
            .congestion_control(CongestionControl::Drop)
            .wait();
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        self.note_arrived(u64::MAX);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Network;
    use crate::link::{Event, Link, Outgoing, Payload};
    use crate::wire::Expected;

    struct Opened(Mutex<Option<Link>>);

    impl End for Opened {
        fn expected(&self) -> Expected {
            Expected::None
        }

        fn handle(&self, _: u64, event: Event) {
            if let Event::Opened(link) = event {
                *self.0.lock() = Some(link);
            }
        }
    }

    /// They may still fill the socket of a frozen peer.
    #[test]
    fn the_samples_of_a_dropped_link_are_under_way_until_the_peer_closes_too() {
        let session = Network::new().trusted().listen("127.0.0.1:0").open(0).unwrap().unwrap();
        let sender = |key: &str| Sender::new(Arc::clone(&session.zenoh), key.into()).unwrap();
        let (large, mut small, end) = (sender("a"), sender("b"), Arc::new(Opened(None.into())));
        let (route, sample) = (Arc::downgrade(&large.route), Header::new(Kind::Sample, 0));
        let inbound = large.open(&(Arc::clone(&end) as _), |_| ()).unwrap();
        let payload = Payload::Bytes(vec![0; SURE_TO_FIT].into());
        end.0.lock().take().unwrap().send(Outgoing { payload, ..sample.into() });
        // Its thread has ended once it has let go of these.
        while Arc::strong_count(&inbound.shared) > 1 {
            std::thread::yield_now();
        }
        assert!(!small.try_send(&sample, &[], None));
        inbound.deliver(Event::Closed);
        assert!(route.upgrade().is_none() && small.try_send(&sample, &[], None));
    }
}
