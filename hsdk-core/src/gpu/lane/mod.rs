//! A partition's streams, with the bookkeeping that makes it safe to put work on them.
//!
//! All work reaches a back end through here. The lane admits each operand, orders the work behind
//! whatever other streams do to it, and notes what others will have to wait for.

mod transfers;

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use super::holdings::Holdings;
use super::mirrors::Mirrors;
use super::probe::{Probe, Row, Spans};
use super::program::Program;
use super::track::{Track, TrackId};
use super::{KernelCode, Operation};
use crate::backend::{Device, DeviceStream, Executor, KernelSupply};
use crate::error::{Code, Error, Result};
use crate::execution::Backend;
use crate::sync::Signal;
use crate::tensor::{Access, MemoryKind, Operand, Role, Storage, StorageId};
use crate::tensor::{Stream, TensorSpec, Timeline, Timelines, Usage};

pub(crate) struct Lane {
    /// `None` in a partition that is bound to no GPU.
    gpu: Option<Attached>,
    backend: Backend,
    timelines: Timelines,
    partition: usize,
    /// Where the latest submission went, if the scheduler has not been told yet.
    news: Option<TrackId>,
    /// While set, loading a kernel or allocating is an error.
    pub(crate) sealed: bool,
    loaded_maps: HashSet<Arc<Program>>,
    loaded_kernels: HashSet<[u8; 32]>,
}

struct Attached {
    holdings: Holdings,
    /// The buffers that more than the main track may touch.
    shared_buffers: HashMap<StorageId, Usage>,
    /// Last, because they keep the context current in which the rest is released.
    tracks: Vec<Track>,
}

/// A partition's device, and by track its stream there, after the index of its timeline.
#[derive(Clone)]
pub(crate) struct Attachment {
    pub(crate) device: Arc<dyn Device>,
    pub(crate) streams: Vec<(usize, Arc<dyn DeviceStream>)>,
}

/// `None` if the order of one stream is enough for it.
fn usage_of<'a>(operand: &'a Operand, buffers: &'a HashMap<StorageId, Usage>) -> Option<&'a Usage> {
    match &operand.storage.role {
        Role::Slot(usage) => Some(usage),
        Role::Buffer(_) => buffers.get(&operand.id()),
        Role::Param(_) | Role::Untracked => None,
    }
}

fn no_gpu() -> Error {
    Error::new(Code::Unsupported, "its partition is bound to no GPU, so it can do no GPU work")
}

impl Lane {
    /// Makes the calling thread the one that fills the partition's streams.
    pub(crate) fn open(
        backend: Backend,
        attachment: Option<Attachment>,
        kernels: &KernelSupply,
        timelines: Timelines,
        partition: usize,
        signal: &Arc<Signal>,
    ) -> Result<Self, Error> {
        let attach = |Attachment { device, streams }| -> Result<_, Error> {
            let tracks = streams.into_iter().map(|(timeline, stream)| {
                Ok(Track::new(&timelines, timeline, kernels.executor(stream)?))
            });
            let (holdings, shared_buffers) = (Holdings::new(device, signal), HashMap::new());
            Ok(Attached { holdings, shared_buffers, tracks: tracks.collect::<Result<_, Error>>()? })
        };
        Ok(Self {
            gpu: attachment.map(attach).transpose()?,
            backend,
            timelines,
            partition,
            news: None,
            sealed: false,
            loaded_maps: HashSet::new(),
            loaded_kernels: HashSet::new(),
        })
    }

    pub(crate) fn backend(&self) -> Backend {
        self.backend
    }

    #[cfg(feature = "cudarc")]
    pub(crate) fn device(&mut self) -> Result<crate::tensor::DeviceId, Error> {
        Ok(self.attached()?.holdings.device.id())
    }

    pub(crate) fn timeline(&self) -> &Timeline {
        &self.timelines[self.partition]
    }

    pub(crate) fn has_news(&self) -> bool {
        self.news.is_some()
    }

    /// The track of the latest submission since the last call, or else the main one.
    pub(crate) fn take_news(&mut self) -> TrackId {
        self.news.take().unwrap_or(TrackId::MAIN)
    }

    /// The index of a track's timeline.
    pub(crate) fn timeline_index(&self, track: TrackId) -> usize {
        self.gpu.as_ref().map_or(self.partition, |gpu| gpu.tracks[track.0].timeline)
    }

    pub(crate) fn timeline_of(&self, track: TrackId) -> &Timeline {
        &self.timelines[self.timeline_index(track)]
    }

    /// By track.
    pub(crate) fn timelines(&self) -> impl Iterator<Item = &Timeline> {
        let count = self.gpu.as_ref().map_or(1, |gpu| gpu.tracks.len());
        (0..count).map(|track| self.timeline_of(TrackId(track)))
    }

