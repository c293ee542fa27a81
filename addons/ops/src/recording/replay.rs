//! The operator that plays a recording.

use std::fmt;
use std::marker::PhantomData;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use hsdk_core::ElementType;
use hsdk_core::prelude::*;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};

use super::format::{Description, Header};
use super::reader::Reader;
use crate::checks::require;

/// Emits the tensors that a [`Record`](crate::Record) has kept, bit for bit, and then ends.
///
/// Each has its recorded extents, ids and flags. Their capture times are as far apart as they were, from the first activation on.
/// It waits for each of those times without holding up its partition, and skips nothing if it is late.
#[operator(trigger = on_readable(&self.timer))]
#[output(output: Tensor<T, S, M>, shape = typed::<S>(&self.reader.description.extents))]
pub struct Replay<T: Element, S: Shape, M: Memory = Device> {
    path: PathBuf,
    reader: Reader,
    /// What it has read ahead. An error waits here until the tensor before it has gone its way.
    next: Result<Option<Header>, String>,
    elements: Vec<T>,
    is_paced: bool,
    origin: Arc<Origin>,
    /// It is readable from when the next tensor is due.
    timer: OwnedFd,
    types: PhantomData<(S, M)>,
}

/// The recorded time that the start of playing stands for.
struct Origin {
    recorded: AtomicU64,
    played: OnceLock<Instant>,
}

impl<T: Element, S: Shape, M: Memory> Replay<T, S, M> {
    /// Opens a recording, which must hold tensors of this element type and rank.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::read(path).map_err(|error| blame(path, error).into())
    }

    fn read(path: &Path) -> Result<Self> {
        let (reader, wanted) = (Reader::open(path)?, ElementType::of::<T>());
        let Description { element, extents } = &reader.description;
        require(
            *element == wanted,
            format_args!("it holds tensors of `{element}`, not of `{wanted}`"),
        )?;
        require(
            S::extents(extents).is_some(),
            format_args!(
                "its tensors are {extents:?}, and so not of rank {}",
                S::Extents::default().as_ref().len()
            ),
        )?;
        if !reader.is_complete() {
            tracing::warn!(path = %path.display(), "the recording was never closed, and ends at its last whole tensor");
        }
        let mut this = Self {
            path: path.into(),
            reader,
            next: Ok(None),
            elements: Vec::new(),
            is_paced: true,
            origin: Arc::new(Origin { recorded: u64::MAX.into(), played: OnceLock::new() }),
            timer: timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?,
            types: PhantomData,
        };
        this.read_ahead();
        this.lower_origin();
        this.wake_after(Duration::ZERO)?;
        Ok(this)
    }

    /// Emits each tensor as soon as there is room for it. Capture times then lie in the future.
    #[must_use]
    pub fn full_speed(self) -> Self {
        Self { is_paced: false, ..self }
    }

    /// Plays on one timeline with another recording, and with all that are in step with that. The earliest of them starts at once.
    #[must_use]
    pub fn in_step_with<U: Element, Z: Shape, N: Memory>(
        mut self,
        other: &Replay<U, Z, N>,
    ) -> Self {
        self.origin = Arc::clone(&other.origin);
        self.lower_origin();
        self
    }

    /// Whether the file was closed. One whose writer was killed was not, and plays up to its last whole tensor.
    pub fn is_complete(&self) -> bool {
        self.reader.is_complete()
    }

    fn lower_origin(&self) {
        if let Ok(Some(first)) = &self.next {
            self.origin.recorded.fetch_min(first.time, Relaxed);
        }
    }

    fn read_ahead(&mut self) {
        let next = self.reader.next(|bytes| {
            self.elements.resize(bytes.len() / size_of::<T>(), T::zeroed());
            bytemuck::cast_slice_mut(&mut self.elements).copy_from_slice(bytes);
        });
        self.next = next.map_err(|error| blame(&self.path, error));
    }

    fn capture_time(&self, header: &Header) -> Instant {
        let (recorded, played) =
            (self.origin.recorded.load(Relaxed), *self.origin.played.get_or_init(Instant::now));
        let [later, earlier] =
            [header.time.saturating_sub(recorded), recorded.saturating_sub(header.time)]
                .map(Duration::from_nanos);
        (played + later).checked_sub(earlier).unwrap_or(played)
    }

    fn wake_after(&self, delay: Duration) -> Result<()> {
        // Zero would turn the timer off.
        let (it_value, it_interval) =
            (delay.max(Duration::from_nanos(1)).try_into()?, Duration::ZERO.try_into()?);
        timerfd_settime(
            &self.timer,
            TimerfdTimerFlags::empty(),
            &Itimerspec { it_interval, it_value },
        )?;
        Ok(())
    }

    /// Sets the timer, if the next tensor is not due yet.
    fn waits(&self) -> Result<bool> {
        let next = self.next.iter().flatten().next().filter(|_| self.is_paced);
        let delay =
            next.and_then(|it| self.capture_time(it).checked_duration_since(Instant::now()));
        delay.map_or(Ok(false), |delay| self.wake_after(delay).map(|()| true))
    }
}

impl<T: Element, S: Shape, M: Memory> Compute for Replay<T, S, M> {
    fn compute(&mut self, mut io: Self::Ports<'_>, cx: &mut Activation<'_>) -> Result<()> {
        if self.waits()? {
            return Ok(());
        }
        let Some(header) = self.next.as_ref().map_err(Failure::msg)? else {
            cx.finish();
            return Ok(());
        };
        let tensor = io.output.loan_shaped(typed::<S>(&header.extents))?;
        cx.upload(&self.elements, &tensor)?;
        let mut metadata = Metadata::new(header.frame_id, self.capture_time(header));
        (metadata.sequence, metadata.flags) = (header.sequence, header.flags);
        io.output.emit_with(tensor, metadata)?;
        self.read_ahead();
        self.waits().map(drop)
    }
}

impl<T: Element, S: Shape, M: Memory> fmt::Debug for Replay<T, S, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay").field("path", &self.path).finish_non_exhaustive()
    }
}

fn typed<S: Shape>(extents: &[usize]) -> S::Extents {
    S::extents(extents).expect("the rank has been checked")
}

/// The element type with which [`Replay`] can open a recording.
pub fn recorded_element(path: impl AsRef<Path>) -> Result<ElementType> {
    let path = path.as_ref();
    Ok(Reader::open(path).map_err(|error| blame(path, error))?.description.element)
}

fn blame(path: &Path, error: impl fmt::Display) -> String {
    format!("cannot replay `{}`: {error}", path.display())
}
