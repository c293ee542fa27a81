//! Decodes a PNG or JPEG picture.

use std::io::{Cursor, ErrorKind, Read};

use anyhow::{Context, Result, anyhow, ensure};
use image::codecs::png::PngDecoder;
use image::metadata::Orientation;
use image::{ColorType, DynamicImage, GrayImage, RgbImage};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::frame::{Channel, Format, ReadFrames, Size};
use super::input::{Input, Kind};
use super::{jpeg, transparency};

/// A picture with as many bits and channels as its file needs, and no alpha.
pub enum Decoded {
    /// With eight bits.
    Narrow(Picture<u8>),
    /// With sixteen.
    Wide(Picture<u16>),
}

/// An input of one frame.
pub struct Picture<T> {
    format: Format,
    /// `None` once it has been read.
    pixels: Option<Vec<T>>,
}

impl<T: Channel> Picture<T> {
    fn new(size: Size, colour: ColorType, mut pixels: Vec<T>) -> Self {
        let channels = if colour.has_color() { 3 } else { 1 };
        let format = Format { size, channels, black: 0, white: T::OPAQUE };
        if colour.has_alpha() {
            let stored = pixels.chunks_exact(channels + 1);
            let alphas: Vec<T> = stored.clone().map(|pixel| pixel[channels]).collect();
            pixels = stored.flat_map(|pixel| &pixel[..channels]).copied().collect();
            transparency::flatten(format, &mut pixels, &alphas);
        }
        Self { format, pixels: Some(pixels) }
    }
}

impl<T: Channel> ReadFrames<T> for Picture<T> {
    fn format(&self) -> Format {
        self.format
    }

    fn read(&mut self, frame: &mut [T]) -> Result<bool> {
        let Some(pixels) = self.pixels.take() else { return Ok(false) };
        frame.copy_from_slice(&pixels);
        Ok(true)
    }
}

impl Decoded {
    /// Reads a whole picture, and turns it as its EXIF orientation says.
    pub fn read(mut input: Input) -> Result<Self> {
        ensure!(
            input.kind != Kind::Y4m,
            "cannot read {}: it is a video, not a picture",
            input.name
        );
        let image =
            read_upright(&mut input).with_context(|| format!("cannot read {}", input.name))?;
        let size = Size::new(image.width().into(), image.height().into())?;
        let colour = image.color();
        Ok(match colour {
            ColorType::L8 | ColorType::La8 | ColorType::Rgb8 | ColorType::Rgba8 => {
                Self::Narrow(Picture::new(size, colour, image.into_bytes()))
            }
            ColorType::L16 => {
                Self::Wide(Picture::new(size, colour, image.into_luma16().into_raw()))
            }
            ColorType::La16 => {
                Self::Wide(Picture::new(size, colour, image.into_luma_alpha16().into_raw()))
            }
            ColorType::Rgb16 => {
                Self::Wide(Picture::new(size, colour, image.into_rgb16().into_raw()))
            }
            _ => Self::Wide(Picture::new(size, ColorType::Rgba16, image.into_rgba16().into_raw())),
        })
    }

    /// Its size, and three bytes for each pixel.
    pub fn into_rgb(self) -> (Size, Vec<u8>) {
        let (format, bytes) = match self {
            Self::Narrow(Picture { format, pixels }) => (format, pixels.unwrap_or_default()),
            Self::Wide(Picture { format, pixels }) => {
                let narrow = |&it: &u16| u8::saturating_from((u64::from(it) + 128) / 257);
                (format, pixels.iter().flatten().map(narrow).collect())
            }
        };
        (
            format.size,
            if format.channels == 3 {
                bytes
            } else {
                bytes.into_iter().flat_map(|it| [it; 3]).collect()
            },
        )
    }
}

fn read_upright(input: &mut Input) -> Result<DynamicImage> {
    let mut file = Vec::new();
    input.bytes.read_to_end(&mut file)?;
    let (mut image, exif) =
        if input.kind == Kind::Png { decode_png(&file)? } else { decode_jpeg(&file)? };
    if let Some(orientation) = exif.and_then(|exif| Orientation::from_exif_chunk(&exif)) {
        image.apply_orientation(orientation);
    }
    Ok(image)
}

/// A picture as it is stored, and its EXIF data.
type Stored = (DynamicImage, Option<Vec<u8>>);

fn decode_png(file: &[u8]) -> Result<Stored> {
    let explain = |error| match error {
        png::DecodingError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
            anyhow!("the PNG is truncated")
        }
        error => anyhow!("the PNG is damaged: {error}"),
    };
    // `image` stops at the last pixel, so a quick pass checks the file from its header to its end.
    let mut chunks = png::Decoder::new(Cursor::new(file));
    let (width, height) = chunks.read_header_info().map_err(explain)?.size();
    Size::new(width.into(), height.into())?;
    chunks.set_limits(png::Limits { bytes: 1 << 31 });
    let mut chunks = chunks.read_info().map_err(explain)?;
    chunks.finish().map_err(explain)?;
    let exif = chunks.info().exif_metadata.as_deref().map(Vec::from);

    let image = PngDecoder::new(Cursor::new(file)).and_then(DynamicImage::from_decoder);
    Ok((image.context("the PNG is damaged")?, exif))
}

/// `image` uses the same decoder, but in a lenient mode that fills in whatever is missing.
fn decode_jpeg(file: &[u8]) -> Result<Stored> {
    let explain = |error: DecodeErrors| {
        if error.is_recoverable_eof() {
            anyhow!("the JPEG is truncated")
        } else {
            anyhow!("the JPEG is damaged, truncated or of an unsupported kind: {error}")
        }
    };
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(Cursor::new(jpeg::tidy(file)?), options);
    decoder.decode_headers().map_err(explain)?;
    let header = decoder.info().context("the JPEG has no header")?;
    let (width, height) = (u32::from(header.width), u32::from(header.height));
    Size::new(width.into(), height.into())?;

    let image = if decoder.input_colorspace() == Some(ColorSpace::Luma) {
        decoder.set_options(options.jpeg_set_out_colorspace(ColorSpace::Luma));
        GrayImage::from_raw(width, height, decoder.decode().map_err(explain)?).map(Into::into)
    } else {
        RgbImage::from_raw(width, height, decoder.decode().map_err(explain)?).map(Into::into)
    };
    Ok((image.context("the JPEG has too few pixels")?, decoder.exif().cloned()))
}
