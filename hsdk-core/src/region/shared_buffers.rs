//! Refuses a buffer that one branch of a region writes while another reads it.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::base::{Code, Error};
use crate::command::{Command, Fault, Recording};
use crate::graph::Region;
use crate::operator::OperatorId;
use crate::order::Access;
use crate::plan::Blueprint;
use crate::tensor::Role;

/// Only the order of the `let`s would decide whether the reader sees this frame's contents or the last one's.
pub(super) fn check_shared_buffers(
    plan: &Blueprint,
    region: &Region,
    recording: &Recording,
) -> Result<(), Fault> {
    // By buffer, the position of each member that uses it, and whether that writes.
    let mut users = HashMap::<_, BTreeMap<usize, bool>>::new();
    for Command { operation, origin } in recording.commands() {
        for (operand, access) in operation.operands() {
            if matches!(operand.storage.role, Role::Buffer(_)) {
                let own = users.entry(operand.id()).or_default().entry(origin.members[0]);
                *own.or_default() |= access == Access::Write;
            }
        }
    }
    let mut behind = HashMap::new();
    let mut are_ordered = |one: usize, other: usize| {
        let [first, last] = [one.min(other), one.max(other)].map(|it| region.members[it]);
        behind.entry(first).or_insert_with(|| downstream(plan, first)).contains(&last)
    };
    let pairs = users.values().flat_map(|users| {
        let those = move |writes| users.iter().filter(move |it| *it.1 == writes).map(|it| *it.0);
        those(true).flat_map(move |writer| those(false).map(move |reader| (reader, writer)))
    });
    let Some((reader, writer)) = pairs.filter(|it| !are_ordered(it.0, it.1)).min() else {
        return Ok(());
    };
    let writer = &plan.operators[region.members[writer]].name;
    let message = format!(
        "it reads a buffer that `{writer}` writes on another branch, so nothing says which comes first; send the value along an \
         edge, or put one of the two behind the other"
    );
    Err(Fault { suspects: vec![reader], failure: Error::new(Code::BufferShared, message).into() })
}

fn downstream(plan: &Blueprint, first: OperatorId) -> HashSet<OperatorId> {
    let (mut reached, mut ahead) = (HashSet::new(), vec![first]);
    while let Some(operator) = ahead.pop() {
        let operator = [operator];
        let consumers = plan.wiring.outgoing(&operator).map(|it| plan.edges[it].to.operator);
        ahead.extend(consumers.filter(|&it| reached.insert(it)));
    }
    reached
}
