//! Keeps the integers that differ from one iteration to the next as arguments, so that one kernel serves them all.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Call, Size, Traversal};

/// With up to so many values, as for the two buffers that take turns, a kernel for each is worth its compilation.
const VALUES: usize = 4;

/// Each call comes with a key that is the same in each iteration. Only calls with one program and domain are compared.
pub fn mark_varying<'a, O: 'a, K: std::hash::Hash + Eq>(
    calls: impl Iterator<Item = (K, &'a mut Call<O>)>,
) {
    let mut groups = FxHashMap::<_, Vec<_>>::default();
    for (key, call) in calls {
        let stage = &call.program.stages[0];
        let parts = if let Traversal::Swept(sweep) = stage.traversal {
            sweep.parts
        } else {
            Size::Fixed(1)
        };
        let sizes: Vec<_> =
            stage.domain.iter().chain([&parts]).map(|it| it.value(&call.scalars)).collect();
        groups.entry((key, Arc::clone(&call.program), sizes)).or_default().push(call);
    }
    for mut group in groups.into_values().filter(|it| it.len() > VALUES) {
        for place in 0..group[0].scalars.len() {
            let values: FxHashSet<_> =
                group.iter().filter_map(|it| it.scalars[place].integer()).collect();
            if values.len() > VALUES {
                group.iter_mut().for_each(|it| it.scalars[place].is_varying = true);
            }
        }
    }
}
