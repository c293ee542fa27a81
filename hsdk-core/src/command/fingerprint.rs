//! Sums up what a region's members record, so that recording again can be compared with it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::argument::Argument;
use super::operation::Operation;
use crate::base::lock;
use crate::tensor::{Batch, Operand, Role, Serial, Storage};

#[derive(Default)]
pub(crate) struct Fingerprint {
    entries: Vec<Entry>,
    /// Each recording uses its memory again.
    uses: Uses,
    /// The buffers that `record` has made and kept. Once one is written, no other can stand for it.
    pub(crate) kept: HashMap<Serial, Arc<Storage>>,
}

/// How a call of `record` differs from the one that was captured.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Difference {
    Work,
    /// It has made a new buffer in the place of one that was taken for state.
    RemadeState,
}

/// How many operands a recording has had so far, and at which of them each that it has made was first used.
#[derive(Default)]
struct Uses {
    count: usize,
    first: FxHashMap<Serial, usize>,
}

enum Entry {
    /// A hash of all but an operation's operands, which follow it.
    Work(u64),
    /// What `record` has made itself is new each time, and so also has a hash of its first use and its first contents.
    Operand(Serial, Option<u64>),
    /// The end of one call of `record`, with a hash of the parameters that it has set.
    End(u64),
}

/// What one call of `record` has done. Its buffers must not have got their memory yet.
pub(crate) struct Recorded<'a> {
    pub(crate) operations: &'a [Operation<'static>],
    /// It comes after all that was made before the first member was called.
    pub(crate) began: Serial,
}

impl Recorded<'_> {
    fn entries(&self, uses: &mut Uses) -> impl Iterator<Item = Entry> {
        let mut sets = DefaultHasher::new();
        Batch::show(true, |_, value| value.hash(&mut sets));
        // Each operation, and then its operands.
        let parts = self.operations.iter().flat_map(|operation| {
            std::iter::once(None)
                .chain(operation.operands().map(Some))
                .map(move |it| (operation, it))
        });
        let entries = parts.map(|(operation, operand)| match operand {
            None => Entry::Work(hash_work(operation)),
            Some((Operand { storage, .. }, _)) => {
                let is_made = storage.serial > self.began || matches!(storage.role, Role::Scratch);
                uses.count += 1;
                Entry::Operand(
                    storage.serial,
                    is_made.then(|| {
                        hash_made(storage, *uses.first.entry(storage.serial).or_insert(uses.count))
                    }),
                )
            }
        });
        entries.chain([Entry::End(sets.finish())])
    }
}

impl Fingerprint {
    pub(crate) fn add(&mut self, call: &Recorded<'_>) {
        self.entries.extend(call.entries(&mut self.uses));
    }

    /// Takes the same calls again, in their order, and says of each how it differs.
    pub(crate) fn comparer(&mut self) -> impl FnMut(&Recorded<'_>) -> Option<Difference> {
        let (mut first, uses, kept) = (self.entries.iter(), &mut self.uses, &self.kept);
        uses.count = 0;
        uses.first.clear();
        move |call| {
            call.entries(uses).find_map(|again| match (first.next(), &again) {
                (Some(Entry::Work(old)), Entry::Work(new))
                | (Some(Entry::End(old)), Entry::End(new))
                    if old == new =>
                {
                    None
                }
                (Some(Entry::Operand(old, _)), Entry::Operand(new, _)) if old == new => None,
                (Some(Entry::Operand(old, made @ Some(_))), Entry::Operand(_, remade))
                    if made == remade =>
                {
                    kept.get(old)
                        .is_some_and(|it| it.is_written_buffer())
                        .then_some(Difference::RemadeState)
                }
                _ => Some(Difference::Work),
            })
        }
    }
}

fn hash_made(storage: &Storage, first_use: usize) -> u64 {
    let mut hasher = DefaultHasher::new();
    // An imported tensor has its memory from the start.
    let memory = storage.allocation.get().filter(|_| !matches!(storage.role, Role::Scratch));
    (first_use, storage.bytes(), memory.map(|it| it.address)).hash(&mut hasher);
    match &storage.role {
        Role::Buffer(state) => lock(state).initial.hash(&mut hasher),
        Role::Param(value) => value.get().hash(&mut hasher),
        Role::Slot(_) | Role::Doorbell(_) | Role::Scratch | Role::Untracked => {}
    }
    hasher.finish()
}

fn hash_work(operation: &Operation<'_>) -> u64 {
    let mut hasher = DefaultHasher::new();
    std::mem::discriminant(operation).hash(&mut hasher);
    match operation {
        Operation::Fill { value, .. } => value.bytes().hash(&mut hasher),
        Operation::Traced(call) => {
            call.program.hash(&mut hasher);
            call.scalars.iter().for_each(|scalar| scalar.bytes().hash(&mut hasher));
        }
        Operation::Launch { kernel, config, .. } => (kernel.digest, config).hash(&mut hasher),
        Operation::Store { offset, bytes, .. } => (offset, bytes).hash(&mut hasher),
        Operation::CopyRows { rows, .. } => rows.hash(&mut hasher),
        Operation::Semaphore(it) => {
            (std::sync::Arc::as_ptr(&it.semaphore), it.timeout).hash(&mut hasher);
        }
        Operation::Copy { .. } | Operation::Ring { .. } | Operation::Raw { .. } => {}
    }
    if let Operation::Launch { arguments, .. } | Operation::Raw { arguments, .. } = operation {
        for argument in arguments {
            if let Argument::Scalar(scalar) = argument {
                scalar.bytes().hash(&mut hasher);
            }
        }
    }
    hasher.finish()
}
