//! Captures a recording's steps as graphs, and checks that those can be replayed.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::api::Driver;
use super::codegen::KernelMode;
use super::enqueue::{enqueue, launch_one, with_pointers};
use super::kernels::Kernels;
use super::nodes::count_replayable;
use super::owners::{Capture, Stream};
use crate::backend::traits::{Ending, Executable};
use crate::base::{Address, Code, Error, Result};
use crate::command::{
    Call, Command, Fault, Operation, Recording, SemaphoreUse, Step, dependencies,
};
use crate::order::ProgressWords;
use crate::report::NodeCounts;

/// A driver that can put a recording's decisions and its ending together.
pub(crate) trait WholeCapture: Driver {
    /// Captures the whole recording, for replay on `stream`.
    fn capture(
        capturer: Capturer<'_, Self>,
        stream: &Arc<Self::Stream>,
        ending: Ending,
    ) -> Result<Box<dyn Executable>, Fault>;
}

/// It captures on private streams.
pub(crate) struct Capturer<'a, D: Driver> {
    pub(crate) kernels: &'a mut Kernels<D>,
    pub(crate) recording: &'a Recording,
    /// Of all that it has captured.
    pub(crate) nodes: NodeCounts,
    /// Likewise, in order.
    pub(crate) semaphores: Vec<(D::SemaphoreNode, SemaphoreUse)>,
    overlap_limit: usize,
}

/// A step of a recording that has a decision, or the graph `G` of several that have none.
pub(crate) enum Part<G> {
    Straight(G),
    If(Address, Vec<Self>),
    While(Address, Vec<Self>),
}

/// Who tells the host that a graph is done. That waits for all other work, and has been loaded.
pub(crate) enum Report<D: Driver> {
    /// The last step, which is a generated kernel, in this mode.
    ByLast(KernelMode),
    By(D::Function),
}

impl<'a, D: Driver> Capturer<'a, D> {
    pub(super) fn new(
        kernels: &'a mut Kernels<D>,
        recording: &'a Recording,
    ) -> Result<Self, Error> {
        let overlap_limit = kernels.context.overlap_limit()?;
        Ok(Self {
            kernels,
            recording,
            nodes: NodeCounts::default(),
            semaphores: Vec::new(),
            overlap_limit,
        })
    }

    /// How many it would have in this mode, if it is a generated kernel.
    pub(crate) fn blocks(
        &mut self,
        command: &Command,
        mode: KernelMode,
    ) -> Result<Option<usize>, Error> {
        let Operation::Traced(call) = &command.operation else { return Ok(None) };
        let plain = self.kernels.generated(&call.program, KernelMode::Plain)?;
        Ok(Some(plain.shape(call, mode)[0]))
    }

