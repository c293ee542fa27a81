//! Connections on one machine, by Unix sockets, which can also carry the descriptors of shared memory.
//!
//! Their names are abstract, so no file is left behind. Anyone could connect to one, so each side checks the other's user.

use std::io::{self, ErrorKind, IoSlice};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::BorrowedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

use bytes::Bytes;
use rustix::io::retry_on_intr;
use rustix::net::{
    self, AddressFamily, SendAncillaryBuffer, SendAncillaryMessage, SendFlags, SocketAddrUnix,
    SocketFlags, SocketType,
};
use rustix::process::geteuid;

use super::{End, Inbound, Reader, Transport, spawn};
use crate::wire::Header;

fn full_name(name: &str) -> String {
    format!("hsdk/{}/{name}", geteuid().as_raw())
}

fn is_own(stream: &UnixStream) -> bool {
    net::sockopt::socket_peercred(stream).is_ok_and(|it| it.uid == geteuid())
}

/// `None` if nobody listens there, or has time for it.
pub(crate) fn connect(name: &str) -> io::Result<Option<UnixStream>> {
    let socket = net::socket_with(
        AddressFamily::UNIX,
        SocketType::STREAM,
        SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
        None,
    )?;
    let connected =
        net::connect(&socket, &SocketAddrUnix::new_abstract_name(full_name(name).as_bytes())?);
    let stream = UnixStream::from(socket);
    match connected.map_err(io::Error::from) {
        Ok(()) if is_own(&stream) => stream.set_nonblocking(false).map(|()| Some(stream)),
        Ok(()) => Err(io::Error::other("a process of another user has taken its name")),
        Err(error)
            if matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::WouldBlock) =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// Takes this user's connections until it is dropped.
pub(crate) struct Listener {
    name: String,
    is_dropped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Listener {
    pub(crate) fn new(
        name: &str,
        mut accept: impl FnMut(UnixStream) + Send + 'static,
    ) -> io::Result<Self> {
        let socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name(full_name(name))?)?;
        let is_dropped = Arc::new(AtomicBool::new(false));
        let ends = Arc::clone(&is_dropped);
        let thread = spawn("accept", move || {
            for stream in socket.incoming().take_while(|_| !ends.load(SeqCst)) {
                match stream {
                    Ok(stream) if is_own(&stream) => accept(stream),
                    Ok(_) => {}
                    // The process has run out of descriptors.
                    Err(_) => std::thread::sleep(Duration::from_millis(50)),
                }
            }
        })?;
        Ok(Self { name: name.into(), is_dropped, thread: Some(thread) })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.is_dropped.store(true, SeqCst);
        // This wakes its thread, which frees the name.
        if connect(&self.name).is_ok() {
            self.thread.take().map(JoinHandle::join);
        }
    }
}

/// A thread of its own has the reader, until the connection is over.
pub(crate) fn open(stream: UnixStream, end: &Arc<dyn End>) -> io::Result<Weak<Reader>> {
    let stream = Arc::new(stream);
    let inbound = Inbound::open(Socket(Arc::clone(&stream)), None, end, |_| ())?;
    let reader = Arc::new(Reader::new(stream, inbound));
    let weak = Arc::downgrade(&reader);
    spawn("receive", move || reader.read_all()).map(|_| weak)
}

struct Socket(Arc<UnixStream>);

impl Socket {
    /// The flags are for its first byte.
    fn write(
        &self,
        header: &Header,
        body: &[u8],
        mut descriptor: Option<BorrowedFd<'_>>,
        mut flags: SendFlags,
    ) -> io::Result<()> {
        let mut slices = &mut [IoSlice::new(header.as_bytes()), IoSlice::new(body)][..];
        while !slices.is_empty() {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let (mut control, descriptor) =
                (SendAncillaryBuffer::new(&mut space), descriptor.take());
            if descriptor.is_some() {
                control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
            }
            let sent = retry_on_intr(|| {
                net::sendmsg(&*self.0, slices, &mut control, flags | SendFlags::NOSIGNAL)
            })?;
            IoSlice::advance_slices(&mut slices, sent);
            flags = SendFlags::empty();
        }
        Ok(())
    }
}

impl Transport for Socket {
    fn send(
        &mut self,
        header: &Header,
        body: Bytes,
        descriptor: Option<BorrowedFd<'_>>,
    ) -> io::Result<()> {
        self.write(header, &body, descriptor, SendFlags::empty())
    }

    /// Linux takes so few bytes whole, or not at all.
    fn try_send(
        &mut self,
        header: &Header,
        body: &[u8],
        descriptor: Option<BorrowedFd<'_>>,
    ) -> bool {
        self.write(header, body, descriptor, SendFlags::DONTWAIT).is_ok()
    }
}

/// The peer reads to the end, and then closes its own side.
impl Drop for Socket {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }
}
