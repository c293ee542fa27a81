//! The fixed part of every message, and the checks that come before anything is allocated for the rest.

use bytemuck::{Pod, Zeroable};
use hsdk_core::Metadata;
use hsdk_core::dynamic::TensorInfo;

use super::clock;
use super::values::MAX_VALUE;

const MAGIC: [u8; 4] = *b"hsdk";
const VERSION: u16 = 1;

/// The most bytes of a hello, and of the text of a failure.
pub(crate) const MAX_TEXT: usize = 16 << 10;

const _: () = assert!(cfg!(target_endian = "little"), "numbers are sent as they lie in memory");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Hello,
    /// Its bytes follow.
    Sample,
    /// It lies in the `slot`, whose descriptor comes with the first such message.
    SharedSample,
    /// The stream has ended after `number` samples.
    End,
    /// The subscriber has room again for the first `number` samples.
    Taken,
    /// Nothing reads the shared sample of this `number` any more.
    Release,
    /// The subscriber has finished in order.
    Leave,
    /// Its `number` is one if a signal has asked for that.
    Complete,
    Stop,
    /// The text of the error follows.
    Failed,
}

const KINDS: [Kind; 10] = {
    use Kind::{Complete, End, Failed, Hello, Leave, Release, Sample, SharedSample, Stop, Taken};
    [Hello, Sample, SharedSample, End, Taken, Release, Leave, Complete, Stop, Failed]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Header {
    magic: [u8; 4],
    version: u16,
    kind: u8,
    rank: u8,
    /// How many bytes follow.
    pub(crate) length: u64,
    /// For a sample, how many this connection has carried before.
    pub(crate) number: u64,
    /// How many the publisher has dropped for this connection so far.
    pub(crate) dropped: u64,
    /// In a sample that is not shared, the number of the latest `Taken` that has arrived.
    pub(crate) slot: u64,
    sequence: u64,
    frame_id: u64,
    capture_time: i64,
    flags: u32,
    numbering: u32,
    extents: [u64; 6],
}

/// The samples that an end takes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Expected {
    None,
    Values,
    Tensors(TensorInfo),
}

impl Header {
    pub(crate) const BYTES: usize = size_of::<Self>();

    pub(crate) fn new(kind: Kind, number: u64) -> Self {
        Self { magic: MAGIC, version: VERSION, kind: kind as u8, number, ..Self::zeroed() }
    }

    pub(crate) fn of_sample(
        kind: Kind,
        metadata: Metadata,
        extents: &[usize],
        is_local: bool,
    ) -> Self {
        let Metadata { sequence, frame_id, flags, .. } = metadata;
        let (capture_time, numbering) =
            (clock::to_nanos(metadata.capture_time, is_local), metadata.numbering());
        let mut this =
            Self { sequence, frame_id, capture_time, flags, numbering, ..Self::new(kind, 0) };
        for (axis, &extent) in this.extents.iter_mut().zip(extents) {
            (*axis, this.rank) = (extent as u64, this.rank + 1);
        }
        this
    }

    pub(crate) fn kind(&self) -> Kind {
        KINDS[usize::from(self.kind)]
    }

    pub(crate) fn extents(&self) -> impl Iterator<Item = usize> {
        self.extents[..self.rank.into()].iter().map(|&it| usize::try_from(it).unwrap_or(usize::MAX))
    }

    pub(crate) fn metadata(&self, is_local: bool) -> Metadata {
        let mut metadata =
            Metadata::new(self.frame_id, clock::from_nanos(self.capture_time, is_local));
        (metadata.sequence, metadata.flags) = (self.sequence, self.flags);
        metadata.with_numbering(self.numbering)
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }

