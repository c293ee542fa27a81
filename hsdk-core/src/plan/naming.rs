//! How messages, reports and traces call a task or an operator.

use super::blueprint::Blueprint;
use crate::base::{Code, Error, Failure};
use crate::operator::OperatorId;

/// The name of the task that begins with this operator: its region's, or its own.
pub(crate) fn name_of(plan: &Blueprint, head: OperatorId) -> &str {
    plan.wiring.region_of[head].map_or(&plan.operators[head].name, |it| &plan.regions[it].name)
}

/// How messages call the task that begins with this operator.
pub(crate) fn title(plan: &Blueprint, head: OperatorId) -> String {
    let kind = if plan.wiring.region_of[head].is_some() { "region " } else { "" };
    format!("{kind}`{}`", name_of(plan, head))
}

/// Names an operator, and its region if it has one. `during` follows the word "failed".
#[cold]
pub(crate) fn blame_operator(
    plan: &Blueprint,
    id: OperatorId,
    failure: Failure,
    during: &str,
) -> Error {
    let name = &plan.operators[id].name;
    match plan.wiring.region_of[id].map(|region| plan.regions[region].title()) {
        Some(region) => failure
            .blame(Code::MemberFailed, format_args!("{region}: member `{name}` failed{during}")),
        None => {
            failure.blame(Code::OperatorFailed, format_args!("operator `{name}` failed{during}"))
        }
    }
}
