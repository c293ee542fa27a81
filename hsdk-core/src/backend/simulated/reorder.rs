//! Runs the nodes of a graph in any order that a GPU could.

use std::slice;

use fastrand::Rng;

use crate::command::{Recording, Step, dependencies, passes};
use crate::tensor::Operand;

/// The same steps, in a random order that respects only their dependencies.
pub(super) fn reordered(recording: &Recording, rng: &mut Rng) -> Recording {
    let mut steps = Vec::new();
    for run in recording.steps.chunk_by(|one, next| one.command().and(next.command()).is_some()) {
        // Each starts a random while after the last that it waits for.
        let mut times = Vec::new();
        for own in dependencies(run.iter().filter_map(Step::command)) {
            let ready = own.direct.iter().map(|&it| times[it]).max().unwrap_or(0);
            times.push(ready + (1_u64 << rng.u32(..16)));
        }
        let mut order: Vec<_> = (0..run.len()).collect();
        order.sort_by_key(|&it| times.get(it));
        for place in order {
            steps.extend(passes::rebind(slice::from_ref(&run[place]), &mut Operand::clone).steps);
        }
    }
    for body in steps.iter_mut().filter_map(Step::body_mut) {
        *body = reordered(body, rng);
    }
    Recording { steps }
}
