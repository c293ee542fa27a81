//! Reads a Unix socket's messages without waiting, so that whichever thread sees them first can deliver them.

use std::io::IoSliceMut;
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};

use super::{Event, Inbound, Message};
use crate::wire::{Expected, Header};

pub(crate) struct Reader {
    stream: Arc<UnixStream>,
    inbound: Arc<Inbound>,
    expected: Expected,
    /// `None` once nothing more is read.
    next: Mutex<Option<Partial>>,
}

/// As much of a message as has come.
struct Partial {
    head: [u8; Header::BYTES],
    /// Once the head is whole.
    body: Option<(Header, Vec<u8>)>,
    /// Of the head, and then of the body.
    filled: usize,
    descriptor: Option<OwnedFd>,
}

impl Partial {
    const EMPTY: Self = Self { head: [0; Header::BYTES], body: None, filled: 0, descriptor: None };

    /// `None` if the rest has yet to come.
    fn complete(&mut self, stream: &UnixStream, expected: Expected) -> Option<Event> {
        loop {
            let rest =
                &mut self.body.as_mut().map_or(&mut self.head[..], |it| &mut it.1)[self.filled..];
            if rest.is_empty() {
                self.filled = 0;
                if let Some((header, body)) = self.body.take() {
                    let descriptor = self.descriptor.take();
                    return Some(Event::Message(Message {
                        header,
                        bytes: (body.into(), 0),
                        descriptor,
                    }));
                }
                match Header::parse(&self.head, expected) {
                    Ok((header, length)) => self.body = Some((header, vec![0; length])),
                    Err(fault) => return Some(Event::Refused(fault)),
                }
                continue;
            }
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let (mut control, flags) = (
                RecvAncillaryBuffer::new(&mut space),
                RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT,
            );
            match retry_on_intr(|| {
                recvmsg(stream, &mut [IoSliceMut::new(rest)], &mut control, flags)
            }) {
                Ok(received) if received.bytes > 0 => self.filled += received.bytes,
                Err(Errno::AGAIN) => return None,
                _ => return Some(Event::Closed),
            }
            if let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = control.drain().next() {
                self.descriptor = descriptors.next();
            }
        }
    }
}

impl Reader {
    pub(super) fn new(stream: Arc<UnixStream>, inbound: Arc<Inbound>) -> Self {
        Self {
            stream,
            expected: inbound.end.expected(),
            inbound,
            next: Some(Partial::EMPTY).into(),
        }
    }

    /// Delivers each message as it comes, up to the end.
    pub(super) fn read_all(&self) {
        while self.next.lock().is_some() {
            // A failure shows when it is read.
            let _ = poll(&mut [PollFd::new(&self.stream, PollFlags::IN)], None);
            while self.try_read() {}
        }
    }

    /// Delivers a message if one has come. It waits only for another thread that is doing so.
    pub(crate) fn try_read(&self) -> bool {
        let mut next = self.next.lock();
        let Some(event) = next.as_mut().and_then(|it| it.complete(&self.stream, self.expected))
        else {
            return false;
        };
        if next.take_if(|_| !matches!(event, Event::Message(_))).is_some() {
            // This wakes `read_all`.
            let _ = self.stream.shutdown(Shutdown::Read);
        }
        self.inbound.deliver(event);
        true
    }
}

impl AsFd for Reader {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}
