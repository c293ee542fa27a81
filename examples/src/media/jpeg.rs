//! Walks a JPEG's segments, for two things that the strict decoder gets wrong. It refuses the stray bytes
//! that some programs leave between headers, and it takes a progressive file that was cut short and
//! given an end marker for a whole one.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

const PROGRESSIVE_FRAME: u8 = 0xc2;
const START_OF_IMAGE: u8 = 0xd8;
const END_OF_IMAGE: u8 = 0xd9;
const START_OF_SCAN: u8 = 0xda;

/// The file without stray bytes. Where it ends early, the rest is left for the decoder to report.
pub(super) fn tidy(file: &[u8]) -> Result<Vec<u8>> {
    let (mut tidy, mut rest) = (file[..2].to_vec(), &file[2..]);
    let (mut follows_scan_header, mut progress) = (false, Progress::default());
    // 0xd0 to 0xd7 are restart markers, which belong to a scan's data.
    let is_marker = |bytes: &[u8]| matches!(bytes, [0xff, 0xc0..=0xcf | 0xd8..=0xfe]);

    while let Some(at) = rest.windows(2).position(is_marker) {
        let (before, marker) = (&rest[..at], rest[at + 1]);
        let is_damaged = marker == START_OF_IMAGE || !follows_scan_header && is_header(before);
        ensure!(!is_damaged, "the JPEG is damaged: a header has lost its marker");
        if follows_scan_header {
            tidy.extend(before);
        }
        rest = &rest[at..];
        if marker == END_OF_IMAGE {
            ensure!(progress.is_complete(), "the JPEG is truncated: its last scans are missing");
            if progress.is_progressive() && follows_scan_header {
                // Where a progressive scan is cut short, the decoder makes up zeros. Now it finds ones,
                // which are no Huffman code. It does not read them after a whole scan.
                tidy.extend([0xff, 0].repeat(16));
            }
            break;
        }
        let segment = length(&rest[2..]).and_then(|length| rest.split_at_checked(2 + length));
        let Some((segment, after)) = segment else { break };
        progress.note(marker, &segment[4..]);
        tidy.extend(segment);
        (rest, follows_scan_header) = (after, marker == START_OF_SCAN);
    }
    tidy.extend(rest);
    Ok(tidy)
}

/// What a segment says of itself after its marker. The two bytes of the number count.
fn length(bytes: &[u8]) -> Option<usize> {
    Some(u16::from_be_bytes(*bytes.first_chunk()?).into()).filter(|&length| length >= 2)
}

/// Whether bytes that seem stray are a segment, behind what is left of its marker.
fn is_header(bytes: &[u8]) -> bool {
    (0..=2).filter_map(|skipped| bytes.get(skipped..)).any(|it| length(it) == Some(it.len()))
}

/// For each component of a progressive picture, a bit for each coefficient that has come in full.
#[derive(Default)]
struct Progress(BTreeMap<u8, u64>);

impl Progress {
    fn note(&mut self, marker: u8, header: &[u8]) {
        match (marker, header) {
            (PROGRESSIVE_FRAME, [_, _, _, _, _, _, components @ ..]) => {
                self.0 = components.iter().step_by(3).map(|&id| (id, 0)).collect();
            }
            // The low half of the last byte says how many bits of each coefficient are still to come.
            (START_OF_SCAN, [_, components @ .., first @ 0..64, last @ 0..64, bits])
                if bits.trailing_zeros() >= 4 =>
            {
                for id in components.iter().step_by(2) {
                    let band = (u64::MAX << first) & (u64::MAX >> (63 - last));
                    self.0.entry(*id).and_modify(|done| *done |= band);
                }
            }
            _ => {}
        }
    }

    fn is_progressive(&self) -> bool {
        !self.0.is_empty()
    }

    fn is_complete(&self) -> bool {
        self.0.values().all(|&done| done == u64::MAX)
    }
}
