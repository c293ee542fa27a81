//! Captures a recording as a CUDA Graph, and checks that the graph can be replayed.

use std::collections::BTreeSet;
use std::sync::Arc;

use hsdk_cuda::{self as cuda, Capture, NodeKind, Position};

use super::codegen::KernelMode;
use super::conditional::{Control, Part};
use super::enqueue::{enqueue, with_pointers};
use super::error::coded;
use super::graph::CudaGraph;
use super::kernels::Kernels;
use super::managed;
use super::nodes::count_replayable;
use super::resident::Resident;
use crate::backend::traits::{Ending, Executable};
use crate::base::{Code, Error, Result};
use crate::command::{Call, Command, Fault, Operation, Recording, Step, dependencies};
use crate::order::ProgressWords;
use crate::report::NodeCounts;

/// Captures on a private stream, for replay on `stream`.
pub(super) fn capture(
    kernels: &mut Kernels,
    stream: &Arc<cuda::Stream>,
    recording: &Recording,
    ending: Ending,
) -> Result<Box<dyn Executable>, Fault> {
    let overlap_limit = overlap_limit(stream.context()).map_err(coded)?;
    let (context, steps) = (stream.context(), &recording.steps[..]);
    let mut capturer =
        Capturer { kernels, context, recording, overlap_limit, nodes: NodeCounts::default() };
    let is_one_block = match steps {
        [Step::Run(command)] => capturer.blocks(command, KernelMode::Resident)? == Some(1),
        _ => false,
    };
    let branches = recording.words().next().is_some();
    let graph = match &ending {
        Ending::Silent if branches => capturer.branching(None)?,
        Ending::Report(progress) if branches => capturer.branching(Some(progress))?,
        Ending::Silent => capturer.straight(steps, None)?,
        Ending::Report(progress) => {
            capturer.straight(steps, Some((KernelMode::Reporting, progress)))?
        }
        Ending::Reside(progress) if is_one_block => {
            capturer.straight(steps, Some((KernelMode::Resident, progress)))?
        }
        Ending::Reside(progress) => {
            let pass = capturer.body(steps)?;
            Control::load(capturer.kernels)?.once_per_ring(context, &pass, progress)?
        }
    };
    let executable = graph.instantiate().map_err(coded)?;
    executable.upload(stream).map_err(coded)?;
    let graph = CudaGraph { executable, stream: Arc::clone(stream), nodes: capturer.nodes };
    Ok(match ending {
        Ending::Reside(progress) => Box::new(Resident { graph, progress }),
        Ending::Silent | Ending::Report(_) => Box::new(graph),
    })
}

/// The most blocks with which a generated kernel gains by starting while the one before it runs. In larger
/// grids the blocks that wait take the places of those that work.
fn overlap_limit(context: &cuda::Context) -> cuda::Result<usize> {
    let can_overlap = context.device().architecture()?.major >= 9;
    Ok(if can_overlap { 2 * context.multiprocessors()? as usize } else { 0 })
}

struct Capturer<'a> {
    kernels: &'a mut Kernels,
    context: &'a cuda::Context,
    recording: &'a Recording,
    overlap_limit: usize,
    /// Of all that it has captured.
    nodes: NodeCounts,
}

