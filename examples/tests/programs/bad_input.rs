//! What `edges` cannot read gives a message, a failure and no output file.

use std::fs;

use png::ColorType;

use crate::fixtures::{QUARTER_TURN, Video, jpeg, png_header, small_png};
use crate::harness::{Folder, Run};

#[track_caller]
fn refused(input: &[u8], cause: &str) {
    let folder = Folder::with_input(input);
    let output = folder.edges("in", "out").fails(cause);
    assert!(output.stdout.is_empty());
    assert_eq!(folder.names(), ["in"]);
}

#[test]
fn what_is_no_file() {
    let folder = Folder::new();
    fs::create_dir(folder.path("folder")).unwrap();
    folder.edges("missing", "out").fails("cannot read `missing`: No such file");
    folder.edges("folder", "out").fails("cannot read `folder`: Is a directory");
    folder.edges("-", "out").fails("cannot read standard input: it is empty");
    assert_eq!(folder.names(), ["folder"]);
}

#[test]
fn an_empty_file_or_another_format() {
    refused(b"", "cannot read `in`: it is empty");
    refused(b"GIF89a\x01\0\x01\0", "not a PNG, JPEG or Y4M file");
}

/// Lengths from all over a file, and each that loses only its last few bytes.
fn cuts(file: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lengths = (4..file.len()).step_by(29).chain(file.len() - 16..file.len());
    lengths.map(|len| &file[..len]).inspect(|cut| println!("{} bytes", cut.len()))
}

#[test]
fn a_truncated_png() {
    cuts(&small_png().0).for_each(|cut| refused(cut, "the PNG is truncated"));
}

#[test]
fn a_damaged_png() {
    let (mut file, _) = small_png();
    file[500] ^= 1;
    refused(&file, "the PNG is damaged");
}

#[test]
fn a_truncated_jpeg() {
    for progressive in [false, true] {
        let file = jpeg(3, |encoder| encoder.set_progressive(progressive));
        cuts(&file).for_each(|cut| refused(cut, "truncated"));
    }
}

#[test]
fn a_progressive_jpeg_that_ends_between_scans() {
    let file = jpeg(3, |encoder| encoder.set_progressive(true));
    let scans: Vec<_> = (0..file.len()).filter(|&at| file[at..].starts_with(b"\xff\xda")).collect();
    assert!(scans.len() > 3);
    scans.into_iter().for_each(|at| refused(&file[..at], "truncated"));
}

#[test]
fn a_truncated_jpeg_that_was_given_an_end_marker() {
    let file = jpeg(3, |_| {});
    refused(&[&file[..file.len() - 200], b"\xff\xd9"].concat(), "truncated");

    // Between its scans, and in each of them.
    let file = jpeg(3, |encoder| encoder.set_progressive(true));
    let scans = (0..file.len()).filter(|&at| file[at..].starts_with(b"\xff\xda")).skip(1);
    for len in scans.flat_map(|end| [end - 4, end]).chain([file.len() - 6]) {
        refused(&[&file[..len], b"\xff\xd9"].concat(), "truncated");
    }
}

#[test]
fn a_jpeg_with_stray_bytes_that_is_also_truncated() {
    for (channels, progressive) in [(3, false), (3, true), (1, false)] {
        let file = jpeg(channels, |encoder| encoder.set_progressive(progressive));
        let file = [&file[..2], &[0; 4], &file[2..file.len() - 100]].concat();
        refused(&file, "truncated");
        refused(&[&file[..], b"\xff\xd9"].concat(), "truncated");
    }
}

#[test]
fn a_jpeg_that_has_lost_the_marker_of_a_header() {
    for marker in [b"\xff\xe1", b"\xff\xdb", b"\xff\xc0", b"\xff\xc4", b"\xff\xda"] {
        let mut file = jpeg(3, |encoder| encoder.add_exif_metadata(QUARTER_TURN).unwrap());
        let at = file.windows(2).position(|bytes| bytes == marker).unwrap();
        file[at] = 0;
        refused(&file, "the JPEG is ");
    }

    // Its thumbnail must not be taken for the picture.
    let mut file = jpeg(3, |encoder| encoder.add_exif_metadata(&jpeg(1, |_| {})).unwrap());
    let at = file.windows(2).position(|bytes| bytes == b"\xff\xe1").unwrap();
    file[at] = 0;
    refused(&file, "a header has lost its marker");
}

#[test]
fn a_truncated_video() {
    let file = Video::small().file;
    let last = file.len() - (6 + 37 * 23 + 2 * 19 * 12);
    refused(&file[..20], "cannot read `in`: the video is truncated");
    // In the frame's header, right after it, in the luma and in the chroma.
    for len in [last + 3, last + 6, last + 100, file.len() - 1] {
        refused(&file[..len], "cannot read frame 3 of `in`: the video is truncated");
    }
}

#[test]
fn a_malformed_video() {
    refused(b"YUV4MPEG2 W2 H2 F25:1\n", "the video has no frames");
    refused(b"YUV4MPEG2 W2\nFRAME\n", "gives no height");
    refused(b"YUV4MPEG2 W-2 H2\nFRAME\n", "gives the width as `-2`");
    refused(b"YUV4MPEG2 W0 H2\nFRAME\n", "no pixels");
    refused(b"YUV4MPEG2 W2 H2 C420p32\nFRAME\n", "colour space `420p32`");
    refused(b"YUV4MPEG2 W2 H2 XCOLORRANGE=WIDE\nFRAME\n", "colour range `WIDE`");
    refused(b"YUV4MPEG2 W1 H1 C444alpha\nFRAME\nyuv", "frame 1 of `in`: the video is truncated");
    refused(&[b"YUV4MPEG2 ", &[b'X'; 5000][..]].concat(), "does not end within 4096 bytes");
    refused(b"YUV4MPEG2 W1 H1 Cmono\nFRAME\n.extra\n", "frame 2 of `in`: it does not begin with");
}

#[test]
fn an_oversized_frame() {
    const LIMIT: &str = "is too large: the limit is 250 megapixels";

    for size in [[20_000, 12_501], [0x7fff_ffff, 0x7fff_ffff]] {
        let mut header = Vec::new();
        let encoder = png::Encoder::with_info(&mut header, png_header(size, ColorType::Rgb, 8));
        drop(encoder.unwrap().write_header().unwrap());
        refused(&header, LIMIT);
    }

    let mut file = jpeg(3, |_| {});
    let frame_header = file.windows(2).position(|marker| marker == b"\xff\xc0").unwrap();
    file[frame_header + 5..][..4].fill(0xff);
    refused(&file, &format!("65535x65535 {LIMIT}"));

    refused(b"YUV4MPEG2 W100000 H100000\nFRAME\n", LIMIT);
    refused(b"YUV4MPEG2 W4294967296 H4294967296\nFRAME\n", LIMIT);
}
