//! How tensors are kept in MCAP: one channel, and a message for each. `docs/recordings.md` describes it for other readers.

use std::collections::BTreeMap;

use hsdk_core::{ElementType, Metadata, Result};
use mcap::records::Channel;

use crate::checks::require;

pub(super) const ENCODING: &str = "hsdk-tensor";
const VERSION: &str = "1";

const _: () = assert!(cfg!(target_endian = "little"), "elements are stored as they lie in memory");

/// What the channel says of all its tensors.
#[derive(Debug)]
pub(super) struct Description {
    pub(super) element: ElementType,
    /// No tensor is larger on any axis.
    pub(super) extents: Vec<usize>,
}

/// What a message says of its own.
#[derive(Debug)]
pub(super) struct Header {
    /// The capture time, in nanoseconds since 1970.
    pub(super) time: u64,
    pub(super) flags: u32,
    pub(super) frame_id: u64,
    pub(super) sequence: u64,
    pub(super) extents: Vec<usize>,
}

impl Description {
    pub(super) fn to_metadata(&self) -> BTreeMap<String, String> {
        let extents: Vec<_> = self.extents.iter().map(usize::to_string).collect();
        let entries = [
            ("version", VERSION.into()),
            ("element", self.element.to_string()),
            ("shape", extents.join(",")),
        ];
        entries.into_iter().map(|(key, value)| (key.into(), value)).collect()
    }

    /// Of a channel that must hold such elements.
    pub(super) fn of(channel: &Channel) -> Result<Self> {
        let encoding = channel.message_encoding.escape_debug();
        require(
            channel.message_encoding == ENCODING,
            format_args!("its messages are `{encoding}`, not `{ENCODING}`"),
        )?;
        let entry = |key: &str| {
            channel.metadata.get(key).ok_or(format!("it is damaged: its channel has no `{key}`"))
        };
        let (version, found, shape) = (entry("version")?, entry("element")?, entry("shape")?);
        require(
            version == VERSION,
            format_args!(
                "its format has version {}, but this release reads only {VERSION}",
                version.escape_debug()
            ),
        )?;
        let element = ElementType::ALL.iter().find(|it| it.to_string() == *found);
        let &element = element.ok_or(format!("it is damaged: {found:?} is no element type"))?;
        let extents: Result<_, _> = shape.split_terminator(',').map(str::parse).collect();
        let this = extents.ok().map(|extents| Self { element, extents });
        let this = this.filter(|it| it.element_bytes(&it.extents).is_some());
        Ok(this.ok_or(format!("it is damaged: {shape:?} is no shape"))?)
    }

    fn element_bytes(&self, extents: &[usize]) -> Option<usize> {
        extents.iter().try_fold(self.element.size(), |bytes, &extent| bytes.checked_mul(extent))
    }

    /// No message has more.
    pub(super) fn max_bytes(&self) -> usize {
        self.element_bytes(&self.extents).unwrap_or(usize::MAX).saturating_add(self.header_bytes())
    }

    fn header_bytes(&self) -> usize {
        8 * (3 + self.extents.len())
    }

    /// Checks a message, and returns its header and its elements.
    pub(super) fn decode<'a>(
        &self,
        time: u64,
        message: &'a [u8],
    ) -> Result<(Header, &'a [u8]), &'static str> {
        let (header, elements) =
            message.split_at_checked(self.header_bytes()).ok_or("it is too short")?;
        let words: Vec<_> =
            header.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        if words[0] as u32 != checksum(time, &message[4..]) {
            return Err("its checksum is wrong");
        }
        let extents: Vec<_> = words[3..].iter().map(|&it| it as usize).collect();
        if extents.iter().zip(&self.extents).any(|(extent, most)| extent > most) {
            return Err("it is larger than the shape of its channel");
        }
        if self.element_bytes(&extents) != Some(elements.len()) {
            return Err("its length does not match its shape");
        }
        Ok((
            Header {
                time,
                flags: (words[0] >> 32) as u32,
                frame_id: words[1],
                sequence: words[2],
                extents,
            },
            elements,
        ))
    }
}

/// Replaces `message` with that of a tensor, whose elements `append` adds.
pub(super) fn encode(
    message: &mut Vec<u8>,
    time: u64,
    metadata: Metadata,
    extents: &[usize],
    append: impl FnOnce(&mut Vec<u8>),
) {
    let words = [u64::from(metadata.flags) << 32, metadata.frame_id, metadata.sequence];
    message.clear();
    message.extend(
        words.into_iter().chain(extents.iter().map(|&it| it as u64)).flat_map(u64::to_le_bytes),
    );
    append(message);
    let checksum = checksum(time, &message[4..]);
    message[..4].copy_from_slice(&checksum.to_le_bytes());
}

/// MCAP has checksums only for chunks and for a finished file, so each message has its own.
fn checksum(time: u64, rest: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&time.to_le_bytes());
    hasher.update(rest);
    hasher.finalize()
}
