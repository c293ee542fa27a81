//! Makes input files, and takes output files apart.

use std::io::Cursor;

use png::{BitDepth, ColorType};

use crate::reference::Plane;

/// Repeatable values up to `white`. Nearly all the edges in them are below 255, but not all.
pub(crate) fn noise(len: usize, white: u16, seed: u64) -> Vec<u16> {
    let mut state = seed;
    let mut next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        u16::try_from((state >> 33) % (u64::from(white) + 1)).unwrap()
    };
    (0..len).map(|_| next()).collect()
}

pub(crate) fn narrow(values: &[u16]) -> Vec<u8> {
    values.iter().map(|&value| value.try_into().unwrap()).collect()
}

pub(crate) fn widen(bytes: &[u8]) -> Vec<u16> {
    bytes.iter().copied().map(u16::from).collect()
}

pub(crate) fn png_header(size: [usize; 2], colour: ColorType, bits: u8) -> png::Info<'static> {
    let [width, height] = size.map(|extent| extent.try_into().unwrap());
    let mut header = png::Info::with_size(width, height);
    header.color_type = colour;
    header.bit_depth = BitDepth::from_u8(bits).unwrap();
    header
}

pub(crate) fn png(header: png::Info<'_>, rows: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = png::Encoder::with_info(&mut file, header).unwrap().write_header().unwrap();
    writer.write_image_data(rows).unwrap();
    writer.finish().unwrap();
    file
}

/// A PNG of noise with 8 or 16 bits per channel, and its grey values.
pub(crate) fn noisy_png(size: [usize; 2], colour: ColorType, bits: u8) -> (Vec<u8>, Plane) {
    let white = u16::MAX >> (16 - bits);
    let pixels = noise(size[0] * size[1] * colour.samples(), white, 1);
    let rows = match bits {
        8 => narrow(&pixels),
        _ => pixels.iter().flat_map(|value| value.to_be_bytes()).collect(),
    };
    let plane = Plane::new(size[0], colour.samples(), white, &pixels);
    (png(png_header(size, colour, bits), &rows), plane)
}

pub(crate) fn small_png() -> (Vec<u8>, Plane) {
    noisy_png(SMALL, ColorType::Rgb, 8)
}

/// Odd both ways, and more than one block of threads.
pub(crate) const SMALL: [usize; 2] = [37, 23];

/// The pixels of what must be an 8-bit grey PNG of this size.
#[track_caller]
pub(crate) fn grey_pixels(file: &[u8], size: [usize; 2]) -> Vec<u8> {
    let mut reader = png::Decoder::new(Cursor::new(file)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut pixels).unwrap();
    reader.finish().unwrap();
    assert_eq!((frame.color_type, frame.bit_depth), (ColorType::Grayscale, BitDepth::Eight));
    assert_eq!([frame.width as usize, frame.height as usize], size);
    pixels
}

/// A `SMALL` JPEG of noise with 1 or 3 channels.
pub(crate) fn jpeg(
    channels: usize,
    configure: impl FnOnce(&mut jpeg_encoder::Encoder<&mut Vec<u8>>),
) -> Vec<u8> {
    use jpeg_encoder::ColorType::{Luma, Rgb};

    let pixels = narrow(&noise(SMALL[0] * SMALL[1] * channels, 255, 2));
    let [width, height] = SMALL.map(|extent| extent.try_into().unwrap());
    let mut file = Vec::new();
    let mut encoder = jpeg_encoder::Encoder::new(&mut file, 85);
    configure(&mut encoder);
    encoder.encode(&pixels, width, height, if channels == 1 { Luma } else { Rgb }).unwrap();
    file
}

/// EXIF data which says that the picture is to be shown turned a quarter clockwise.
pub(crate) const QUARTER_TURN: &[u8] =
    b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";

/// A Y4M video of noise.
pub(crate) struct Video {
    pub(crate) file: Vec<u8>,
    frames: Vec<Plane>,
    pixels: usize,
}

impl Video {
    /// `others` counts the values that follow each frame's luma.
    pub(crate) fn new(size: [usize; 2], tags: &str, bits: u8, others: usize, frames: u64) -> Self {
        let ([width, height], white) = (size, u16::MAX >> (16 - bits));
        let pixels = width * height;
        let is_full =
            tags.contains("=FULL") || tags.contains("Cmono") && !tags.contains("=LIMITED");
        let range = if is_full { [0, white] } else { [16, 235].map(|it| it << (bits - 8)) };
        let mut file = format!("YUV4MPEG2 W{width} H{height}{tags}\n").into_bytes();
        let frames = (0..frames).map(|seed| {
            let values = noise(pixels + others, white, seed);
            file.extend(b"FRAME\n");
            match bits {
                8 => file.extend(narrow(&values)),
                _ => file.extend(values.iter().flat_map(|value| value.to_le_bytes())),
            }
            if !tags.contains("alpha") {
                return Plane::in_range(width, 1, range, white, &values[..pixels]);
            }
            let pairs =
                values.iter().zip(&values[3 * pixels..]).flat_map(|(&y, &alpha)| [y, alpha]);
            Plane::in_range(width, 2, range, white, &pairs.collect::<Vec<_>>())
        });
        Self { frames: frames.collect(), file, pixels }
    }

    /// Three `SMALL` frames in the commonest colour space.
    pub(crate) fn small() -> Self {
        Self::new(SMALL, " F25:1 Ip A1:1 C420jpeg", 8, 2 * 19 * 12, 3)
    }

    /// Checks that `output` has the edges of each frame and nothing more, and gives its header.
    #[track_caller]
    pub(crate) fn assert_edges<'a>(&self, output: &'a [u8]) -> &'a str {
        let end = output.iter().position(|&byte| byte == b'\n').expect("a header");
        let frames = output[end + 1..].chunks(b"FRAME\n".len() + self.pixels);
        assert_eq!(frames.len(), self.frames.len());
        for (found, plane) in frames.zip(&self.frames) {
            plane.assert_edges(found.strip_prefix(b"FRAME\n").expect("a frame's header"));
        }
        str::from_utf8(&output[..end]).unwrap()
    }
}
