//! The Zenoh session of a network.

use std::ops::Deref;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use serde_json::json;
use zenoh::Wait;
use zenoh::sample::SampleKind;

use super::Network;
use super::puts::Puts;
use super::tls::Handshake;
use super::tunnel::Tunnel;
use crate::link::spawn;
use crate::wire::{Header, MAX_VALUE};

pub(crate) struct Session {
    zenoh: zenoh::Session,
    tunnel: Option<Tunnel>,
    /// The bytes of all samples that it has sent, and that are not known to have arrived.
    pub(crate) under_way: AtomicUsize,
    pub(crate) puts: Arc<Puts>,
}

impl Session {
    fn new(zenoh: zenoh::Session, tunnel: Option<Tunnel>) -> zenoh::Result<Self> {
        let this = Self { zenoh, tunnel, under_way: 0.into(), puts: Arc::default() };
        let puts = Arc::clone(&this.puts);
        this.info()
            .link_events_listener()
            .callback(move |event| {
                if event.kind() == SampleKind::Delete {
                    puts.await_earlier();
                }
            })
            .background()
            .wait()?;
        Ok(this)
    }

    pub(super) fn trusted(network: &Network) -> zenoh::Result<Self> {
        Self::new(open(network, "tcp", &network.listen, &network.connect)?, None)
    }

    pub(super) fn encrypted(network: &Network, handshake: Handshake) -> zenoh::Result<Self> {
        let mut tunnel = Tunnel::new(handshake)?;
        let listen: Vec<_> =
            network.listen.iter().map(|_| tunnel.new_path()).collect::<Result<_, _>>()?;
        let connect: Vec<_> =
            network.connect.iter().map(|it| tunnel.connect(it)).collect::<Result<_, _>>()?;
        let zenoh = open(network, "unixsock-stream", &listen, &connect)?;
        let listening = (network.listen.iter().zip(&listen))
            .try_for_each(|(address, path)| tunnel.listen(address, path))
            .and_then(|()| tunnel.remove_folder());
        let session = Self::new(zenoh, Some(tunnel))?;
        Ok(listening.map(|()| session)?)
    }
}

fn open(
    network: &Network,
    protocol: &str,
    listen: &[String],
    connect: &[String],
) -> zenoh::Result<zenoh::Session> {
    let [listen, connect] = [listen, connect]
        .map(|it| it.iter().map(|it| format!("{protocol}/{it}")).collect::<Vec<_>>());
    let outage =
        network.peer_timeout.clamp(Duration::from_millis(100), Duration::from_hours(24 * 365));
    // TCP doubles its pauses, up to two minutes. So it may try again only as long after a cut as that has lasted.
    let lease = outage + (outage * 5 / 4).min(Duration::from_secs(125));
    let config = json!({
        "mode": "peer",
        "listen": { "endpoints": listen },
        "connect": { "endpoints": connect, "retry": { "period_init_ms": 50, "period_max_ms": 1000, "period_increase_factor": 2 } },
        "scouting": { "multicast": { "enabled": false }, "gossip": { "enabled": false } },
        "open": { "return_conditions": { "connect_scouted": false, "declares": false } },
        "transport": {
            // With priorities, the end of a token could overtake its last messages.
            "unicast": { "qos": { "enabled": false } },
            "link": {
                "tx": {
                    "lease": lease.as_millis(),
                    // Silence counts from the last message, so one comes at least each second.
                    "keep_alive": (lease.as_millis() / 1000).max(4),
                    "queue": { "congestion_control": { "block": { "wait_before_close": lease.as_micros() } } },
                },
                "rx": { "max_message_size": network.max_tensor.max(MAX_VALUE).saturating_add(Header::BYTES + 1024) },
            },
        },
    });
    zenoh::open(zenoh::Config::from_json5(&config.to_string())?).wait()
}

impl Deref for Session {
    type Target = zenoh::Session;

    fn deref(&self) -> &zenoh::Session {
        &self.zenoh
    }
}

/// Closing waits for a link that is blocked, so it has a thread of its own, and a second.
impl Drop for Session {
    fn drop(&mut self) {
        let (zenoh, tunnel) = (self.zenoh.clone(), self.tunnel.take());
        tunnel.iter().for_each(Tunnel::stop_listening);
        let (done, is_done) = mpsc::channel();
        let _ = spawn("close", move || {
            let _ = zenoh.close().wait();
            drop((zenoh, tunnel));
            let _ = done.send(());
        });
        let _ = is_done.recv_timeout(Duration::from_secs(1));
    }
}
