//! Captures a recording with what only CUDA has: conditional nodes, reports through pinned memory, and residence.

use std::sync::Arc;

use hsdk_cuda::{Context, Graph, NodeKind, Stream};

use super::conditional::Control;
use super::error::coded;
use super::managed;
use super::resident::Resident;
use super::semaphores::WithSemaphores;
use crate::backend::driver::capture::{Capturer, Report};
use crate::backend::driver::codegen::KernelMode;
use crate::backend::driver::graph::OneGraph;
use crate::backend::driver::nodes::Node;
use crate::backend::traits::{Ending, Executable};
use crate::base::{Code, Error};
use crate::command::{Command, Fault, Operation, Step};
use crate::order::ProgressWords;

pub(super) fn capture(
    mut capturer: Capturer<'_, Context>,
    stream: &Arc<Stream>,
    ending: Ending,
) -> Result<Box<dyn Executable>, Fault> {
    let (context, recording) = (stream.context(), capturer.recording);
    let steps = &recording.steps[..];
    let is_one_block = match steps {
        [Step::Run(command)] => capturer.blocks(command, KernelMode::Resident)? == Some(1),
        _ => false,
    };
    let branches = recording.words().next().is_some();
    let graph = match &ending {
        Ending::Silent if branches => branching(&mut capturer, context, None)?,
        Ending::Report(progress) if branches => branching(&mut capturer, context, Some(progress))?,
        Ending::Silent => capturer.straight(steps, None)?,
        Ending::Report(progress) => reporting(&mut capturer, KernelMode::Reporting, progress)?,
        Ending::Reside(progress) if is_one_block => {
            reporting(&mut capturer, KernelMode::Resident, progress)?
        }
        Ending::Reside(progress) => {
            let pass = body(&mut capturer, steps)?;
            Control::load(capturer.kernels)?.once_per_ring(context, &pass, progress)?
        }
    };
    if !capturer.semaphores.is_empty() {
        let executable = graph
            .instantiate()
            .and_then(|it| it.upload(stream).map(|()| it))
            .map_err(coded)?
            .into();
        let (stream, uses, nodes) = (Arc::clone(stream), capturer.semaphores, capturer.nodes);
        return Ok(Box::new(WithSemaphores { executable, graph, stream, uses, nodes }));
    }
    let graph = OneGraph::new(stream, graph, capturer.nodes)?;
    Ok(match ending {
        Ending::Reside(progress) => Box::new(Resident { graph, progress }),
        Ending::Silent | Ending::Report(_) => Box::new(graph),
    })
}

/// If the last step is a generated kernel, it gets the mode. Otherwise a kernel of its own reports.
fn reporting(
    capturer: &mut Capturer<'_, Context>,
    mode: KernelMode,
    progress: &ProgressWords,
) -> Result<Graph, Fault> {
    let steps = &capturer.recording.steps;
    let report = match steps.last().and_then(Step::command).map(|it| &it.operation) {
        Some(Operation::Traced(call)) => {
            capturer.kernels.generated(&call.program, mode).map(|_| Report::ByLast(mode))?
        }
        _ => Report::By(Control::load(capturer.kernels)?.report_done),
    };
    capturer.straight(steps, Some((report, progress)))
}

fn branching(
    capturer: &mut Capturer<'_, Context>,
    context: &Context,
    progress: Option<&ProgressWords>,
) -> Result<Graph, Fault> {
    let parts = capturer.parts(capturer.recording, body)?;
    Ok(Control::load(capturer.kernels)?.assemble(context, &parts, progress)?)
}

/// Captures what will stand inside a conditional node.
fn body(capturer: &mut Capturer<'_, Context>, steps: &[Step]) -> Result<Graph, Fault> {
    let steps = steps.iter().filter_map(Step::command).map(|it| fit_for_body(capturer, it));
    let steps = steps.collect::<Result<Vec<_>, _>>()?;
    let graph = capturer.straight(&steps, None)?;

    let suspects = capturer.recording.raw_members();
    let is_unfit = |it: &NodeKind| matches!(it, NodeKind::Other | NodeKind::Conditional);
    let what = if graph.nodes().map_err(coded)?.iter().any(is_unfit) {
        "a host function, an event or a conditional node"
    } else if !suspects.is_empty() && graph.transfers_managed_memory_or_arrays().map_err(coded)? {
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
fn fit_for_body(capturer: &mut Capturer<'_, Context>, command: &Command) -> Result<Step, Fault> {
    let operation = match managed::as_call(&command.operation) {
        Some(call) => {
            command.attempt(|_| Ok(capturer.kernels.prepare(&call)?))?;
            Operation::Traced(call)
        }
        None => command.operation.rebound(Clone::clone),
    };
    Ok(Step::Run(Command { operation, origin: command.origin.clone() }))
}

pub(super) fn node(kind: NodeKind) -> Node {
    match kind {
        NodeKind::Kernel => Node::Kernel,
        NodeKind::Copy => Node::Copy,
        NodeKind::PageableCopy => Node::PageableCopy,
        NodeKind::Fill => Node::Fill,
        NodeKind::Allocation => Node::Allocation,
        _ => Node::Other,
    }
}
