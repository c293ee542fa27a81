//! Encodes a grey PNG.

use std::sync::Arc;

use anyhow::Result;
use image::codecs::png::PngEncoder;
use image::{ColorType, ImageEncoder};

use hsdk_examples::edges::output::{Output, WriteFrames};

/// Writes a frame as a grey PNG.
pub(crate) struct Writer {
    output: Arc<Output>,
}

impl Writer {
    pub(crate) fn new(output: Arc<Output>) -> Self {
        Self { output }
    }
}

impl WriteFrames for Writer {
    fn write(&mut self, frame: &[u8], [height, width]: [usize; 2]) -> Result<()> {
        let mut file = Vec::new();
        let (width, height) = (width.try_into()?, height.try_into()?);
        PngEncoder::new(&mut file).write_image(frame, width, height, ColorType::L8.into())?;
        self.output.write(&file)
    }
}
