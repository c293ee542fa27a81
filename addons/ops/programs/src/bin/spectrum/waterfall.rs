//! Draws the spectrum over time, in a picture whose size does not grow with the recording.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hsdk_examples::{Staged, percentile, tell};

use crate::segments::Segments;

const MAX_WIDTH: usize = 4096;
const MAX_HEIGHT: usize = 1024;
/// The least and the most decibels between the darkest colour and the brightest.
const SPAN_DB: [f64; 2] = [20.0, 100.0];

pub(crate) struct Waterfall {
    path: PathBuf,
    file: (File, Option<Staged>),
    bins: usize,
    lines: Vec<Line>,
    /// It doubles whenever the lines would become too many.
    segments_per_line: usize,
    segments: usize,
}

/// Sums over some segments.
struct Line {
    powers: Vec<f64>,
    weight: f64,
}

impl Line {
    fn add(&mut self, powers: impl Iterator<Item = f64>, weight: f64) {
        self.powers.iter_mut().zip(powers).for_each(|(sum, power)| *sum += power);
        self.weight += weight;
    }
}

impl Waterfall {
    /// No regular file changes until it is saved.
    pub(crate) fn create(path: &Path, segments: Segments) -> Result<Self> {
        let is_png = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("png"));
        ensure!(is_png, "the waterfall is a PNG, so `{}` should end in .png", path.display());
        let file =
            Staged::open(path).with_context(|| format!("cannot write `{}`", path.display()))?;
        Ok(Self {
            path: path.into(),
            file,
            bins: segments.bins,
            lines: Vec::new(),
            segments_per_line: 1,
            segments: 0,
        })
    }

    /// `powers` has a row for each weight, and may have more.
    pub(crate) fn add(&mut self, powers: &[f32], weights: impl Iterator<Item = f64>) {
        let bins_per_pixel = self.bins.div_ceil(MAX_WIDTH);
        for (row, weight) in powers.chunks_exact(self.bins).zip(weights) {
            if self.segments == MAX_HEIGHT * self.segments_per_line {
                self.halve();
            }
            if self.segments.is_multiple_of(self.segments_per_line) {
                self.lines.push(Line {
                    powers: vec![0.0; self.bins.div_ceil(bins_per_pixel)],
                    weight: 0.0,
                });
            }
            let pixels = row
                .chunks(bins_per_pixel)
                .map(|bins| f64::from(bins.iter().copied().fold(0.0, f32::max)));
            self.lines[self.segments / self.segments_per_line].add(pixels, weight);
            self.segments += 1;
        }
    }

    fn halve(&mut self) {
        let mut lines = std::mem::take(&mut self.lines).into_iter();
        while let Some((mut line, next)) = lines.next().zip(lines.next()) {
            line.add(next.powers.into_iter(), next.weight);
            self.lines.push(line);
        }
        self.segments_per_line *= 2;
    }

    pub(crate) fn save(self) -> Result<()> {
        let decibels = |line: &Line| -> Vec<_> {
            line.powers.iter().map(|it| (10.0 * (it / line.weight).log10()).max(-400.0)).collect()
        };
        let levels: Vec<_> = self.lines.iter().flat_map(decibels).collect();
        let sorted = &mut levels.clone();
        let (noise, brightest) = (percentile(sorted, 25), percentile(sorted, 100));
        let darkest = noise.max(brightest - SPAN_DB[1]);
        let span = (brightest - darkest).max(SPAN_DB[0]);
        let pixels: Vec<_> =
            levels.iter().map(|it| ((it - darkest) / span * 255.0).round() as u8).collect();

        self.write(&pixels).with_context(|| format!("cannot write `{}`", self.path.display()))?;
        tell(format_args!(
            "the waterfall goes from black at {darkest:.0} dB to yellow at {:.0} dB",
            darkest + span
        ));
        Ok(())
    }

    fn write(&self, pixels: &[u8]) -> Result<()> {
        let (mut bytes, height) = (Vec::new(), self.lines.len());
        let mut encoder =
            png::Encoder::new(&mut bytes, (pixels.len() / height).try_into()?, height.try_into()?);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(
            (0..256)
                .flat_map(|it| colorous::INFERNO.eval_rational(it, 256).as_array())
                .collect::<Vec<_>>(),
        );
        let mut writer = encoder.write_header()?;
        writer.write_image_data(pixels)?;
        writer.finish()?;

        let (file, staged) = &self.file;
        (&*file).write_all(&bytes)?;
        // Some file systems report a full disk only when it is synchronised.
        Ok(staged.iter().try_for_each(|staged| file.sync_all().and_then(|()| staged.commit()))?)
    }
}
