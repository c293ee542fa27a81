//! What a pipeline needs to know about frames, whichever file they come from.

use std::fmt;

use anyhow::{Result, ensure};
use hsdk_core::Integer;

/// A colour picture of this size takes 5 to 8 GB.
const MAX_PIXELS: u64 = 250_000_000;

/// A frame's width and height: at least one pixel, and no more than the limit.
#[derive(Clone, Copy)]
pub struct Size {
    width: usize,
    height: usize,
}

impl Size {
    /// Checks what a header claims, before anything is allocated for it.
    pub fn new(width: u64, height: u64) -> Result<Self> {
        let pixels = width.saturating_mul(height);
        ensure!(pixels > 0, "its size is {width}x{height}, so it has no pixels");
        ensure!(
            pixels <= MAX_PIXELS,
            "{width}x{height} is too large: the limit is {} megapixels",
            MAX_PIXELS / 1_000_000
        );
        Ok(Self { width: width.try_into()?, height: height.try_into()? })
    }

    /// In pixels.
    pub fn width(self) -> usize {
        self.width
    }

    /// In pixels.
    pub fn height(self) -> usize {
        self.height
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

/// How an input's frames lie in memory: row by row, with each pixel's channels together.
#[derive(Clone, Copy)]
pub struct Format {
    /// That of each frame.
    pub size: Size,
    /// 1 for grey, or 3 for red, green and blue.
    pub channels: usize,
    /// The value of a channel without light. Only video of limited range has values below it.
    pub black: u16,
    /// The value of a channel at full brightness.
    pub white: u16,
}

/// The type of one channel of a pixel.
pub trait Channel: Integer + Into<f32> + Into<u16> {
    /// The alpha of a pixel that hides what is behind it.
    const OPAQUE: u16;

    /// The nearest value that it can hold.
    fn saturating_from(value: u64) -> Self;
}

impl Channel for u8 {
    const OPAQUE: u16 = 0xff;

    fn saturating_from(value: u64) -> Self {
        value.try_into().unwrap_or(Self::MAX)
    }
}

impl Channel for u16 {
    const OPAQUE: u16 = 0xffff;

    fn saturating_from(value: u64) -> Self {
        value.try_into().unwrap_or(Self::MAX)
    }
}

/// Where frames come from.
pub trait ReadFrames<T>: Send + 'static {
    /// That of all its frames.
    fn format(&self) -> Format;

    /// Fills `frame`, or returns `false` if the input has ended.
    fn read(&mut self, frame: &mut [T]) -> Result<bool>;
}