    fn attached(&mut self) -> Result<&mut Attached, Error> {
        self.gpu.as_mut().ok_or_else(no_gpu)
    }

    pub(super) fn executor(&mut self, track: TrackId) -> Result<&mut dyn Executor, Error> {
        Ok(&mut *self.attached()?.tracks[track.0].executor)
    }

    /// Nothing can come between the rings of a resident stream, so that gets none.
    pub(crate) fn attach_probes(&mut self, spans: &Spans) -> Result<(), Error> {
        for (index, track) in self.gpu.iter_mut().flat_map(|gpu| &mut gpu.tracks).enumerate() {
            let timeline = &self.timelines[track.timeline];
            if !timeline.is_resident {
                let row = Row::Stream { partition: self.partition, track: index };
                track.probe = Some(Probe::new(&timeline.stream, row, spans.clone())?);
            }
        }
        Ok(())
    }

    fn probes(&mut self) -> impl Iterator<Item = &mut Probe> {
        self.gpu.iter_mut().flat_map(|gpu| &mut gpu.tracks).filter_map(|track| track.probe.as_mut())
    }

    pub(crate) fn attribute_work_to(&mut self, task: Option<usize>) {
        self.probes().for_each(|probe| probe.task = task);
    }

    pub(crate) fn read_probes(&mut self) -> Result<(), Error> {
        self.probes().try_for_each(Probe::read_all)
    }

    /// A guard under which users' code may do things that would spoil another thread's capture.
    pub(crate) fn hold_off_captures(&self) -> Option<Box<dyn Any>> {
        self.gpu.as_ref().map(|gpu| gpu.holdings.device.hold_off_captures())
    }

    /// Storage that only this lane will touch. It gets its memory when it is first used.
    pub(crate) fn new_slot(&self, spec: &TensorSpec, memory: MemoryKind) -> Arc<Storage> {
        Storage::slot(spec, memory, Usage::new(&self.timelines, self.partition))
    }

    /// Refuses more device memory than is free. Without a GPU, the work itself will be refused.
    pub(crate) fn check_free(&self, bytes: usize) -> Result<(), Error> {
        let device = self.gpu.as_ref().map(|gpu| &gpu.holdings.device);
        device.map_or(Ok(()), |device| device.check_free(MemoryKind::Device, bytes))
    }

    /// Refuses a slot that this thread may not touch in this way.
    fn check_slot(&self, usage: &Usage, access: Access) -> Result<()> {
        if !Arc::ptr_eq(&usage.timelines, &self.timelines) {
            return Err("a sample or loan of another session cannot be used here".into());
        }
        if usage.home != self.partition && (access == Access::Write || usage.on_loan.load(Acquire))
        {
            return Err("a loan of another partition cannot be used here; emit it first".into());
        }
        Ok(())
    }

    /// Makes `storage` usable on this stream, for as long as any work on it may run.
    pub(crate) fn admit(&mut self, storage: &Arc<Storage>, access: Access) -> Result<()> {
        if let Role::Slot(usage) = &storage.role {
            self.check_slot(usage, access)?;
        }
        let gpu = self.gpu.as_mut().ok_or_else(no_gpu)?;
        Ok(gpu.holdings.admit(storage, access, &self.timelines[self.partition], self.sealed)?)
    }

    /// Lets go of the imported tensors that have been dropped, once the work on them is done.
    #[inline]
    pub(crate) fn give_back(&mut self) -> Result<(), Error> {
        let Some(gpu) = &mut self.gpu else { return Ok(()) };
        gpu.holdings.give_back(&self.timelines[self.partition])
    }

    /// Gives a track its own copy of each parameter among these.
    pub(super) fn mirror<'a>(
        &mut self,
        track: TrackId,
        operands: impl Iterator<Item = (&'a Operand, Access)>,
    ) -> Result<()> {
        for (param, _) in operands.filter(|(operand, _)| operand.is_param()) {
            if self.attached()?.tracks[track.0].mirrors.find(param).is_none() {
                self.release_mirrors(track)?;
                let copy = Mirrors::storage_for(param, self.timeline_of(track));
                self.admit(&copy, Access::Write)?;
                let Track { mirrors, executor, .. } = &mut self.attached()?.tracks[track.0];
                mirrors.add(param, copy, &mut **executor)?;
            }
        }
        Ok(())
    }

    /// Frees the copies of dropped parameters, so that making one per activation does not leak.
    fn release_mirrors(&mut self, track: TrackId) -> Result<(), Error> {
        let copies = self.attached()?.tracks[track.0].mirrors.take_orphans();
        if !copies.is_empty() {
            self.timeline_of(track).synchronize()?;
            let holdings = &mut self.attached()?.holdings;
            copies.iter().for_each(|copy| holdings.release(copy));
        }
        Ok(())
    }

