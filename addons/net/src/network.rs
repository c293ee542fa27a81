//! The way to other hosts, and the Zenoh session that it opens.

use std::fmt;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use hsdk_core::{Code, Error};
use parking_lot::Mutex;
use serde_json::json;
use zenoh::Wait;

use crate::link::spawn;
use crate::wire::{Header, MAX_VALUE};

/// Where a process's topics can be reached. By default that is only on this machine, and only by this user.
///
/// Its clones share one Zenoh session, which opens with the first operator that needs it.
#[derive(Clone)]
#[must_use]
pub struct Network {
    listen: Vec<String>,
    connect: Vec<String>,
    security: Option<Security>,
    pub(crate) is_local: bool,
    peer_timeout: Duration,
    max_tensor: usize,
    session: Arc<Mutex<Weak<Session>>>,
}

#[derive(Clone, Debug)]
enum Security {
    Tls(Tls),
    Trusted,
}

/// PEM files for mutual TLS.
#[derive(Clone, Debug)]
pub struct Tls {
    /// The certificate that each peer's must be signed with.
    pub authority: PathBuf,
    /// This host's. For a listener it must have the name or the address by which others connect to it.
    pub certificate: PathBuf,
    /// The private key of that.
    pub key: PathBuf,
}

impl Network {
    /// Only this machine.
    pub fn new() -> Self {
        let (listen, connect, security, session) = Default::default();
        Self {
            listen,
            connect,
            security,
            session,
            is_local: true,
            peer_timeout: Duration::from_secs(90),
            max_tensor: 64 << 20,
        }
    }

    /// One that differs has a session of its own.
    fn changed(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        Self { session: Arc::default(), ..self }
    }

    /// Takes connections from other hosts at `ADDRESS:PORT`.
    pub fn listen(self, address: impl Into<String>) -> Self {
        self.changed(|it| it.listen.push(address.into()))
    }

    /// Connects to a process that listens at `HOST:PORT`, as soon as that is there, and again whenever it returns. Topics go both
    /// ways on a connection.
    pub fn connect(self, address: impl Into<String>) -> Self {
        self.changed(|it| it.connect.push(address.into()))
    }

    /// Encrypts the connections, and has each side check the other's certificate.
    pub fn tls(self, tls: Tls) -> Self {
        self.changed(|it| it.security = Some(Security::Tls(tls)))
    }

    /// Says that whoever can reach the addresses may read and write every topic, so that they need no TLS.
    pub fn trusted(self) -> Self {
        self.changed(|it| it.security = Some(Security::Trusted))
    }

    /// Leaves out the processes of this machine, unless they come by one of the addresses.
    pub fn remote_only(self) -> Self {
        self.changed(|it| it.is_local = false)
    }

    /// How long another host may be silent before it counts as gone. The default is 90 seconds. Give both sides the same.
    pub fn peer_timeout(self, timeout: Duration) -> Self {
        self.changed(|it| it.peer_timeout = timeout)
    }

    /// The most bytes of a tensor between hosts, and so the most that one message can make this process allocate. The default is 64 MiB.
    pub fn max_tensor_bytes(self, bytes: usize) -> Self {
        self.changed(|it| it.max_tensor = bytes)
    }

    /// `None` if it has no addresses.
    pub(crate) fn open(&self, tensor_bytes: usize) -> Result<Option<Arc<Session>>, Error> {
        if self.listen.is_empty() && self.connect.is_empty() {
            return if self.is_local {
                Ok(None)
            } else {
                Err(refuse("a network that is `remote_only` needs an address"))
            };
        }
        if tensor_bytes > self.max_tensor {
            let most = self.max_tensor;
            return Err(refuse(format_args!(
                "its tensors have {tensor_bytes} bytes, but the network's `max_tensor_bytes` is {most}"
            )));
        }
        let mut shared = self.session.lock();
        if let Some(session) = shared.upgrade() {
            return Ok(Some(session));
        }
        let opened = zenoh::Config::from_json5(&self.config()?.to_string())
            .and_then(|it| zenoh::open(it).wait());
        let zenoh =
            opened.map_err(|it| refuse(format_args!("the network cannot be opened: {it}")))?;
        let session = Arc::new(Session { zenoh, under_way: 0.into() });
        *shared = Arc::downgrade(&session);
        Ok(Some(session))
    }

