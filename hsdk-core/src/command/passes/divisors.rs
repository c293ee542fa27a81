//! Makes a recording note each integer division by zero, for the `research` profile.

use hsdk_kernel::passes::mark_zero_divisors;

use crate::base::{Failure, Result};
use crate::command::operation::{Call, Operation};
use crate::command::recording::{Command, Recording, Step};
use crate::tensor::{Buffer, Operand};

/// A byte for each element of a `map`, which is set once that has divided by zero.
pub(crate) struct DivisorMarks(pub(crate) Operand);

impl DivisorMarks {
    /// The work that sets them, which must come just before the `map`. `None` if that divides no integers.
    pub(crate) fn of(call: &Call) -> Option<(Operation<'static>, Self)> {
        let marking = mark_zero_divisors(call, || Buffer::<u8>::zeros(call.points()).operand)?;
        let marks = Self(marking.outputs[0].clone());
        Some((Operation::Traced(marking), marks))
    }

    /// Takes their contents.
    pub(crate) fn judge(marks: &[u8]) -> Result<()> {
        let Some(index) = marks.iter().position(|&mark| mark != 0) else { return Ok(()) };
        Err(Failure::msg(format_args!("a kernel divides an integer by zero at element {index}")))
    }
}

/// Adds each `map`'s marks to `found`, with its member.
pub(crate) fn mark_divisors(
    recording: Recording,
    found: &mut Vec<(usize, DivisorMarks)>,
) -> Recording {
    let mut steps = Vec::new();
    for mut step in recording.steps {
        if let Step::Run(Command { operation: Operation::Traced(call), origin }) = &step
            && let Some((operation, marks)) = DivisorMarks::of(call)
        {
            found.push((origin.members[0], marks));
            steps.push(Step::Run(Command { operation, origin: origin.clone() }));
        } else if let Some(body) = step.body_mut() {
            *body = mark_divisors(std::mem::take(body), found);
        }
        steps.push(step);
    }
    Recording { steps }
}
