//! Which operators a name restarts.

use std::collections::{HashMap, HashSet};

use super::blueprint::Blueprint;
use crate::operator::Restarts;

impl Blueprint {
    pub(crate) fn restarts(&self) -> Restarts {
        let (mut named, mut fixed) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        for (id, operator) in self.operators.iter_enumerated() {
            for name in names_on(&operator.name) {
                if operator.restartable {
                    named.entry(name.to_owned()).or_default().push(id);
                } else {
                    fixed.insert(name);
                }
            }
        }
        named.retain(|name, _| !fixed.contains(&**name));
        Restarts::new(named, self.wiring.dependents.clone(), &self.wiring.start_order)
    }
}

/// The embedded graphs that hold an operator, and then the operator: `a`, `a/b`, `a/b/c`.
fn names_on(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end]).chain([path])
}
