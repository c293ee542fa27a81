//! Reads raw IQ samples, on a scale of -1 to 1.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use hsdk_core::Complex;
use hsdk_examples::tell;
use indicatif::{ProgressBar, ProgressStyle};

/// No radio gives more, and the power of this is still finite. Integers that are taken for floats give far more.
const MAX_FLOAT: f32 = 1e10;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Format {
    /// Two floats, as from GNU Radio and gqrx
    #[value(aliases = ["fc32", "cfile", "cf32_le"])]
    Cf32,
    /// Two signed 16-bit integers, as from a USRP or a bladeRF
    #[value(aliases = ["cs16", "sc16", "ci16_le"])]
    Ci16,
    /// Two bytes around 127.5, as from an RTL-SDR
    Cu8,
}

impl Format {
    fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_other =
            ["cs8", "ci8", "sc8", "cu16", "cs32", "ci32", "cf64", "fc64"].contains(&&*extension);
        ensure!(!is_other, "its name says {extension}, but the formats are cf32, ci16 and cu8");
        Ok(Self::from_str(&extension, false).unwrap_or(Self::Cf32))
    }

    fn bytes(self) -> usize {
        match self {
            Self::Cf32 => 8,
            Self::Ci16 => 4,
            Self::Cu8 => 2,
        }
    }

    fn decode(self, bytes: &[u8], samples: &mut Vec<Complex<f32>>) {
        fn pairs<const N: usize>(
            bytes: &[u8],
            part: impl Fn([u8; N]) -> f32,
        ) -> impl Iterator<Item = Complex<f32>> {
            bytes
                .as_chunks()
                .0
                .as_chunks()
                .0
                .iter()
                .map(move |&[i, q]| Complex::new(part(i), part(q)))
        }
        match self {
            Self::Cf32 => samples.extend(pairs(bytes, f32::from_le_bytes)),
            Self::Ci16 => {
                samples.extend(pairs(bytes, |it| f32::from(i16::from_le_bytes(it)) / 32768.0));
            }
            Self::Cu8 => samples.extend(pairs(bytes, |[it]| f32::from(it) / 127.5 - 1.0)),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("none is skipped").get_name())
    }
}

pub(crate) struct Samples {
    /// What messages call it.
    pub(crate) name: String,
    pub(crate) format: Format,
    /// How many have been read.
    pub(crate) count: u64,
    /// `None` once it has ended.
    file: Option<Box<dyn Read>>,
}

impl Samples {
    pub(crate) fn open(path: &Path, format: Option<Format>) -> Result<Self> {
        let name =
            if path == "-" { "standard input".into() } else { format!("`{}`", path.display()) };
        let opened = format
            .map_or_else(|| Format::of(path), Ok)
            .and_then(|format| Ok((format, with_progress(path)?)));
        let (format, file) = opened.with_context(|| format!("cannot read {name}"))?;
        Ok(Self { name, format, count: 0, file: Some(file) })
    }

    /// Adds samples until the block has so many, or the file ends.
    pub(crate) fn fill(&mut self, block: &mut Vec<Complex<f32>>, len: usize) -> Result<()> {
        self.read(block, len).with_context(|| format!("cannot read {}", self.name))
    }

    fn read(&mut self, block: &mut Vec<Complex<f32>>, len: usize) -> Result<()> {
        let Some(file) = &mut self.file else { return Ok(()) };
        let (before, wanted) = (block.len(), (len - block.len()) * self.format.bytes());
        let mut bytes = Vec::with_capacity(wanted);
        if file.take(wanted as u64).read_to_end(&mut bytes)? < wanted {
            self.file = None;
        }
        let is_wav =
            matches!(bytes.get(..4), Some(b"RIFF" | b"RF64")) && bytes.get(8..12) == Some(b"WAVE");
        ensure!(
            self.count > 0 || !is_wav,
            "it is a WAV file, not raw samples; `sox FILE -t raw -` takes its header off"
        );

        self.format.decode(&bytes, block);
        let is_sound = |it: &Complex<f32>| it.re.abs() <= MAX_FLOAT && it.im.abs() <= MAX_FLOAT;
        if let Some(place) = block[before..].iter().position(|it| !is_sound(it)) {
            let (number, Complex { re, im }) = (self.count + place as u64, block[before + place]);
            bail!(
                "sample {number} is ({re:e}, {im:e}); if the file is not cf32, say what it is with `--format`"
            );
        }
        self.count += (block.len() - before) as u64;
        if !bytes.len().is_multiple_of(self.format.bytes()) {
            tell(format_args!(
                "warning: {} ends within a sample of {}, which is left out",
                self.name, self.format
            ));
        }
        Ok(())
    }
}

/// The bar shows on standard error if that is a terminal, until the reader is dropped.
fn with_progress(path: &Path) -> Result<Box<dyn Read>> {
    if path == "-" {
        let bar =
            ProgressBar::no_length().with_style(ProgressStyle::with_template("{spinner} {bytes}")?);
        return Ok(Box::new(bar.wrap_read(io::stdin())));
    }
    let file = File::open(path)?;
    let bar = ProgressBar::new(file.metadata()?.len());
    Ok(Box::new(
        bar.with_style(ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}")?)
            .wrap_read(file),
    ))
}