    /// Gives it with the length of its body, which is no more than the receiver has said it takes.
    pub(crate) fn parse(
        bytes: &[u8; Self::BYTES],
        expected: Expected,
    ) -> Result<(Self, usize), String> {
        let this: Self = bytemuck::pod_read_unaligned(bytes);
        if this.magic != MAGIC {
            return Err("something that is no message of hsdk".into());
        }
        if this.version != VERSION {
            return Err(format!(
                "version {} of the wire format, while this release has version {VERSION}",
                this.version
            ));
        }
        if usize::from(this.kind) >= KINDS.len() || usize::from(this.rank) > this.extents.len() {
            return Err("a malformed header".into());
        }
        let lengths = match (this.kind(), expected) {
            (Kind::Hello | Kind::Failed, _) => 0..=MAX_TEXT,
            (Kind::Sample, Expected::Values) => 0..=MAX_VALUE,
            (kind @ (Kind::Sample | Kind::SharedSample), Expected::Tensors(tensor)) => {
                let most = &tensor.extents[..];
                if usize::from(this.rank) != most.len()
                    || this.extents().zip(most).any(|(it, &most)| it > most)
                {
                    return Err(format!(
                        "a tensor of {:?}, which does not fit {most:?}",
                        this.extents().collect::<Vec<_>>()
                    ));
                }
                let bytes = this.extents().fold(tensor.element.size(), usize::saturating_mul);
                if kind == Kind::Sample { bytes..=bytes } else { 0..=0 }
            }
            (Kind::Sample | Kind::SharedSample, _) => {
                return Err("a sample that this end does not take".into());
            }
            _ => 0..=0,
        };
        let length = usize::try_from(this.length).ok().filter(|it| lengths.contains(it));
        Ok((
            this,
            length.ok_or_else(|| {
                format!("a message of {} bytes, where it may have {lengths:?}", this.length)
            })?,
        ))
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use hsdk_core::ElementType;
    use hsdk_core::dynamic::MemoryKind;

    use super::*;

    fn tensors() -> Expected {
        let (element, extents) = (ElementType::of::<f32>(), [4, 6].into_iter().collect());
        Expected::Tensors(TensorInfo { element, extents, memory: MemoryKind::Pageable })
    }

    fn sample(is_local: bool, metadata: Metadata) -> Header {
        Header { length: 60, ..Header::of_sample(Kind::Sample, metadata, &[3, 5], is_local) }
    }

    #[test]
    fn the_layout_is_that_of_version_one() {
        let mut metadata = Metadata::new(7, Instant::now());
        (metadata.sequence, metadata.flags) = (6, 9);
        let header = Header {
            number: 2,
            dropped: 3,
            slot: 4,
            capture_time: 8,
            ..sample(true, metadata.with_numbering(1))
        };
        let words = [60, 2, 3, 4, 6, 7, 8, 9 | 1 << 32, 3, 5, 0, 0, 0, 0].map(u64::to_le_bytes);
        assert_eq!(header.as_bytes(), [b"hsdk\x01\0\x01\x02", words.as_flattened()].concat());
    }

    #[test]
    fn a_capture_time_comes_back_exactly_on_one_machine() {
        for time in
            [Instant::now(), Instant::now() + Duration::from_hours(1), clock::from_nanos(-5, true)]
        {
            assert_eq!(sample(true, Metadata::new(0, time)).metadata(true).capture_time, time);
        }
    }

    /// `HSDK_FUZZ_ROUNDS` makes it longer.
    #[test]
    fn no_header_gets_more_than_its_bound_or_causes_a_panic() {
        let rounds = std::env::var("HSDK_FUZZ_ROUNDS").map_or(300_000, |it| it.parse().unwrap());
        let (mut random, mut verdicts) = (fastrand::Rng::with_seed(1), [0_u64; 2]);
        let edges = [
            0,
            1,
            4,
            5,
            6,
            7,
            96,
            97,
            MAX_TEXT as u64 + 1,
            MAX_VALUE as u64 + 1,
            1 << 32,
            1 << 63,
            u64::MAX,
        ];
        for _ in 0..rounds {
            let seed = if random.bool() {
                sample(true, Metadata::new(0, Instant::now()))
            } else {
                Header::new(KINDS[random.usize(..10)], 0)
            };
            let mut bytes: [u8; Header::BYTES] = seed.as_bytes().try_into().unwrap();
            for _ in 0..random.u8(1..5) {
                match random.u8(..3) {
                    0 => bytes[random.usize(..Header::BYTES)] = random.u8(..),
                    1 => bytes[random.usize(6..8)] = random.u8(..12),
                    _ => {
                        bytes.as_chunks_mut().0[random.usize(1..15)] =
                            random.choice(edges).unwrap().to_le_bytes();
                    }
                }
            }
            let expected = random.choice([Expected::None, Expected::Values, tensors()]).unwrap();
            let parsed = Header::parse(&bytes, expected);
            verdicts[usize::from(parsed.is_ok())] += 1;
            let Ok((header, length)) = parsed else { continue };
            header.metadata(random.bool());
            let extents: Vec<_> = header.extents().collect();
            match (header.kind(), expected) {
                (Kind::Sample, Expected::Tensors(_)) => {
                    assert!(
                        matches!(extents[..], [rows @ ..=4, columns @ ..=6] if length == 4 * rows * columns)
                    );
                }
                (Kind::SharedSample, Expected::Tensors(_)) => {
                    assert!(matches!(extents[..], [..=4, ..=6]) && length == 0);
                }
                (Kind::Sample, Expected::Values) => assert!(length <= MAX_VALUE),
                (kind, _) => assert!(
                    length <= MAX_TEXT && !matches!(kind, Kind::Sample | Kind::SharedSample)
                ),
            }
        }
        assert!(verdicts.iter().all(|&it| it > rounds / 10), "{verdicts:?}");
    }
}
