//! Refuses the operators that `real_time` and `bounded_memory` do not admit.

use index_vec::{IndexVec, index_vec};

use super::operators::Policy;
use crate::base::{Code, Error, Profile};
use crate::edge::OutputStorage;
use crate::graph::{Graph, Wiring};
use crate::operator::OperatorId;

pub(super) fn check(
    graph: &Graph,
    wiring: &Wiring,
    policies: &IndexVec<OperatorId, Policy>,
    errors: &mut Vec<Error>,
) {
    // The first region that binds each operator in either way.
    let mut bounded: IndexVec<OperatorId, Option<&str>> = index_vec![None; policies.len()];
    let mut real_time = bounded.clone();
    for region in graph.constraints.iter().rev() {
        for &member in &region.members {
            if region.bounded_memory {
                bounded[member] = Some(&region.name);
            }
            if region.profile == Some(Profile::RealTime) {
                real_time[member] = Some(&region.name);
            }
        }
    }
    for (id, operator) in graph.operators.iter_enumerated() {
        let is_real_time = policies[id].profile == Profile::RealTime;
        let rule = match (is_real_time, real_time[id], bounded[id]) {
            (true, Some(region), _) => format!("the `real_time` profile of region `{region}`"),
            (true, None, _) => "the `real_time` profile".to_owned(),
            (false, _, Some(region)) => format!("the `bounded_memory` region `{region}`"),
            (false, _, None) => continue,
        };
        let unpooled = operator.declaration.outputs.iter().find(|output| !output.is_pooled());
        let unpooled = unpooled.map(|it| {
            let storage =
                if it.storage == OutputStorage::Foreign { "foreign" } else { "pass_through" };
            format!("its output `{}` is `{storage}`, not pooled", it.name)
        });
        let restarts =
            (is_real_time && wiring.may_restart[id]).then(|| "it can be restarted".into());
        errors.extend(unpooled.into_iter().chain(restarts).map(|fault| {
            Error::new(
                Code::NotAdmitted,
                format!("{rule} does not admit `{}`: {fault}", operator.name),
            )
        }));
    }
}
