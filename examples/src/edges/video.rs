//! Reads the luma of a Y4M video, and writes a grey one.
//!
//! The `y4m` crate takes a frame that is cut short for a clean end, and lacks several of the colour
//! spaces that ffmpeg writes. The format is small: a line of tags, and then for each frame a line
//! that begins with `FRAME`, the luma plane and the other planes.

use std::io::{self, BufRead, ErrorKind, Read};
use std::sync::Arc;

use crate::media::{Channel, Format, Input, ReadFrames, Size, flatten};
use anyhow::{Context, Result, bail, ensure};

use super::output::{Output, WriteFrames};

const FRAME: &[u8] = b"FRAME\n";
const MAX_LINE: usize = 4096;
const TRUNCATED: &str = "the video is truncated";

/// Reads the luma of each frame.
pub struct Reader {
    input: Input,
    header: Header,
    frames_read: u64,
}

impl Reader {
    /// Reads the header.
    pub fn open(mut input: Input) -> Result<Self> {
        let header = Header::read(&mut input.bytes);
        let header = header.with_context(|| format!("cannot read {}", input.name))?;
        Ok(Self { input, header, frames_read: 0 })
    }

    /// Whether its frames are read as `u16`, and not as `u8`.
    pub fn is_wide(&self) -> bool {
        self.header.bits > 8
    }

    /// For the progress bar. It is exact unless the frames have tags of their own.
    pub fn expected_frames(&self) -> Option<u64> {
        let Header { len, luma_bytes, chroma_bytes, has_alpha, .. } = self.header;
        let frame_bytes = FRAME.len() + luma_bytes * (1 + usize::from(has_alpha)) + chroma_bytes;
        Some(self.input.len?.saturating_sub(len as u64) / frame_bytes as u64)
    }

    fn read_luma<T: Channel>(&mut self, luma: &mut [T]) -> Result<bool> {
        let bytes = &mut self.input.bytes;
        if bytes.fill_buf()?.is_empty() {
            return Ok(false);
        }
        let line = read_line(bytes)?;
        ensure!(line.split(' ').next() == Some("FRAME"), "it does not begin with `FRAME`");

        read_plane(bytes, luma)?;
        let chroma = self.header.chroma_bytes as u64;
        ensure!(io::copy(&mut bytes.take(chroma), &mut io::sink())? == chroma, TRUNCATED);
        if self.header.has_alpha {
            let mut alphas = vec![T::zeroed(); luma.len()];
            read_plane(bytes, &mut alphas)?;
            flatten(self.header.format, luma, &alphas);
        }
        Ok(true)
    }
}

impl<T: Channel> ReadFrames<T> for Reader {
    fn format(&self) -> Format {
        self.header.format
    }

    fn read(&mut self, frame: &mut [T]) -> Result<bool> {
        self.frames_read += 1;
        self.read_luma(frame).with_context(|| {
            format!("cannot read frame {} of {}", self.frames_read, self.input.name)
        })
    }
}

fn read_plane<T: Channel>(bytes: &mut impl Read, plane: &mut [T]) -> Result<()> {
    // Wide values are little-endian, as is every machine that CUDA runs on.
    match bytes.read_exact(bytemuck::cast_slice_mut(plane)) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => bail!(TRUNCATED),
        result => Ok(result?),
    }
}

/// A video's first line.
struct Header {
    len: usize,
    format: Format,
    bits: usize,
    luma_bytes: usize,
    /// Of both planes, in each frame.
    chroma_bytes: usize,
    has_alpha: bool,
    /// The frame rate, interlacing and pixel aspect, each after a space.
    kept_tags: String,
}