    fn config(&self) -> Result<serde_json::Value, Error> {
        let (protocol, tls) = match &self.security {
            Some(Security::Tls(tls)) => ("tls", tls.config()?),
            Some(Security::Trusted) => ("tcp", json!({})),
            None => {
                return Err(refuse(
                    "a network with addresses needs `tls`, or `trusted` if anyone who can reach them may",
                ));
            }
        };
        let endpoints = |addresses: &[String]| {
            let endpoint = |it: &String| {
                // Zenoh would take these for settings of its own.
                let has_port = it
                    .rsplit_once(':')
                    .is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok());
                let endpoint = (has_port && !it.contains(['/', '?', '#', ' ']))
                    .then(|| format!("{protocol}/{it}"));
                endpoint.ok_or_else(|| {
                    refuse(format_args!("{it:?} is no address of the form `HOST:PORT`"))
                })
            };
            addresses.iter().map(endpoint).collect::<Result<Vec<_>, _>>()
        };
        let lease =
            self.peer_timeout.clamp(Duration::from_millis(100), Duration::from_hours(24 * 365));
        Ok(json!({
            "mode": "peer",
            "listen": { "endpoints": endpoints(&self.listen)? },
            "connect": { "endpoints": endpoints(&self.connect)?, "retry": { "period_init_ms": 50, "period_max_ms": 1000, "period_increase_factor": 2 } },
            "scouting": { "multicast": { "enabled": false }, "gossip": { "enabled": false } },
            "open": { "return_conditions": { "connect_scouted": false, "declares": false } },
            "transport": {
                // With priorities, the end of a token could overtake its last messages.
                "unicast": { "qos": { "enabled": false } },
                "link": {
                    "tx": {
                        "lease": lease.as_millis(),
                        // Zenoh does not flush TLS, so the end of a message may wait for the next, which comes at least five times a second.
                        "keep_alive": (lease.as_millis() / 200).max(4),
                        "queue": { "congestion_control": { "block": { "wait_before_close": lease.as_micros() } } },
                    },
                    "rx": { "max_message_size": self.max_tensor.max(MAX_VALUE).saturating_add(Header::BYTES + 1024) },
                    "tls": tls,
                },
            },
        }))
    }

    /// What may help one who waits for a first connection.
    pub(crate) fn hint(&self) -> String {
        let addresses = [&self.listen[..], &self.connect].concat().join(", ");
        match self.security {
            _ if addresses.is_empty() => String::new(),
            Some(Security::Tls(_)) => format!(
                " (if it runs, check the addresses, {addresses}, and both sides' certificates)"
            ),
            _ => format!(" (if it runs, check the addresses, {addresses})"),
        }
    }
}

impl Tls {
    fn config(&self) -> Result<serde_json::Value, Error> {
        // Zenoh would only keep trying to connect.
        let check =
            |path: &PathBuf, label: &str| match (std::fs::read_to_string(path), path.to_str()) {
                (Ok(text), Some(name)) if text.contains(&format!("{label}-----")) => {
                    Ok(name.to_owned())
                }
                (Ok(_), _) => Err(refuse(format_args!(
                    "`{}` is no PEM file of a {}",
                    path.display(),
                    label.to_lowercase()
                ))),
                (Err(error), _) => {
                    Err(refuse(format_args!("cannot read `{}`: {error}", path.display())))
                }
            };
        let (certificate, key) =
            (check(&self.certificate, "CERTIFICATE")?, check(&self.key, "PRIVATE KEY")?);
        Ok(json!({
            "enable_mtls": true,
            "root_ca_certificate": check(&self.authority, "CERTIFICATE")?,
            "listen_certificate": certificate,
            "listen_private_key": key,
            "connect_certificate": certificate,
            "connect_private_key": key,
        }))
    }
}

pub(crate) fn refuse(fault: impl fmt::Display) -> Error {
    Error::new(Code::BadConnection, fault.to_string())
}

impl Default for Network {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { listen, connect, security, .. } = self;
        f.debug_struct("Network")
            .field("listen", listen)
            .field("connect", connect)
            .field("security", security)
            .finish_non_exhaustive()
    }
}

pub(crate) struct Session {
    zenoh: zenoh::Session,
    /// The bytes of all samples that it has sent, and that are not known to have arrived.
    pub(crate) under_way: AtomicUsize,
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
        let (session, (done, is_done)) = (self.zenoh.clone(), mpsc::channel());
        let _ = spawn("close", move || _ = done.send(session.close().wait()));
        let _ = is_done.recv_timeout(Duration::from_secs(1));
    }
}
