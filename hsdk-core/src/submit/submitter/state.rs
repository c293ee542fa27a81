//! What a submitter holds, and what it tells.

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;

use hsdk_kernel::ir::Program;
use rustc_hash::FxHashMap;

use crate::backend::{Device, DeviceStream, Executor, KernelSupply, host_allocator};
use crate::base::{Backend, Code, Error, Profile};
use crate::order::{StreamId, Timeline, Timelines, Usage};
use crate::submit::gpu_timer::GpuTimer;
use crate::submit::live_storage::LiveStorage;
use crate::submit::param_copies::ParamCopies;
use crate::submit::span::{Row, Spans};
use crate::submit::stream_state::StreamState;
use crate::sync::Signal;
use crate::tensor::{MemoryKind, Operand, Role, ScratchPool, StorageId};

pub(crate) struct Submitter {
    /// `None` in a partition that is bound to no GPU.
    pub(super) gpu: Option<Attached>,
    backend: Backend,
    pub(super) timelines: Timelines,
    /// The partition's own stream. Those of its regions follow it.
    pub(super) main: StreamId,
    /// Where the latest submission went, if the scheduler has not been told yet.
    pub(super) news: Option<StreamId>,
    /// Whose work is being submitted, for the trace. That of hooks is not measured.
    pub(crate) timed_task: Option<usize>,
    /// That of the activation under way. Under `real_time`, loading a kernel or allocating is an error.
    pub(crate) profile: Profile,
    pub(super) loaded: Loaded,
    /// For work outside regions.
    pub(crate) scratch: ScratchPool,
}

/// The kernels that work outside regions has needed so far.
#[derive(Default)]
pub(super) struct Loaded {
    pub(super) programs: HashSet<Arc<Program>>,
    pub(super) kernels: HashSet<[u8; 32]>,
    pub(super) ring: bool,
}

pub(super) struct Attached {
    pub(super) live_storage: LiveStorage,
    pub(super) params: ParamCopies,
    /// The buffers that more than the main stream may touch.
    pub(super) shared_buffers: FxHashMap<StorageId, Usage>,
    /// Last, because they keep the context current in which the rest is released.
    pub(super) streams: Vec<StreamState>,
}

/// A partition's device, and its streams there.
pub(crate) struct Attachment {
    pub(crate) device: Arc<dyn Device>,
    pub(crate) streams: Vec<Arc<dyn DeviceStream>>,
}

/// `None` if the order of one stream is enough for it.
#[inline]
pub(super) fn usage_of<'a>(
    operand: &'a Operand,
    buffers: &'a FxHashMap<StorageId, Usage>,
) -> Option<&'a Usage> {
    match &operand.storage.role {
        Role::Slot(usage) => Some(usage),
        Role::Buffer(_) => buffers.get(&operand.id()),
        Role::Param(_) | Role::Doorbell(_) | Role::Scratch | Role::Untracked => None,
    }
}

#[cold]
pub(super) fn no_gpu() -> Error {
    Error::new(Code::Unsupported, "its partition is bound to no GPU, so it can do no GPU work")
}

impl Submitter {
    /// Makes the calling thread the one that fills the partition's streams.
    pub(crate) fn open(
        backend: Backend,
        attachment: Option<Attachment>,
        kernels: &KernelSupply,
        timelines: Timelines,
        main: StreamId,
        signal: &Arc<Signal>,
    ) -> Result<Self, Error> {
        let attach = |Attachment { device, streams }| -> Result<_, Error> {
            let params = ParamCopies::new(streams.len());
            let streams = streams.into_iter().enumerate();
            let streams = streams.map(|(place, stream)| {
                Ok(StreamState::new(main + place, kernels.executor(stream)?))
            });
            let (live_storage, shared_buffers) =
                (LiveStorage::new(device, signal), FxHashMap::default());
            Ok(Attached {
                live_storage,
                params,
                shared_buffers,
                streams: streams.collect::<Result<_, Error>>()?,
            })
        };
        let gpu = attachment.map(attach).transpose()?;
        let (news, timed_task, profile, loaded, scratch) = Default::default();
        Ok(Self { gpu, backend, timelines, main, news, timed_task, profile, loaded, scratch })
    }

    pub(crate) fn backend(&self) -> Backend {
        self.backend
    }

    pub(crate) fn device(&mut self) -> Result<&dyn Device, Error> {
        Ok(&*self.attached()?.live_storage.device)
    }

    /// What makes and maps the memory in which this partition shares tensors of a kind with other processes, and its kind.
    pub(crate) fn sharer(&self, memory: MemoryKind) -> Result<(&dyn Device, MemoryKind), Error> {
        match (&self.gpu, memory) {
            (Some(gpu), MemoryKind::Device | MemoryKind::Pinned) => {
                Ok((&*gpu.live_storage.device, memory))
            }
            (None, MemoryKind::Device) => Err(no_gpu()),
            _ => Ok((host_allocator(), MemoryKind::Pageable)),
        }
    }

    /// The partition's own stream.
    pub(crate) fn main(&self) -> StreamId {
        self.main
    }

    /// A stream's place among the partition's.
    #[inline]
    pub(crate) fn place(&self, stream: StreamId) -> usize {
        stream.index() - self.main.index()
    }

    #[inline]
    pub(crate) fn timeline(&self, stream: StreamId) -> &Timeline {
        &self.timelines[stream]
    }

    /// Those of the whole session.
    pub(crate) fn all_timelines(&self) -> &Timelines {
        &self.timelines
    }

    /// Those of the partition's streams.
    pub(crate) fn timelines(&self) -> &[Timeline] {
        let count = self.gpu.as_ref().map_or(1, |gpu| gpu.streams.len());
        &self.timelines.raw[self.main.index()..][..count]
    }

    #[inline]
    pub(crate) fn has_news(&self) -> bool {
        self.news.is_some()
    }

    /// The stream of the latest submission since the last call.
    #[inline]
    pub(crate) fn take_news(&mut self) -> Option<StreamId> {
        self.news.take()
    }

    pub(super) fn attached(&mut self) -> Result<&mut Attached, Error> {
        self.gpu.as_mut().ok_or_else(no_gpu)
    }

    pub(crate) fn executor(&mut self, stream: StreamId) -> Result<&mut dyn Executor, Error> {
        let place = self.place(stream);
        Ok(&mut *self.attached()?.streams[place].executor)
    }

    pub(crate) fn attach_timers(&mut self, spans: &Spans) -> Result<(), Error> {
        for state in self.gpu.iter_mut().flat_map(|gpu| &mut gpu.streams) {
            let Timeline { stream, takes_commands, .. } = &self.timelines[state.id];
            let timer =
                takes_commands.then(|| GpuTimer::new(stream, Row::Stream(state.id), spans.clone()));
            state.timer = timer.transpose()?;
        }
        Ok(())
    }

    pub(crate) fn read_timers(&mut self) -> Result<(), Error> {
        let streams = self.gpu.iter_mut().flat_map(|gpu| &mut gpu.streams);
        streams.filter_map(|stream| stream.timer.as_mut()).try_for_each(GpuTimer::read_all)
    }

    /// A guard under which users' code may do things that would spoil another thread's capture.
    pub(crate) fn hold_off_captures(&self) -> Option<Box<dyn Any>> {
        self.gpu.as_ref().map(|gpu| gpu.live_storage.device.hold_off_captures())
    }
}

impl Drop for Submitter {
    fn drop(&mut self) {
        // The fields free memory and unload kernels. After a fault nothing runs any more.
        self.timelines().iter().for_each(|timeline| _ = timeline.settle());
    }
}
