//! Puts the same work on other memory.

use crate::command::recording::{Command, Recording, Step};
use crate::tensor::Operand;

/// `other` must give operands of the same types and lengths.
pub(crate) fn rebind(steps: &[Step], other: &mut impl FnMut(&Operand) -> Operand) -> Recording {
    let rebound = steps.iter().map(|step| match step {
        Step::Run(Command { operation, origin }) => {
            Step::Run(Command { operation: operation.rebound(&mut *other), origin: origin.clone() })
        }
        Step::If { word, body } => Step::If { word: other(word), body: rebind(&body.steps, other) },
        Step::While { word, body } => {
            Step::While { word: other(word), body: rebind(&body.steps, other) }
        }
    });
    rebound.collect()
}
