//! Members of a region that hand a frame to Vulkan, and that take one from it.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use hsdk_core::interop::{ExternalMemory, Semaphore, SemaphoreKind};
use hsdk_core::prelude::*;

use super::peer::{Exported, Peer, SharedSemaphore};

/// One frame's memory, which the writer and the reader take in turn.
pub struct Link {
    /// The frame.
    pub frame: Exported,
    /// How many `u32`s it has.
    pub words: usize,
    /// The writer signals `n` when frame `n` is there, from 1 on.
    pub ready: SharedSemaphore,
    /// The reader signals `n` when it has done with frame `n`.
    pub taken: SharedSemaphore,
    /// How many frames have passed in earlier sessions.
    pub earlier: u64,
    /// How long hsdk waits for Vulkan.
    pub timeout: Duration,
}

impl Link {
    /// With timeline semaphores. `taken` starts at the number of frames that hsdk may write before Vulkan has read one.
    pub fn new(peer: &mut Peer, words: usize, head_start: u64) -> anyhow::Result<Self> {
        let (frame, ready, taken) =
            (peer.export(words)?, peer.semaphore(Some(0))?, peer.semaphore(Some(head_start))?);
        Ok(Self { frame, words, ready, taken, earlier: 0, timeout: Duration::from_secs(10) })
    }

    fn import(&self, cx: &mut Lifecycle<'_>) -> Result<Imported> {
        let Self { frame, ready, taken, .. } = self;
        let memory = ExternalMemory {
            descriptor: frame.descriptor.as_fd(),
            bytes: frame.bytes,
            is_dedicated: true,
        };
        let timeline = SemaphoreKind::Timeline { after: self.earlier };
        let kind =
            |it: &SharedSemaphore| if it.is_timeline { timeline } else { SemaphoreKind::Binary };
        // SAFETY: the peer has made all three on this device, and touches the frame only between the semaphores.
        unsafe {
            Ok(Imported {
                frame: cx.import_memory(memory, 0, self.words)?,
                ready: cx.import_semaphore("ready", kind(ready), ready.descriptor.as_fd())?,
                taken: cx.import_semaphore("taken", kind(taken), taken.descriptor.as_fd())?,
            })
        }
    }
}

struct Imported {
    frame: Buffer<u32>,
    ready: Semaphore,
    taken: Semaphore,
}

/// Draws a frame straight into Vulkan's memory. Each word is its input times its position, plus that input.
#[operator(capture_eligible)]
#[input(input: Tensor<u32, Shape1<1>>)]
pub struct Export(Arc<Link>, Option<Imported>);

impl Export {
    /// The link needs a head start of one.
    pub fn new(link: &Arc<Link>) -> Self {
        Self(Arc::clone(link), None)
    }
}

impl Capture for Export {
    fn waits_for_semaphores(&self) -> bool {
        true
    }

    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        self.0.import(cx).map(|it| self.1 = Some(it))
    }

    fn record(&self, io: ExportPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let Imported { frame, ready, taken } = self.1.as_ref().ok_or("`setup` has not run")?;
        gpu.wait(taken, self.0.timeout)?;
        gpu.generate(frame, |[i]| io.input.at([0]) * (i.cast::<u32>() + 1))?;
        gpu.signal(ready)
    }
}

/// A source of the least and the greatest word of each of Vulkan's frames.
#[operator(capture_eligible, trigger = on_spin, complete_after = self.frames)]
#[output(output: Tensor<u32, Shape1<2>>)]
pub struct Import {
    link: Arc<Link>,
    frames: u64,
    imported: Option<Imported>,
}

impl Import {
    /// The link needs no head start.
    pub fn new(link: &Arc<Link>, frames: u64) -> Self {
        Self { link: Arc::clone(link), frames, imported: None }
    }
}

impl Capture for Import {
    fn waits_for_semaphores(&self) -> bool {
        true
    }

    fn setup(&mut self, cx: &mut Lifecycle<'_>) -> Result<()> {
        self.link.import(cx).map(|it| self.imported = Some(it))
    }

    fn record(&self, io: ImportPorts<'_>, gpu: &mut Gpu<'_>) -> Result<()> {
        let Imported { frame, ready, taken } =
            self.imported.as_ref().ok_or("`setup` has not run")?;
        gpu.wait(ready, self.link.timeout)?;
        Self::extremes(gpu, frame, io.output)?;
        gpu.signal(taken)
    }
}

impl Import {
    /// What it does with a frame.
    pub fn extremes(
        gpu: &mut Gpu<'_>,
        frame: impl Elements<Item = u32, Place = Device> + Copy,
        output: WriteView<'_, Tensor<u32, Shape1<2>>>,
    ) -> Result<()> {
        gpu.fill(output, 0)?;
        gpu.reduce(Min, frame, [0], output.slice(0..1))?;
        gpu.reduce(Max, frame, [0], output.slice(1..2))
    }
}
