//! What can be restarted, and what goes with it.

use std::collections::{BTreeMap, HashMap};

use index_vec::{IndexVec, index_vec};

use super::ids::OperatorId;

pub(crate) struct Restarts {
    /// The operators of each restartable operator or embedded graph.
    named: HashMap<String, Vec<OperatorId>>,
    dependents: IndexVec<OperatorId, Vec<OperatorId>>,
    /// The position in the order of starting.
    rank: IndexVec<OperatorId, usize>,
}

impl Restarts {
    pub(crate) fn new(
        named: HashMap<String, Vec<OperatorId>>,
        dependents: IndexVec<OperatorId, Vec<OperatorId>>,
        start_order: &[OperatorId],
    ) -> Self {
        let mut rank = index_vec![0; start_order.len()];
        start_order.iter().enumerate().for_each(|(position, &operator)| rank[operator] = position);
        Self { named, dependents, rank }
    }

    /// The name's operators and all that depend on them, directly or not, in the order of starting.
    pub(super) fn of(&self, name: &str) -> Option<Vec<OperatorId>> {
        let (mut ahead, mut reached) = (self.named.get(name)?.clone(), BTreeMap::new());
        while let Some(operator) = ahead.pop() {
            if reached.insert(self.rank[operator], operator).is_none() {
                ahead.extend(&self.dependents[operator]);
            }
        }
        Some(reached.into_values().collect())
    }
}
