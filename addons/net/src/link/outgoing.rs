//! A message on its way out, whose tensor the GPU may still be writing.

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use bytes::Bytes;
use hsdk_core::dynamic::DynTensor;
use hsdk_core::endpoint::{HostCopy, SharedMemory};
use hsdk_core::{Result, Sample};

use super::Transport;
use crate::wire::{Header, Kind};

/// A sample that stays in its slot.
pub(crate) struct Kept {
    pub(crate) sample: Sample<DynTensor>,
    /// Counts those of one publisher.
    pub(crate) _count: Arc<()>,
}

#[derive(Clone)]
pub(crate) enum Payload {
    Bytes(Bytes),
    /// Its bytes are sent once they are written.
    Kept(Arc<Kept>),
    /// Likewise, of a device sample.
    Copy(Arc<HostCopy>),
    /// The sample's own slot, or memory that it has been copied to.
    Shared(Arc<SharedMemory>, Option<Arc<Kept>>),
}

pub(crate) struct Outgoing {
    pub(crate) header: Header,
    pub(crate) payload: Payload,
    /// Whether the peer has yet to be given the shared memory.
    pub(crate) has_descriptor: bool,
}

impl From<Header> for Outgoing {
    fn from(header: Header) -> Self {
        Self { header, payload: Payload::Bytes(Bytes::new()), has_descriptor: false }
    }
}

impl From<(Kind, Vec<u8>)> for Outgoing {
    fn from((kind, body): (Kind, Vec<u8>)) -> Self {
        Self { payload: Payload::Bytes(body.into()), ..Header::new(kind, 0).into() }
    }
}

/// A sample that is written, in memory that the host can reach.
struct InPlace(Arc<Kept>);

impl AsRef<[u8]> for InPlace {
    fn as_ref(&self) -> &[u8] {
        self.0.sample.bytes().ok().flatten().unwrap_or_default()
    }
}

/// A copy that is done.
struct Copied(Arc<HostCopy>);

impl AsRef<[u8]> for Copied {
    fn as_ref(&self) -> &[u8] {
        self.0.bytes().unwrap_or_default()
    }
}

pub(crate) fn copy_of(sample: &Sample<DynTensor>) -> Result<Bytes> {
    let mut bytes = vec![0; sample.info().bytes()];
    sample.copy_to(&mut bytes).map(|()| bytes.into())
}

impl Outgoing {
    pub(super) fn header(&self, body: &[u8]) -> Header {
        let mut header = self.header;
        header.length = body.len() as u64;
        header
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        let Payload::Shared(memory, _) = &self.payload else { return None };
        // SAFETY: it goes only to a subscriber of this user, which only reads.
        self.has_descriptor.then(|| unsafe { memory.descriptor() })
    }

    pub(super) fn try_send(&self, transport: &mut dyn Transport) -> bool {
        let body = match &self.payload {
            Payload::Bytes(bytes) if bytes.len() <= 4096 => &bytes[..],
            Payload::Shared(_, kept) if kept.as_ref().is_none_or(|it| it.sample.is_written()) => {
                &[]
            }
            _ => return false,
        };
        transport.try_send(&self.header(body), body, self.descriptor())
    }

    pub(super) fn send(self, transport: &mut dyn Transport) -> Result<()> {
        let body = match &self.payload {
            Payload::Bytes(bytes) => bytes.clone(),
            Payload::Copy(copy) => {
                copy.bytes().map(|_| Bytes::from_owner(Copied(Arc::clone(copy))))?
            }
            Payload::Kept(kept) => {
                kept.sample.wait().map(|()| Bytes::from_owner(InPlace(Arc::clone(kept))))?
            }
            Payload::Shared(_, kept) => {
                kept.iter().try_for_each(|it| it.sample.wait()).map(|()| Bytes::new())?
            }
        };
        Ok(transport.send(&self.header(&body), body, self.descriptor())?)
    }
}
