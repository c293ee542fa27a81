//! The operator that writes a recording.

use std::fmt;
use std::fs::{self, File};
use std::io::BufWriter;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use hsdk_core::ElementType;
use hsdk_core::prelude::*;
use mcap::records::MessageHeader;
use mcap::{WriteOptions, Writer};

use super::format::{Description, ENCODING, encode};

/// Writes each tensor that it gets to a new MCAP file, with its ids, flags and capture time. [`Replay`](crate::Replay) reads that.
///
/// Each has been handed to the system when its activation ends, so a process that is killed loses none. A file that exists
/// is never overwritten: the run fails at start-up. A restart goes on in the same file.
#[operator]
#[input(input: Tensor<T, S, M, L>)]
pub struct Record<T: Element, S: Shape, M: Memory, L: Layout> {
    path: PathBuf,
    /// From `setup` until it has been closed, or has failed.
    file: Option<OpenFile>,
    message: Vec<u8>,
    types: PhantomData<(T, S, M, L)>,
}

struct OpenFile {
    writer: Writer<BufWriter<File>>,
    channel: u16,
    messages: u64,
}

impl<T: Element, S: Shape, M: Memory, L: Layout> Record<T, S, M, L> {
    /// The file is made at start-up. The types are inferred from its edge.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), file: None, message: Vec::new(), types: PhantomData }
    }

    fn blame(&self, error: impl fmt::Display) -> Failure {
        Failure::msg(format_args!("cannot record to `{}`: {error}", self.path.display()))
    }

    fn create(&self, description: &Description) -> Result<OpenFile> {
        let options = WriteOptions::new().library(concat!("hsdk ", env!("CARGO_PKG_VERSION")));
        // A chunk would keep messages back, and an index would grow for as long as it records.
        let file = BufWriter::new(File::create_new(&self.path)?);
        let mut writer = options.use_chunks(false).create(file)?;
        let topic = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let channel = writer.add_channel(0, &topic, ENCODING, &description.to_metadata())?;
        writer.flush()?;
        Ok(OpenFile { writer, channel, messages: 0 })
    }

    fn close(&mut self) -> Result<()> {
        let Some(OpenFile { mut writer, .. }) = self.file.take() else { return Ok(()) };
        let finished = writer.finish();
        let file = writer.into_inner().into_inner().map_err(|it| self.blame(it.error()));
        finished.map_err(|it| self.blame(Failure::from(it)))?;
        file?.sync_all().map_err(|it| self.blame(it))
    }
}

impl<T: Element, S: Shape, M: Memory, L: Layout> Compute for Record<T, S, M, L> {
    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        let description =
            Description { element: ElementType::of::<T>(), extents: cx.extents("input")?.to_vec() };
        self.file = Some(self.create(&description).map_err(|it| self.blame(it))?);
        Ok(())
    }

    fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
        let tensor = io.input.receive()?;
        let (metadata, extents, strides) = (tensor.metadata(), tensor.extents(), tensor.strides());
        let (elements, time) = (cx.download(&tensor)?, since_1970(metadata.capture_time)?);
        encode(&mut self.message, time, metadata, extents.as_ref(), |message| {
            append_without_gaps(message, &elements, extents.as_ref(), strides.as_ref());
        });

        let mut file = self.file.take().ok_or_else(|| self.blame("an earlier write has failed"))?;
        let header = MessageHeader {
            channel_id: file.channel,
            sequence: file.messages as u32,
            log_time: time,
            publish_time: time,
        };
        let written = file
            .writer
            .write_to_known_channel(&header, &self.message)
            .and_then(|()| file.writer.flush());
        if let Err(error) = written {
            // Half a message with an ending behind it would be damage. Without one the file is only cut off.
            drop(file.writer.into_inner());
            return Err(self.blame(Failure::from(error)));
        }
        file.messages += 1;
        self.file = Some(file);
        Ok(())
    }

    fn end_of_stream(&mut self, _: Self::Ports<'_>, _: &mut Activation<'_>) -> Result<()> {
        self.close()
    }
}

/// After a stop or a failure. `stop` cannot close the file, since a restart may follow it.
impl<T: Element, S: Shape, M: Memory, L: Layout> Drop for Record<T, S, M, L> {
    fn drop(&mut self) {
        // A run that has failed to start must leave nothing that would refuse the next.
        let closed = match self.file.take_if(|file| file.messages == 0) {
            Some(_) => fs::remove_file(&self.path).map_err(|it| self.blame(it)),
            None => self.close(),
        };
        if let Err(error) = closed {
            tracing::warn!("{error}");
        }
    }
}

impl<T: Element, S: Shape, M: Memory, L: Layout> fmt::Debug for Record<T, S, M, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record").field("path", &self.path).finish_non_exhaustive()
    }
}

/// In nanoseconds. The system's clock is read once, so all recordings of a process agree, and none sees it being set.
fn since_1970(time: Instant) -> Result<u64> {
    static CLOCKS: LazyLock<(Instant, SystemTime)> =
        LazyLock::new(|| (Instant::now(), SystemTime::now()));
    let (instant, system) = *CLOCKS;
    let time =
        system + time.saturating_duration_since(instant) - instant.saturating_duration_since(time);
    Ok(time.duration_since(SystemTime::UNIX_EPOCH)?.as_nanos().try_into()?)
}

/// Appends a tensor's elements in row-major order.
fn append_without_gaps<T: Element>(
    message: &mut Vec<u8>,
    elements: &[T],
    extents: &[usize],
    strides: &[usize],
) {
    let dense = |len, (&extent, &stride): (&usize, &usize)| {
        (stride == len || extent == 1).then_some(len * extent)
    };
    match extents.iter().zip(strides).rev().try_fold(1, dense) {
        _ if extents.contains(&0) => {}
        Some(len) => message.extend_from_slice(bytemuck::cast_slice(&elements[..len])),
        None => (0..extents[0]).for_each(|place| {
            append_without_gaps(
                message,
                &elements[place * strides[0]..],
                &extents[1..],
                &strides[1..],
            );
        }),
    }
}
