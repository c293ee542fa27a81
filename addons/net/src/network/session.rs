//! The Zenoh session of a network.

use std::sync::atomic::AtomicUsize;
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use zenoh::Wait;
use zenoh::sample::SampleKind;

use super::puts::Puts;
use super::tls::Handshake;
use super::tunnel::Tunnel;
use super::{Network, sockets};
use crate::link::spawn;
use crate::wire::{Header, MAX_VALUE};

/// For last words that are behind what the socket of a slow link holds.
const PATIENCE: Duration = Duration::from_secs(5);

const LONGEST_OUTAGE: Duration = Duration::from_hours(24 * 365);

/// Operators hold it, and it is closed with the last of them.
pub(crate) struct Session {
    /// It is dropped first.
    pub(crate) zenoh: Arc<Zenoh>,
    _closer: Closer,
    _is_open: mpsc::Sender<()>,
}

/// For the threads of its connections. A frozen peer can block them, so they do not keep the session open.
pub(crate) struct Zenoh {
    pub(crate) session: zenoh::Session,
    /// The bytes of all samples and `Taken`s that it has sent, and that are not known to have arrived.
    pub(crate) under_way: AtomicUsize,
    /// Held to add to those, and through a `put` that must not block, so that no large sample gets ahead of it. Such a `put` delivers
    /// to this session's own ends at once, with its own end locked, and so no two may be under way.
    pub(crate) turn: Mutex<()>,
    pub(crate) puts: Arc<Puts>,
    _is_in_use: mpsc::Sender<()>,
}

impl Session {
    fn new(
        session: zenoh::Session,
        tunnel: Option<Tunnel>,
        is_open: mpsc::Sender<()>,
    ) -> zenoh::Result<Self> {
        let ((is_in_use, unused), puts) = (mpsc::channel(), Arc::<Puts>::default());
        let closer = Closer(Some(Open { session: session.clone(), tunnel, unused }).into());
        let zenoh = Zenoh {
            session,
            under_way: 0.into(),
            turn: ().into(),
            puts: puts.clone(),
            _is_in_use: is_in_use,
        };
        let this = Self { zenoh: Arc::new(zenoh), _closer: closer, _is_open: is_open };
        (this.zenoh.session.info().link_events_listener())
            .callback(move |event| {
                if event.kind() == SampleKind::Delete {
                    sockets::shut_down(event.link());
                    puts.await_earlier();
                }
            })
            .background()
            .wait()?;
        Ok(this)
    }

    pub(super) fn trusted(network: &Network, is_open: mpsc::Sender<()>) -> zenoh::Result<Self> {
        Self::new(open(network, "tcp", &network.listen, &network.connect)?, None, is_open)
    }

    pub(super) fn encrypted(
        network: &Network,
        handshake: Handshake,
        is_open: mpsc::Sender<()>,
    ) -> zenoh::Result<Self> {
        let mut tunnel = Tunnel::new(handshake, lease(network))?;
        let listen: Vec<_> =
            network.listen.iter().map(|_| tunnel.new_path()).collect::<Result<_, _>>()?;
        let connect: Vec<_> =
            network.connect.iter().map(|it| tunnel.connect(it)).collect::<Result<_, _>>()?;
        let zenoh = open(network, "unixsock-stream", &listen, &connect)?;
        let listening = (network.listen.iter().zip(&listen))
            .try_for_each(|(address, path)| tunnel.listen(address, path))
            .and_then(|()| tunnel.remove_folder());
        let session = Self::new(zenoh, Some(tunnel), is_open)?;
        Ok(listening.map(|()| session)?)
    }
}

/// Its peers give this process up once it has been silent for so long.
fn lease(network: &Network) -> Duration {
    let outage = network.peer_timeout.clamp(Duration::from_millis(100), LONGEST_OUTAGE);
    // TCP doubles its pauses, up to two minutes. So it may try again only as long after a cut as that has lasted.
    outage + (outage * 5 / 4).min(Duration::from_secs(125))
}

fn open(
    network: &Network,
    protocol: &str,
    listen: &[String],
    connect: &[String],
) -> zenoh::Result<zenoh::Session> {
    let [listen, connect] = [listen, connect]
        .map(|it| it.iter().map(|it| format!("{protocol}/{it}")).collect::<Vec<_>>());
    let lease = lease(network);
    let config = json!({
        "mode": "peer",
        "listen": { "endpoints": listen },
        "connect": { "endpoints": connect, "retry": { "period_init_ms": 50, "period_max_ms": 1000, "period_increase_factor": 2 } },
        "scouting": { "multicast": { "enabled": false }, "gossip": { "enabled": false } },
        "open": { "return_conditions": { "connect_scouted": false, "declares": false } },
        "transport": {
            // A declaration that waited behind a blocked `put` would hold Zenoh's routing tables. This gives them a queue of their own.
            "unicast": { "qos": { "enabled": true } },
            "link": {
                "tx": {
                    "lease": lease.as_millis(),
                    // Silence counts from the last message, so one comes at least each second.
                    "keep_alive": (lease.as_millis() / 1000).max(4),
                    "queue": {
                        // With the usual two batches of 64 KiB, the threads that fill and write them would mostly wait for each other.
                        "size": { "control": 16, "data": 16 },
                        // The peer's lease must end first, since Zenoh gives no notice of a link that it closes for this.
                        "congestion_control": { "block": { "wait_before_close": 2 * LONGEST_OUTAGE.as_micros() } },
                    },
                },
                "rx": {
                    // A frame stays in the buffers in which it has come. Those beyond this many bytes are allocated and zeroed each time.
                    "buffer_size": 16 << 20,
                    "max_message_size": network.max_tensor.max(MAX_VALUE).saturating_add(Header::BYTES + 1024),
                },
            },
        },
    });
    zenoh::open(zenoh::Config::from_json5(&config.to_string())?).wait()
}

struct Open {
    session: zenoh::Session,
    tunnel: Option<Tunnel>,
    /// It is disconnected once all connections are closed.
    unused: mpsc::Receiver<()>,
}

struct Closer(Mutex<Option<Open>>);

impl Drop for Closer {
    fn drop(&mut self) {
        let Some(Open { session, tunnel, unused }) = self.0.get_mut().take() else { return };
        tunnel.iter().for_each(Tunnel::stop_listening);
        if unused.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            session.info().links().wait().for_each(|it| sockets::shut_down(&it));
            tunnel.iter().for_each(Tunnel::shut_down);
        }
        // Closing may still wait for a frozen peer, so it has a thread of its own, and a second.
        let (done, is_done) = mpsc::channel();
        let _ = spawn("close", move || {
            let _ = unused.recv_timeout(PATIENCE);
            let _ = session.close().wait();
            drop((session, tunnel));
            let _ = done.send(());
        });
        let _ = is_done.recv_timeout(Duration::from_secs(1));
    }
}
