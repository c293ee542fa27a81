//! A set of a partition's tasks, as bits.

use crate::plan::TaskId;

const BITS: usize = u64::BITS as usize;

pub(super) struct TaskSet(Box<[u64]>);

impl TaskSet {
    pub(super) fn new(tasks: usize) -> Self {
        Self(vec![0; tasks.div_ceil(BITS)].into())
    }

    #[inline]
    pub(super) fn insert(&mut self, task: TaskId) {
        self.0[task.index() / BITS] |= 1 << (task.index() % BITS);
    }

    #[inline]
    pub(super) fn remove(&mut self, task: TaskId) {
        self.0[task.index() / BITS] &= !(1 << (task.index() % BITS));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    /// The first that does not come before `from`.
    #[inline]
    pub(super) fn first_from(&self, from: TaskId) -> Option<TaskId> {
        let (word, bit) = (from.index() / BITS, from.index() % BITS);
        let (first, later) = self.0.get(word..)?.split_first()?;
        let bits = first >> bit;
        // Usually it is `from` itself. As a branch, that lets the CPU begin the turn before it is sure.
        if bits & 1 == 1 {
            return Some(from);
        }
        if bits != 0 {
            return Some(from + bits.trailing_zeros() as usize);
        }
        // Every round ends here, and this way the words are taken several at a time.
        if later.iter().fold(0, |any, bits| any | bits) == 0 {
            return None;
        }
        let (skipped, bits) = later.iter().enumerate().find(|(_, bits)| **bits != 0)?;
        Some(TaskId::new((word + 1 + skipped) * BITS + bits.trailing_zeros() as usize))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::base::limits;

    #[test]
    fn it_agrees_with_an_ordered_set() {
        let (mut rng, mut set, mut model) =
            (fastrand::Rng::with_seed(1), TaskSet::new(limits::OPERATORS), BTreeSet::new());
        for _ in 0..20_000 {
            let task = TaskId::new(rng.usize(..limits::OPERATORS));
            match model.range(task..).next().copied().filter(|_| rng.u8(..5) < 3) {
                Some(next) if model.remove(&next) => set.remove(next),
                _ => (set.insert(task), model.insert(task)).0,
            }
            let from = TaskId::new(rng.usize(..=limits::OPERATORS));
            assert_eq!(set.first_from(from), model.range(from..).next().copied());
            assert_eq!(set.is_empty(), model.is_empty());
        }
    }
}
