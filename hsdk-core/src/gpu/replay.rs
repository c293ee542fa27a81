//! A recording that has been made ready, and the three ways to replay it.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::{Fault, Lane, Operation, Recording, Runner, TrackId};
use crate::backend::{Ending, Executable, Executor};
use crate::error::Result;
use crate::execution::Dispatch;
use crate::report::NodeCounts;
use crate::tensor::{Access, Operand, Role, Stream};

pub(crate) struct Replay {
    track: TrackId,
    /// `None` under ordinary dispatch.
    executable: Option<Box<dyn Executable>>,
    recording: Rc<Recording>,
    /// What others may touch too, each once.
    shared: Vec<(Operand, Access)>,
    /// The recording names only their copies, which last as long as they do.
    _params: Vec<Operand>,
    flashes: bool,
    pub(crate) capture_time: Duration,
}

impl Replay {
    /// Allocates and loads all that the recording names, and then captures it for a track.
    ///
    /// If `flashes`, it ends by flashing the track's beacon, if there is one. Launches that name the
    /// same `baton`, which is a buffer, run one after the other.
    pub(crate) fn new(
        lane: &mut Lane,
        track: TrackId,
        recording: &Recording,
        dispatch: Dispatch,
        flashes: bool,
        baton: Option<&Operand>,
    ) -> Result<Self, Fault> {
        lane.mirror(track, recording.operands())?;
        let params =
            recording.operands().map(|it| it.0).filter(|it| it.is_param()).cloned().collect();
        let recording =
            recording.rebound(0..recording.operations.len(), |it| lane.local(track, it));
        let shared = shared_operands(&recording, baton);
        recording.branching.words().try_for_each(|word| lane.admit(&word.storage, Access::Read))?;
        recording.try_each(|operation| {
            operation.operands().try_for_each(|(it, access)| lane.admit(&it.storage, access))?;
            Ok(lane.prepare_on(track, operation)?)
        })?;
        lane.share_buffers_with(track, shared.iter().map(|(operand, _)| operand))?;

        let timeline = lane.timeline_of(track);
        let ending = match timeline.beacon.clone() {
            Some(beacon) if timeline.is_resident => Ending::Reside(beacon),
            Some(beacon) if flashes && dispatch == Dispatch::Captured => Ending::Flash(beacon),
            _ => Ending::Silent,
        };
        let (recording, flashes) = (Rc::new(recording), !matches!(ending, Ending::Silent));
        let began = Instant::now();
        let executable = match dispatch {
            Dispatch::Captured => Some(lane.executor(track)?.capture(&recording, ending)?),
            Dispatch::Ordinary => None,
        };
        let capture_time = executable.as_ref().map_or(Duration::ZERO, |_| began.elapsed());
        Ok(Self { track, executable, recording, shared, _params: params, flashes, capture_time })
    }

    /// `None` if nothing was captured.
    pub(crate) fn nodes(&self) -> Option<NodeCounts> {
        self.executable.as_ref().map(|executable| executable.nodes())
    }

    /// Enqueues the whole recording, without waiting.
    ///
    /// # Safety
    /// `lane` must be the one that made it. Until this returns, the caller must hold a lease on each
    /// boundary slot: a loan, if the slot is written.
    pub(crate) unsafe fn launch(&self, lane: &mut Lane) -> Result<(), Fault> {
        let shared = self.shared.iter().map(|(operand, access)| (operand, *access));
        // SAFETY: `new` admitted the operands, and `submit` orders those that others touch.
        lane.submit(self.track, shared, |executor, stream| unsafe {
            match &self.executable {
                Some(executable) => executable.launch(),
                None => self.recording.run(&mut PlainLaunches::new(executor, stream, false)),
            }
        })?;
        let timeline = lane.timeline_of(self.track);
        if let Some(beacon) = timeline.beacon.as_ref().filter(|_| self.flashes) {
            beacon.promise(timeline.submitted());
        }
        Ok(())
    }

    /// Runs one operation at a time and waits for it, so that a fault is blamed on its member.
    ///
    /// # Safety
    /// As for [`Self::launch`].
    pub(crate) unsafe fn step_through(&self, lane: &mut Lane) -> Result<(), Fault> {
        let shared = self.shared.iter().map(|(operand, access)| (operand, *access));
        // SAFETY: as in `launch`.
        lane.submit(self.track, shared, |executor, stream| unsafe {
            self.recording.run(&mut PlainLaunches::new(executor, stream, true))
        })
    }
}

struct PlainLaunches<'a> {
    executor: &'a mut dyn Executor,
    stream: &'a dyn Stream,
    waits_for_each: bool,
}

impl<'a> PlainLaunches<'a> {
    /// # Safety
    /// The stream must be the executor's, and all that this is given to run must meet the conditions of
    /// its `submit`.
    unsafe fn new(
        executor: &'a mut dyn Executor,
        stream: &'a dyn Stream,
        waits_for_each: bool,
    ) -> Self {
        Self { executor, stream, waits_for_each }
    }
}

impl Runner for PlainLaunches<'_> {
    fn run(&mut self, operation: &Operation<'static>) -> Result<()> {
        // SAFETY: the caller of `new` vouched for it.
        unsafe { self.executor.submit(operation)? };
        if self.waits_for_each { Ok(self.stream.synchronize()?) } else { Ok(()) }
    }

    fn holds(&mut self, word: &Operand) -> Result<bool> {
        // SAFETY: as above, so the stream is behind all other work on it.
        Ok(unsafe { word.download::<u32>(self.stream) }? != [0])
    }
}

fn shared_operands(recording: &Recording, baton: Option<&Operand>) -> Vec<(Operand, Access)> {
    let is_shared = |(operand, _): &(&Operand, _)| match &operand.storage.role {
        Role::Slot(usage) => usage.is_pooled,
        Role::Buffer(_) => true,
        Role::Param(_) | Role::Untracked => false,
    };
    let (mut shared, mut places) = (Vec::new(), HashMap::new());
    let baton = baton.map(|baton| (baton, Access::Write));
    for (operand, access) in recording.operands().chain(baton).filter(is_shared) {
        let place = *places.entry(operand.id()).or_insert_with(|| {
            shared.push((operand.clone(), access));
            shared.len() - 1
        });
        shared[place].1 = access.max(shared[place].1);
    }
    shared
}
