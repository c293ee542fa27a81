//! What a queue holds.

use super::content::Content;
use super::metadata::Carried;
use super::moment::Moment;

/// A payload on an edge.
#[derive(Clone)]
#[repr(C)]
pub(crate) struct Envelope {
    /// At least if a consumer has a `max_start_delay`.
    pub(crate) sent: Option<Moment>,
    /// When the work that led to it entered its producer's latency budget.
    pub(crate) entered: Option<Moment>,
    pub(crate) metadata: Carried,
    pub(crate) content: Content,
}

// Anything larger is moved by a call to `memcpy`.
const _: () = assert!(size_of::<Envelope>() <= 128);

impl Envelope {
    /// What the operator gets of it, moved in the pieces in which it was written. Moved whole, it would be
    /// copied once for each `Option` and `Result` on its way, and each copy would wait for the one before.
    #[inline(always)]
    pub(crate) fn open(self) -> Received {
        Received { metadata: self.metadata.by_fields(), content: self.content.by_words() }
    }
}

/// A payload that has left its edge.
///
/// In this order a `Result` lays its error over the metadata, and does not cut the payload into pieces.
#[derive(Clone)]
#[repr(C)]
pub(crate) struct Received {
    pub(crate) metadata: Carried,
    pub(crate) content: Content,
}