impl Header {
    fn read(bytes: &mut impl BufRead) -> Result<Self> {
        let line = read_line(bytes)?;
        let tag = |name: &str| line.split(' ').skip(1).find_map(|tag| tag.strip_prefix(name));
        let number = |letter, name| {
            let value = tag(letter).with_context(|| format!("its header gives no {name}"))?;
            value.parse().with_context(|| format!("its header gives the {name} as `{value}`"))
        };
        let size = Size::new(number("W", "width")?, number("H", "height")?)?;

        let space = tag("C").unwrap_or("420");
        let (chroma, bits) = planes(space, size).with_context(|| {
            format!("the colour space `{}` is not supported", space.escape_debug())
        })?;

        let is_limited = match tag("XCOLORRANGE=") {
            Some("LIMITED") => true,
            Some("FULL") => false,
            // As in ffmpeg, which gives most videos no such tag.
            None => !space.starts_with("mono"),
            Some(range) => bail!("the colour range `{}` is not supported", range.escape_debug()),
        };
        let (black, white) = if is_limited {
            (16 << (bits - 8), 235 << (bits - 8))
        } else {
            (0, u16::MAX >> (16 - bits))
        };

        let kept_tags = ["F", "I", "A"].map(|letter| match (letter, tag(letter)) {
            // Mixed interlacing needs a tag on every frame, and ffmpeg refuses it.
            ("I", Some("m")) => " I?".to_owned(),
            (_, Some(value)) => format!(" {letter}{value}"),
            (_, None) => String::new(),
        });
        ensure!(!bytes.fill_buf()?.is_empty(), "the video has no frames");
        Ok(Self {
            len: line.len() + 1,
            format: Format { size, channels: 1, black, white },
            bits,
            luma_bytes: size.width() * size.height() * bits.div_ceil(8),
            chroma_bytes: chroma * bits.div_ceil(8),
            has_alpha: space == "444alpha",
            kept_tags: kept_tags.concat(),
        })
    }
}

/// For a colour space such as `420jpeg`, `422p10` or `mono16`: how many values of chroma a
/// frame has, and how many bits each value has.
fn planes(space: &str, size: Size) -> Option<(usize, usize)> {
    let plane = |across, down| size.width().div_ceil(across) * size.height().div_ceil(down);
    let layouts = [
        ("mono", 0),
        ("411", 2 * plane(4, 1)),
        ("420", 2 * plane(2, 2)),
        ("422", 2 * plane(2, 1)),
        ("444", 2 * plane(1, 1)),
    ];
    let (chroma, suffix) =
        layouts.into_iter().find_map(|(name, chroma)| Some((chroma, space.strip_prefix(name)?)))?;
    let bits = match suffix {
        "" | "jpeg" | "mpeg2" | "paldv" => 8,
        _ if space == "444alpha" => 8,
        _ => suffix.strip_prefix('p').unwrap_or(suffix).parse().ok()?,
    };
    (8..=16).contains(&bits).then_some((chroma, bits))
}

/// A line of tags, without its end.
fn read_line(bytes: &mut impl BufRead) -> Result<String> {
    let mut line = Vec::new();
    let len = bytes.take(MAX_LINE as u64).read_until(b'\n', &mut line)?;
    match line.pop() {
        Some(b'\n') => Ok(String::from_utf8_lossy(&line).into_owned()),
        _ if len == MAX_LINE => bail!("its header does not end within {MAX_LINE} bytes"),
        _ => bail!(TRUNCATED),
    }
}

/// Writes frames as a grey video that plays like the input.
pub struct Writer {
    output: Arc<Output>,
    /// Held back until there is a frame, so that a failed start writes nothing to a pipe.
    header: Option<String>,
}

impl Writer {
    /// With the size and the frame rate of the input.
    pub fn new(output: Arc<Output>, input: &Reader) -> Self {
        let Header { format, kept_tags, .. } = &input.header;
        let (width, height) = (format.size.width(), format.size.height());
        let header = format!("YUV4MPEG2 W{width} H{height}{kept_tags} Cmono XCOLORRANGE=FULL\n");
        Self { output, header: Some(header) }
    }
}

impl WriteFrames for Writer {
    fn write(&mut self, frame: &[u8], _extents: [usize; 2]) -> Result<()> {
        if let Some(header) = self.header.take() {
            self.output.write(header.as_bytes())?;
        }
        self.output.write(FRAME)?;
        self.output.write(frame)
    }
}
