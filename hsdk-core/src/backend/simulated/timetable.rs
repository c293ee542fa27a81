//! The streams' pending work, and the seeded choice of what runs next.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use fastrand::Rng;
use hsdk_kernel::cpu::Interpreter;

use super::semaphore;
use crate::backend::host::replay;
use crate::base::{Code, Error};
use crate::command::{Recording, SemaphoreUse};
use crate::order::ProgressWords;

/// Stands for something that work needs, and which the library may release too early.
pub(super) type Needed = Weak<()>;

/// Work that no longer belongs to the thread that submitted it.
pub(super) struct Work {
    /// One operation, unless it branches. None is `Raw`.
    pub(super) recording: Recording,
    pub(super) needs: Vec<Needed>,
}

// SAFETY: only a `raw` closure ties an operation to its thread.
unsafe impl Send for Work {}
// SAFETY: as for `Send`.
unsafe impl Sync for Work {}

/// The point at which a stream has done this many steps.
#[derive(Clone, Copy, Default)]
pub(super) struct Point {
    stream: usize,
    steps: usize,
}

pub(super) enum Action {
    Run(Arc<Work>),
    Await(Point),
    /// With its value.
    Semaphore(SemaphoreUse, u64),
    Report(Weak<ProgressWords>),
}

#[derive(Default)]
struct Backlog {
    steps: VecDeque<Action>,
    done: usize,
}

pub(super) struct Timetable {
    streams: Vec<Backlog>,
    rng: Rng,
    /// The chance that a step runs although nobody waits for it.
    eagerness: f32,
    interpreter: Interpreter,
    fault: Option<String>,
    pub(super) pending: usize,
    pub(super) most_pending: usize,
    pub(super) uses_after_free: usize,
}

impl Timetable {
    /// For the order in which a graph's independent nodes run. It leaves the choices of a seed as they are.
    pub(super) fn seed_for(&self, recording: &Recording) -> u64 {
        self.rng.get_seed() ^ recording.steps.len() as u64
    }

    pub(super) fn lazy() -> Self {
        Self {
            streams: Vec::new(),
            rng: Rng::with_seed(0),
            eagerness: 0.0,
            interpreter: Interpreter::like_a_gpu(),
            fault: None,
            pending: 0,
            most_pending: 0,
            uses_after_free: 0,
        }
    }

    pub(super) fn seeded(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self { eagerness: [0.0, 0.05, 0.2, 0.5][rng.usize(..4)], rng, ..Self::lazy() }
    }

    pub(super) fn add_stream(&mut self) -> usize {
        self.streams.push(Backlog::default());
        self.streams.len() - 1
    }

    pub(super) fn end_of(&self, stream: usize) -> Point {
        let Backlog { steps, done } = &self.streams[stream];
        Point { stream, steps: done + steps.len() }
    }

    pub(super) fn push(&mut self, stream: usize, step: Action) {
        self.pending += usize::from(matches!(step, Action::Run(_)));
        self.most_pending = self.most_pending.max(self.pending);
        self.streams[stream].steps.push_back(step);
    }

    pub(super) fn fault(&mut self, message: String) {
        self.fault.get_or_insert(message);
        self.streams.iter_mut().for_each(|stream| stream.steps.clear());
        self.pending = 0;
    }

    /// Lets any streams run for a while, and reports a fault.
    pub(super) fn pass_time(&mut self) -> Result<(), Error> {
        while self.rng.f32() < self.eagerness {
            self.step_any();
        }
        self.health()
    }

    pub(super) fn health(&self) -> Result<(), Error> {
        self.fault.as_ref().map_or(Ok(()), |message| Err(Error::new(Code::GpuFailed, message)))
    }

    /// False if a wait for a semaphore is in the way.
    pub(super) fn run_until(&mut self, point: Point) -> Result<bool, Error> {
        while !self.has_reached(point) {
            let has_moved = self.step(point.stream);
            self.pass_time()?;
            if !has_moved {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn step_any(&mut self) {
        if let Some(stream) = self.rng.choice(0..self.streams.len()) {
            self.step(stream);
        }
    }

    fn has_reached(&self, point: Point) -> bool {
        self.streams[point.stream].done >= point.steps
    }

    /// Takes the stream's next step, or one of the stream that it waits for. False if there is none that can be taken.
    pub(super) fn step(&mut self, mut stream: usize) -> bool {
        while let Some(&Action::Await(point)) = self.streams[stream].steps.front()
            && !self.has_reached(point)
        {
            stream = point.stream;
        }
        let can_go = |step: &mut Action| match step {
            Action::Semaphore(it, value) => semaphore::pass(it, *value),
            _ => true,
        };
        let Some(step) = self.streams[stream].steps.pop_front_if(can_go) else { return false };
        self.streams[stream].done += 1;
        match step {
            Action::Run(work) => self.run(&work),
            Action::Await(_) | Action::Semaphore(..) => {}
            Action::Report(progress) => match progress.upgrade() {
                Some(progress) => progress.report_done(),
                None => self.uses_after_free += 1,
            },
        }
        true
    }

    fn run(&mut self, work: &Work) {
        self.pending -= 1;
        self.uses_after_free += usize::from(work.needs.iter().any(|it| it.strong_count() == 0));
        // SAFETY: it was prepared, it shares its memory, and its submitter vouched for its order.
        if let Err(fault) = unsafe { replay(&mut self.interpreter, &work.recording) } {
            self.fault(fault.failure.to_string());
        }
    }
}