impl Capturer<'_> {
    /// How many it would have in this mode, if it is a generated kernel.
    fn blocks(&mut self, command: &Command, mode: KernelMode) -> Result<Option<usize>, Error> {
        let Operation::Traced(call) = &command.operation else { return Ok(None) };
        let plain = self.kernels.generated(&call.program, KernelMode::Plain)?;
        Ok(Some(plain.shape(call, mode)[0]))
    }

    /// Captures steps that have no condition, each behind its dependencies. If the last is a generated kernel, it waits for
    /// all others and gets the `finale`'s mode. Otherwise a kernel of its own reports.
    fn straight(
        &mut self,
        steps: &[Step],
        finale: Option<(KernelMode, &ProgressWords)>,
    ) -> Result<cuda::Graph, Fault> {
        let commands = steps.iter().filter_map(Step::command);
        let reporter = match (finale, commands.clone().next_back().map(|it| &it.operation)) {
            (None, _) => None,
            (Some((mode, _)), Some(Operation::Traced(call))) => {
                self.kernels.generated(&call.program, mode).map(|_| None)?
            }
            (Some((_, progress)), _) => Some((Control::load(self.kernels)?, progress)),
        };
        let capture = Capture::begin(self.context).map_err(coded)?;
        // By command, where it ends and whether it is a small generated kernel. Then those for which none waits yet.
        let (mut done, mut leaves) = (Vec::<(Position<'_>, bool)>::new(), BTreeSet::new());
        for (command, own) in commands.clone().zip(dependencies(commands)) {
            let finale = finale.filter(|_| reporter.is_none() && done.len() + 1 == steps.len());
            let mut awaited = BTreeSet::from_iter(own.direct);
            awaited.extend(leaves.iter().filter(|_| finale.is_some()));
            if !awaited.iter().copied().eq(done.len().checked_sub(1)) {
                capture.continue_behind(awaited.iter().map(|&it| &done[it].0)).map_err(coded)?;
            }
            let is_small =
                self.blocks(command, KernelMode::Plain)?.is_some_and(|it| it <= self.overlap_limit);
            let is_early = is_small && awaited.len() == 1 && awaited.iter().all(|&it| done[it].1);
            command.attempt(|operation| match operation {
                Operation::Traced(call) => self.generated(&capture, call, finale, is_early),
                _ => self.other(&capture, operation),
            })?;
            awaited.iter().for_each(|it| _ = leaves.remove(it));
            leaves.insert(done.len());
            done.push((capture.position().map_err(coded)?, is_small));
        }
        if leaves.len() > 1 {
            capture.continue_behind(leaves.iter().map(|&it| &done[it].0)).map_err(coded)?;
        }
        drop(done);
        if let Some((reporter, progress)) = reporter {
            reporter.report_done(&capture, progress).map_err(coded)?;
        }

        // Only `raw` can leave a capture unjoined, or put a strange node in it.
        let blame_raw =
            |error: Error| Fault { suspects: self.recording.raw_members(), failure: error.into() };
        let graph = capture.finish().map_err(|error| {
            let message = format!("the capture was invalidated: {error}");
            blame_raw(Error::new(Code::MemberFailed, message))
        })?;
        let nodes = count_replayable(&graph.nodes().map_err(coded)?, "`raw` recorded")
            .map_err(blame_raw)?;
        self.nodes = self.nodes.and(nodes);
        Ok(graph)
    }

    /// Captures what will stand inside a conditional node.
    fn body(&mut self, steps: &[Step]) -> Result<cuda::Graph, Fault> {
        let steps = steps.iter().filter_map(Step::command).map(|it| self.fit_for_body(it));
        let steps = steps.collect::<Result<Vec<_>, _>>()?;
        let graph = self.straight(&steps, None)?;

        let suspects = self.recording.raw_members();
        let is_unfit = |it: &NodeKind| matches!(it, NodeKind::Other | NodeKind::Conditional);
        let what = if graph.nodes().map_err(coded)?.iter().any(is_unfit) {
            "a host function, an event or a conditional node"
        } else if !suspects.is_empty()
            && graph.transfers_managed_memory_or_arrays().map_err(coded)?
        {
            "a copy or a fill of managed memory or of a CUDA array"
        } else {
            return Ok(graph);
        };
        let message = format!(
            "`raw` or a child graph recorded {what}, which `resident`, `until` and `only_if` do not admit"
        );
        Err(Fault { suspects, failure: Error::new(Code::UnreplayableNode, message).into() })
    }

    /// The same work, with a kernel for a copy of managed memory. That is loaded now.
    fn fit_for_body(&mut self, command: &Command) -> Result<Step, Fault> {
        let operation = match managed::as_call(&command.operation) {
            Some(call) => {
                command.attempt(|_| Ok(self.kernels.prepare(&call)?))?;
                Operation::Traced(call)
            }
            None => command.operation.rebound(Clone::clone),
        };
        Ok(Step::Run(Command { operation, origin: command.origin.clone() }))
    }

    fn branching(&mut self, progress: Option<&ProgressWords>) -> Result<cuda::Graph, Fault> {
        let parts = self.parts(self.recording)?;
        Ok(Control::load(self.kernels)?.assemble(self.context, &parts, progress)?)
    }

    fn parts(&mut self, recording: &Recording) -> Result<Vec<Part>, Fault> {
        let runs =
            recording.steps.chunk_by(|one, next| one.command().and(next.command()).is_some());
        let parts = runs.map(|steps| {
            Ok(match steps {
                [Step::If { word, body }] => Part::If(word.address(), self.parts(body)?),
                [Step::While { word, body }] => Part::While(word.address(), self.parts(body)?),
                _ => Part::Straight(self.body(steps)?),
            })
        });
        parts.collect()
    }

    fn generated(
        &mut self,
        capture: &Capture,
        call: &Call,
        finale: Option<(KernelMode, &ProgressWords)>,
        is_early: bool,
    ) -> Result<()> {
        let (mode, progress) = finale.unzip();
        let kernel = self.kernels.generated(&call.program, mode.unwrap_or(KernelMode::Plain))?;
        let enqueue = if is_early { cuda::Stream::launch_early } else { cuda::Stream::launch };
        // SAFETY: nothing runs until the graph is launched, whose caller vouches for the operands. A
        // generated kernel stays within them, and waits for the kernel before it. The stream stays on
        // this thread.
        let enqueued = with_pointers(kernel.arguments(call, progress), |arguments| unsafe {
            enqueue(capture.stream(), &kernel.function, kernel.geometry(call), arguments)
        });
        Ok(enqueued.map_err(coded)?)
    }

    fn other(&mut self, capture: &Capture, operation: &Operation<'_>) -> Result<()> {
        // SAFETY: nothing runs until the graph is launched, which has the same conditions. The stream
        // stays on this thread, also in a `raw` closure.
        unsafe { enqueue(self.kernels, capture.stream(), operation)? };
        if matches!(operation, Operation::Raw { .. }) && !capture.is_intact().map_err(coded)? {
            return Err(
                "its `raw` closure invalidated the capture; it must not wait for the GPU, \
                allocate, or use another stream"
                    .into(),
            );
        }
        Ok(())
    }
}
