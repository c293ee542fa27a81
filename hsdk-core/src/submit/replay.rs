//! A recording that has been made ready, and the three ways to replay it.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::submitter::Submitter;
use super::unreported::Unreported;
use crate::backend::{Ending, Executable, Executor};
use crate::base::{Dispatch, Result};
use crate::command::{Fault, Operation, Recording, Runner, passes};
use crate::order::{Access, Completion, Stream, StreamId};
use crate::report::NodeCounts;
use crate::tensor::{Operand, Role};

pub(crate) struct Replay {
    stream: StreamId,
    /// `None` under ordinary dispatch.
    executable: Option<Box<dyn Executable>>,
    unreported: Option<Unreported>,
    recording: Rc<Recording>,
    /// What others may touch too, each once.
    shared: Vec<(Operand, Access)>,
    /// The recording names only their copies, which last as long as they do.
    _params: Vec<Operand>,
    reports: bool,
    pub(crate) capture_time: Duration,
}

impl Replay {
    /// Allocates and loads all that the recording names, and then captures it for a stream.
    ///
    /// Launches that name the same `turn`, which is a buffer, run one after the other.
    pub(crate) fn new(
        submitter: &mut Submitter,
        stream: StreamId,
        recording: &Recording,
        dispatch: Dispatch,
        completion: Completion,
        turn: Option<&Operand>,
    ) -> Result<Self, Fault> {
        submitter.copy_params(stream, recording.operands())?;
        let params =
            recording.operands().map(|it| it.0).filter(|it| it.is_param()).cloned().collect();
        let recording = passes::rebind(&recording.steps, &mut |it| submitter.local(stream, it));
        let shared = shared_operands(&recording, turn, submitter.timelines().len() > 1);
        recording.words().try_for_each(|word| submitter.admit(&word.storage, Access::Read))?;
        recording.words().for_each(|word| word.storage.note_user(Access::Read));
        recording.try_each(|operation| {
            operation.note_uses()?;
            operation
                .operands()
                .try_for_each(|(it, access)| submitter.admit(&it.storage, access))?;
            Ok(submitter.executor(stream)?.prepare(operation)?)
        })?;
        submitter.share_buffers_with(stream, shared.iter().map(|(operand, _)| operand))?;

        let timeline = submitter.timeline(stream);
        let ending = match (completion, timeline.progress.clone()) {
            (Completion::Resident, Some(progress)) => Ending::Reside(progress),
            (Completion::Polled, Some(progress)) => Ending::Report(progress),
            _ => Ending::Silent,
        };
        let (recording, reports) = (Rc::new(recording), !matches!(ending, Ending::Silent));
        let began = Instant::now();
        let is_watchable = dispatch == Dispatch::Captured && matches!(ending, Ending::Report(_));
        let executable = match dispatch {
            Dispatch::Captured => Some(submitter.executor(stream)?.capture(&recording, ending)?),
            Dispatch::Ordinary => None,
        };
        let unreported =
            if is_watchable { Unreported::capture(submitter, stream, &recording)? } else { None };
        let capture_time = executable.as_ref().map_or(Duration::ZERO, |_| began.elapsed());
        Ok(Self {
            stream,
            executable,
            unreported,
            recording,
            shared,
            _params: params,
            reports,
            capture_time,
        })
    }

    pub(crate) fn recording(&self) -> &Recording {
        &self.recording
    }

    /// `None` if nothing was captured.
    pub(crate) fn nodes(&self) -> Option<NodeCounts> {
        self.executable.as_ref().map(|executable| executable.nodes())
    }

    /// Enqueues the whole recording, without waiting.
    ///
    /// # Safety
    /// `submitter` must be the one that made it. Until this returns, the caller must hold a lease on the ingress,
    /// and must keep the egress from being lent or read.
    pub(crate) unsafe fn launch(&self, submitter: &mut Submitter) -> Result<(), Fault> {
        let shared = self.shared.iter().map(|(operand, access)| (operand, *access));
        // SAFETY: it is that stream's timeline, and the caller guards the egress.
        let unreported = self
            .unreported
            .as_ref()
            .and_then(|it| unsafe { it.begin(submitter.timeline(self.stream)) });
        // SAFETY: `new` admitted the operands, and `submit` orders those that others touch.
        submitter.submit(self.stream, shared, |executor, stream| unsafe {
            match unreported.or(self.executable.as_deref()) {
                Some(executable) => executable.launch(),
                None => self.recording.run(&mut PlainLaunches::new(executor, stream, false)),
            }
        })?;
        let timeline = submitter.timeline(self.stream);
        if let Some(progress) =
            timeline.progress.as_ref().filter(|_| self.reports && unreported.is_none())
        {
            progress.promise(timeline.submitted());
        }
        Ok(())
    }

    /// Runs one operation at a time and waits for it, so that a fault is blamed on its member.
    ///
    /// # Safety
    /// As for [`Self::launch`].
    #[cold]
    pub(crate) unsafe fn step_through(&self, submitter: &mut Submitter) -> Result<(), Fault> {
        let shared = self.shared.iter().map(|(operand, access)| (operand, *access));
        // SAFETY: as in `launch`.
        submitter.submit(self.stream, shared, |executor, stream| unsafe {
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

fn shared_operands(
    recording: &Recording,
    turn: Option<&Operand>,
    has_other_streams: bool,
) -> Vec<(Operand, Access)> {
    let is_shared = |(operand, _): &(&Operand, _)| match &operand.storage.role {
        Role::Slot(usage) => usage.is_pooled,
        Role::Buffer(_) => has_other_streams,
        Role::Param(_) | Role::Doorbell(_) | Role::Scratch | Role::Untracked => false,
    };
    let (mut shared, mut places) = (Vec::new(), HashMap::new());
    let turn = turn.map(|turn| (turn, Access::Write));
    for (operand, access) in recording.operands().chain(turn).filter(is_shared) {
        let place = *places.entry(operand.id()).or_insert_with(|| {
            shared.push((operand.clone(), access));
            shared.len() - 1
        });
        shared[place].1 = access.max(shared[place].1);
    }
    shared
}
