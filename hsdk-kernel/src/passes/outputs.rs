//! Removes stores that nothing needs.

use std::sync::Arc;

use crate::ir::{Map, Program};

/// Keeps the outputs that `is_needed` accepts, or all of them if it accepts none.
pub fn retain_outputs<O: Clone>(map: &mut Map<O>, is_needed: impl Fn(&O) -> bool) {
    let stores = map.outputs.iter().cloned().zip(map.program.results.iter().copied());
    let (outputs, results): (Vec<_>, Vec<_>) = stores.filter(|(it, _)| is_needed(it)).unzip();
    if (1..map.outputs.len()).contains(&outputs.len()) {
        map.outputs = outputs.into();
        map.program = Arc::new(Program::new(map.program.instructions.clone(), results));
    }
}
