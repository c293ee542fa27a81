//! The way to other hosts.

mod puts;
mod session;
mod sockets;
mod tls;
mod tunnel;

use std::fmt;
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

use hsdk_core::{Code, Error};
use parking_lot::Mutex;
pub(crate) use session::{Session, Zenoh};
use tls::Handshake;
pub use tls::Tls;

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
    session: Arc<Mutex<Option<Opened>>>,
}

/// A network's latest session.
struct Opened {
    session: Weak<Session>,
    /// It is disconnected once that has been closed.
    closed: mpsc::Receiver<()>,
}

#[derive(Clone, Debug)]
enum Security {
    Tls(Tls),
    Trusted,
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

    /// How long this process or the link to it may be out. TCP takes as long again to notice its return, so its peers give it up after
    /// a little more than twice that. The default is 90 seconds. Each side is judged by its own, so give both the same.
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
        if let Some(Opened { session, closed }) = &*shared {
            if let Some(session) = session.upgrade() {
                return Ok(Some(session));
            }
            // It has the addresses until then, which is six seconds at most.
            let _ = closed.recv();
        }
        self.listen.iter().chain(&self.connect).try_for_each(|it| check_address(it))?;
        let (is_open, closed) = mpsc::channel();
        let opened = match &self.security {
            Some(Security::Tls(tls)) => Session::encrypted(self, Handshake::new(tls)?, is_open),
            Some(Security::Trusted) => Session::trusted(self, is_open),
            None => {
                return Err(refuse(
                    "a network with addresses needs `tls`, or `trusted` if anyone who can reach them may",
                ));
            }
        };
        let session = Arc::new(
            opened.map_err(|it| refuse(format_args!("the network cannot be opened: {it}")))?,
        );
        *shared = Some(Opened { session: Arc::downgrade(&session), closed });
        Ok(Some(session))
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

fn check_address(address: &str) -> Result<(), Error> {
    let has_port = address
        .rsplit_once(':')
        .is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok());
    // Zenoh would take these for settings of its own.
    if has_port && !address.contains(['/', '?', '#', ' ']) {
        return Ok(());
    }
    Err(refuse(format_args!("{address:?} is no address of the form `HOST:PORT`")))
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