    /// Captures steps that have no decision, each behind its dependencies.
    pub(crate) fn straight(
        &mut self,
        steps: &[Step],
        report: Option<(Report<D>, &ProgressWords)>,
    ) -> Result<D::Graph, Fault> {
        let commands = steps.iter().filter_map(Step::command);
        let (finale, reporter) = match report {
            None => (None, None),
            Some((Report::ByLast(mode), progress)) => (Some((mode, progress)), None),
            Some((Report::By(kernel), progress)) => (None, Some((kernel, progress))),
        };
        let capture = self.kernels.context.begin_capture()?;
        // By command, where it ends and whether it is a small generated kernel. Then those for which none waits yet.
        let (mut done, mut leaves) = (Vec::<(_, bool)>::new(), BTreeSet::new());
        for (command, own) in commands.clone().zip(dependencies(commands)) {
            let finale = finale.filter(|_| done.len() + 1 == steps.len());
            let mut awaited = BTreeSet::from_iter(own.direct);
            awaited.extend(leaves.iter().filter(|_| finale.is_some()));
            if !awaited.iter().copied().eq(done.len().checked_sub(1)) {
                capture.continue_behind(awaited.iter().map(|&it| &done[it].0).collect())?;
            }
            let is_small =
                self.blocks(command, KernelMode::Plain)?.is_some_and(|it| it <= self.overlap_limit);
            let is_early = is_small && awaited.len() == 1 && awaited.iter().all(|&it| done[it].1);
            command.attempt(|operation| match operation {
                Operation::Traced(call) => self.generated(&capture, call, finale, is_early),
                Operation::Semaphore(it) => {
                    self.semaphores.push((D::record_semaphore(&capture, it)?, it.clone()));
                    Ok(())
                }
                _ => self.other(&capture, operation),
            })?;
            awaited.iter().for_each(|it| _ = leaves.remove(it));
            leaves.insert(done.len());
            done.push((capture.position()?, is_small));
        }
        if leaves.len() > 1 {
            capture.continue_behind(leaves.iter().map(|&it| &done[it].0).collect())?;
        }
        drop(done);
        if let Some((reporter, progress)) = reporter {
            let words = progress.addresses().map(|it| it as u64);
            // SAFETY: those are its parameters, which the timeline keeps alive. The stream stays on this thread.
            unsafe { launch_one::<D>(capture.stream(), &reporter, words)? };
        }

        // Only `raw` can leave a capture unjoined, or put a strange node in it.
        let blame_raw =
            |error: Error| Fault { suspects: self.recording.raw_members(), failure: error.into() };
        let graph = capture.finish().map_err(|error| {
            let message = format!("the capture was invalidated: {error}");
            blame_raw(Error::new(Code::MemberFailed, message))
        })?;
        let nodes = count_replayable(D::nodes(&graph)?, "`raw` recorded").map_err(blame_raw)?;
        self.nodes = self.nodes.and(nodes);
        Ok(graph)
    }

    /// `straight` captures each stretch without a decision.
    pub(crate) fn parts<G>(
        &mut self,
        recording: &Recording,
        straight: impl Fn(&mut Self, &[Step]) -> Result<G, Fault> + Copy,
    ) -> Result<Vec<Part<G>>, Fault> {
        let runs =
            recording.steps.chunk_by(|one, next| one.command().and(next.command()).is_some());
        let parts = runs.map(|steps| {
            Ok(match steps {
                [Step::If { word, body }] => Part::If(word.address(), self.parts(body, straight)?),
                [Step::While { word, body }] => {
                    Part::While(word.address(), self.parts(body, straight)?)
                }
                _ => Part::Straight(straight(self, steps)?),
            })
        });
        parts.collect()
    }

    fn generated(
        &mut self,
        capture: &D::Capture,
        call: &Call,
        finale: Option<(KernelMode, &ProgressWords)>,
        is_early: bool,
    ) -> Result<()> {
        let (mode, progress) = finale.unzip();
        let kernel = self.kernels.generated(&call.program, mode.unwrap_or(KernelMode::Plain))?;
        let enqueue = if is_early { D::launch_early } else { D::Stream::launch };
        // SAFETY: nothing runs until the graph is launched, whose caller vouches for the operands. A
        // generated kernel stays within them, and waits for the kernel before it. The stream stays on
        // this thread.
        let enqueued = with_pointers(kernel.arguments(call, progress), |arguments| unsafe {
            enqueue(capture.stream(), &kernel.function, kernel.config(call), arguments)
        });
        Ok(enqueued?)
    }

    fn other(&mut self, capture: &D::Capture, operation: &Operation<'_>) -> Result<()> {
        // SAFETY: nothing runs until the graph is launched, which has the same conditions. The stream
        // stays on this thread, also in a `raw` closure.
        unsafe { enqueue(self.kernels, capture.stream(), operation)? };
        if matches!(operation, Operation::Raw { .. }) && !capture.is_intact()? {
            return Err(
                "its `raw` closure invalidated the capture; it must not wait for the GPU, \
                allocate, or use another stream"
                    .into(),
            );
        }
        Ok(())
    }
}