    /// What a track's work names in the operand's place.
    pub(super) fn local(&self, track: TrackId, operand: &Operand) -> Operand {
        let copy = self.gpu.as_ref().and_then(|gpu| gpu.tracks[track.0].mirrors.find(operand));
        copy.unwrap_or_else(|| operand.clone())
    }

    /// From now on orders the work on the buffers among these, if they will be used on another track
    /// than the main one. They must outlive all work of this lane.
    pub(super) fn share_buffers_with<'a>(
        &mut self,
        track: TrackId,
        operands: impl Iterator<Item = &'a Operand>,
    ) -> Result<(), Error> {
        if track == TrackId::MAIN {
            return Ok(());
        }
        // What `setup` did to them has left no stamp.
        self.timeline().wait(self.timeline().submitted())?;
        let (timelines, home) = (self.timelines.clone(), self.partition);
        let shared = &mut self.attached()?.shared_buffers;
        for buffer in operands.filter(|it| matches!(it.storage.role, Role::Buffer(_))) {
            shared.entry(buffer.id()).or_insert_with(|| Usage::new(&timelines, home));
        }
        Ok(())
    }

    /// Orders one submission on admitted operands, lets `enqueue` make it, and counts it.
    pub(super) fn submit<'a, E: From<Error>>(
        &mut self,
        track: TrackId,
        operands: impl Iterator<Item = (&'a Operand, Access)>,
        enqueue: impl FnOnce(&mut dyn Executor, &dyn Stream) -> Result<(), E>,
    ) -> Result<(), E> {
        self.news = Some(track);
        let Attached { shared_buffers, tracks, .. } = self.gpu.as_mut().ok_or_else(no_gpu)?;
        let touched = operands
            .filter_map(|(operand, access)| Some((usage_of(operand, shared_buffers)?, access)));
        tracks[track.0].submit(&self.timelines, touched, enqueue)
    }

    /// Loads the operation's kernel, so that running it compiles nothing.
    pub(crate) fn prepare(&mut self, operation: &Operation<'_>) -> Result<(), Error> {
        match operation {
            Operation::Map(map) if !self.loaded_maps.contains(&map.program) => {
                self.refuse_if_sealed("a `map`")?;
                self.loaded_maps.insert(Arc::clone(&map.program));
            }
            Operation::Launch { kernel, .. } => self.note_kernel(kernel)?,
            _ => {}
        }
        self.prepare_on(TrackId::MAIN, operation)
    }

    pub(super) fn prepare_on(
        &mut self,
        track: TrackId,
        operation: &Operation<'_>,
    ) -> Result<(), Error> {
        self.executor(track)?.prepare(operation)
    }

    pub(crate) fn prepare_kernel(&mut self, kernel: &KernelCode) -> Result<(), Error> {
        self.note_kernel(kernel)?;
        self.executor(TrackId::MAIN)?.prepare_kernel(kernel)
    }

    fn note_kernel(&mut self, kernel: &KernelCode) -> Result<(), Error> {
        if !self.loaded_kernels.contains(&kernel.digest) {
            self.refuse_if_sealed(format_args!("kernel `{}`", kernel.name))?;
            self.loaded_kernels.insert(kernel.digest);
        }
        Ok(())
    }

    fn refuse_if_sealed(&self, what: impl std::fmt::Display) -> Result<(), Error> {
        if !self.sealed {
            return Ok(());
        }
        let cure = "prepare it, or run it once, in `setup`";
        let message = format!("the `real_time` profile loads {what} only at start-up; {cure}");
        Err(Error::new(Code::NotAdmitted, message))
    }

    /// Gives memory to all that the operation names apart from slots, and loads its kernel.
    pub(crate) fn rehearse(&mut self, operation: &Operation<'_>) -> Result<()> {
        self.mirror(TrackId::MAIN, operation.operands())?;
        let mut owned =
            operation.operands().filter(|(it, _)| !matches!(it.storage.role, Role::Slot(_)));
        owned.try_for_each(|(operand, access)| self.admit(&operand.storage, access))?;
        Ok(self.prepare(operation)?)
    }

    pub(crate) fn run(&mut self, operation: &Operation<'_>) -> Result<()> {
        if operation.operands().any(|(operand, _)| operand.is_param()) {
            self.mirror(TrackId::MAIN, operation.operands())?;
            return self.run(&operation.rebound(|operand| self.local(TrackId::MAIN, operand)));
        }
        operation
            .operands()
            .try_for_each(|(operand, access)| self.admit(&operand.storage, access))?;
        self.prepare(operation)?;
        // SAFETY: the operands were admitted, and `submit` orders the work.
        self.submit(TrackId::MAIN, operation.operands(), |executor, _| unsafe {
            executor.submit(operation)
        })
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        // The fields free memory and unload kernels. After a fault nothing runs any more.
        self.timelines().for_each(|timeline| _ = timeline.settle());
    }
}
