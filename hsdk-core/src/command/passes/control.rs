//! Puts recorded work under a decision that the GPU takes.

use super::transfers::split_transfers;
use crate::command::operation::Operation;
use crate::command::recording::{Command, Origin, Recording, Step};
use crate::tensor::Operand;

/// Nothing but `before` runs unless the word holds. The body must not be empty.
pub(crate) fn only_if(
    body: Recording,
    word: Operand,
    before: Vec<Operation<'static>>,
) -> Recording {
    let first = body.commands().next().expect("each member has recorded something").origin.clone();
    steps(before, first).chain([Step::If { word, body }]).collect()
}

fn steps(operations: Vec<Operation<'static>>, origin: Origin) -> impl Iterator<Item = Step> {
    operations
        .into_iter()
        .map(move |operation| Step::Run(Command { operation, origin: origin.clone() }))
}

/// A loop's bookkeeping, which is ordinary work.
pub(crate) struct Loop {
    pub(crate) before_first: Vec<Operation<'static>>,
    pub(crate) after_each: Vec<Operation<'static>>,
    pub(crate) after_last: Vec<Operation<'static>>,
    /// While it holds, there is another trip.
    pub(crate) word: Operand,
}

/// Makes a loop of all but the transfers. The recording must not be empty.
pub(crate) fn looped(
    recording: Recording,
    Loop { before_first, after_each, after_last, word }: Loop,
) -> Recording {
    let [uploads, mut body, downloads] = split_transfers(recording);
    // The bookkeeping counts as its neighbour's work, so that the two can be fused.
    let first = body.commands().chain(uploads.commands()).chain(downloads.commands()).next();
    let first = first.expect("each member has recorded something");
    let [first, last] =
        [first, body.commands().last().unwrap_or(first)].map(|it| it.origin.clone());

    body.steps.extend(steps(after_each, last.clone()));
    let last = downloads.commands().next().map_or(last, |it| it.origin.clone());
    let middle = steps(before_first, first)
        .chain([Step::While { word, body }])
        .chain(steps(after_last, last));
    uploads.steps.into_iter().chain(middle).chain(downloads.steps).collect()
}
