//! Runs a capture-eligible operator outside a region, where it records at every activation.

use smallvec::SmallVec;

use crate::base::{Code, Error, Failure, Result};
use crate::command::{Operation, passes};
use crate::edge::{Content, InputDeclaration, Ports, Select};
use crate::gpu::Gpu;
use crate::graph::PortId;
use crate::operator::{AnyCapture, OperatorId, ViewedInput, ViewedOutput, Views, settle_extents};
use crate::order::Access;
use crate::plan::Blueprint;
use crate::submit::Submitter;
use crate::tensor::{Serial, TensorSpec};

type Few<T> = SmallVec<[T; 4]>;

/// What a rehearsal's inputs hold, since that can decide which kernels `record` uses.
#[derive(Clone, Copy)]
enum Supply {
    /// One sample on each connected input.
    Usual,
    /// The same, but none on an optional input.
    Least,
    /// A full history, and several samples under `select = all`.
    Most,
}

impl Supply {
    /// How many samples a connected input offers, and how many are in its history.
    fn of(self, input: &InputDeclaration) -> (usize, usize) {
        match self {
            Self::Least if input.optional => (0, 0),
            Self::Usual | Self::Least => (1, 0),
            Self::Most => (if input.select == Select::All { 2 } else { 1 }, input.history),
        }
    }
}

/// Records on tensors without memory, to load the operator's kernels and buffers before the run
/// begins.
///
/// An operator that is sent a plain value cannot be rehearsed, since there is no value yet.
pub(super) fn rehearse(
    plan: &Blueprint,
    id: OperatorId,
    operator: &dyn AnyCapture,
    submitter: &mut Submitter,
) -> Result<()> {
    rehearse_with(Supply::Usual, plan, id, operator, submitter)?;
    for supply in [Supply::Least, Supply::Most] {
        let mut inputs =
            plan.operators[id].declaration.inputs.iter().zip(plan.wiring.edges_into(id));
        if inputs.any(|(input, edge)| edge.is_some() && supply.of(input) != Supply::Usual.of(input))
        {
            // The run may never meet this supply. If it does, the failure comes again.
            let _ = Failure::catch(|| rehearse_with(supply, plan, id, operator, submitter));
        }
    }
    Ok(())
}

fn rehearse_with(
    supply: Supply,
    plan: &Blueprint,
    id: OperatorId,
    operator: &dyn AnyCapture,
    submitter: &mut Submitter,
) -> Result<()> {
    let stand_in = |spec: &TensorSpec| {
        Content::tensor(
            spec.view(submitter.new_slot("", spec, spec.ty.memory), spec.extents),
            &spec.ty,
            None,
        )
    };
    let inputs = plan.operators[id].declaration.inputs.iter().zip(plan.wiring.edges_into(id));
    let inputs = inputs.map(|(input, edge)| {
        let Some(edge) = edge.map(|edge| &plan.edges[edge]) else {
            return Some(ViewedInput::default());
        };
        let (spec, (current, history)) =
            (plan.output(edge.from).tensor.as_ref()?, supply.of(input));
        let views = |count| (0..count).map(|_| stand_in(spec).retyped(edge.widened_to.as_ref()));
        Some(ViewedInput { current: views(current).collect(), history: views(history).collect() })
    });
    let Some(inputs) = inputs.collect::<Option<Vec<_>>>() else { return Ok(()) };
    let outputs = plan.operators[id].outputs.iter().filter_map(|output| output.tensor.as_ref());
    let outputs: Vec<_> = outputs.map(|spec| stand_in(spec).into()).collect();

    let mut record = || {
        let (mut operations, views) = (Vec::new(), Views { inputs: &inputs, outputs: &outputs });
        let gpu = &mut Gpu::recording(&mut operations, &mut submitter.scratch);
        operator.record_on(views, gpu).map(|()| operations)
    };
    let (began, operations) = (Serial::next(), record()?);
    refuse_first_call_work(&operations, began, record)?;
    operations.iter().try_for_each(|operation| submitter.rehearse(operation))
}

/// A rehearsal's work is thrown away, so it must not be all that would have given a buffer its first contents.
fn refuse_first_call_work(
    first: &[Operation<'static>],
    began: Serial,
    record_again: impl FnOnce() -> Result<Vec<Operation<'static>>>,
) -> Result<()> {
    let kept = passes::kept_buffers(first.iter(), began);
    let uses = |operations: &[Operation<'static>], buffer: Serial, least: Access| {
        let operands = operations.iter().flat_map(Operation::operands);
        operands.filter(|(it, access)| it.storage.serial == buffer && *access >= least).count()
    };
    let written: Vec<_> =
        kept.into_keys().filter(|&it| uses(first, it, Access::Write) > 0).collect();
    let again = if written.is_empty() { Vec::new() } else { record_again()? };
    let is_lost = |it| {
        uses(&again, it, Access::Read) > 0
            && uses(&again, it, Access::Write) < uses(first, it, Access::Write)
    };
    if !written.into_iter().any(is_lost) {
        return Ok(());
    }
    let message = "`record` writes a buffer on its first call alone, which is only a trial; do that in `setup`";
    Err(Error::new(Code::RecordingChanged, message).into())
}

/// Takes what each input offers, records straight onto the stream, and emits each output.
pub(super) fn activate(
    plan: &Blueprint,
    id: OperatorId,
    operator: &dyn AnyCapture,
    ports: &mut Ports,
    submitter: &mut Submitter,
) -> Result<()> {
    // The samples hold their slots until the work on them has been enqueued.
    let (mut samples, mut inputs) = (Few::new(), Few::new());
    let mut followed = None;
    for inbox in &mut ports.inputs {
        let first = samples.len();
        samples.extend(std::iter::from_fn(|| inbox.take()));
        followed = followed.or(samples.last().map(|sample| sample.metadata));
        let current = samples[first..].iter().map(|sample| sample.content.clone()).collect();
        let history = inbox.history().map(|sample| sample.content.clone()).collect();
        inputs.push(ViewedInput { current, history });
    }

    // For samples that are smaller than what `compile` settled, the shapes are worked out anew.
    let settled = |port| Some(plan.input_spec(PortId { operator: id, port })?.extents);
    let actual = |input: &ViewedInput| Some(input.current.last()?.view()?.extents);
    let extents =
        inputs.iter().enumerate().map(|(port, input)| actual(input).or_else(|| settled(port)));
    let extents: Few<_> = extents.collect();
    let is_smaller = extents.iter().enumerate().any(|(port, &actual)| actual != settled(port));

    let mut loans = Few::new();
    for (port, outbox) in ports.outputs.iter_mut().enumerate() {
        let smaller = outbox.pool().filter(|_| is_smaller);
        let smaller = smaller.map(|pool| settle_extents(operator, port, &pool.spec.ty, &extents));
        loans.push(outbox.lend(smaller.transpose()?)?);
    }
    let outputs: Few<ViewedOutput> = loans.iter().map(|loan| loan.content.clone().into()).collect();
    operator
        .record_on(Views { inputs: &inputs, outputs: &outputs }, &mut Gpu::immediate(submitter))?;

    ports.outputs.iter_mut().zip(loans).zip(&outputs).try_for_each(|((outbox, loan), view)| {
        // An unconnected output may be scratch memory that this activation had no use for.
        if !outbox.is_connected() && loan.is_unwritten() {
            return Ok(());
        }
        let metadata = outbox.overridden(followed, &view.overrides.get());
        outbox.emit(loan, Some(metadata))
    })
}
