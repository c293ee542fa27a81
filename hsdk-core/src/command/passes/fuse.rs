//! Merges neighbouring elementwise operations into one `map`.
//!
//! Operands start where their storage does, so two that differ never overlap.

use hsdk_kernel::passes::Merger;
use hsdk_kernel::trace::MAX_OPERATIONS;

use crate::command::operation::Operation;
use crate::command::recording::{Command, Origin, Recording, Step};
use crate::tensor::{MemoryKind, Operand};

/// Up to this size a kernel reaches pinned memory sooner than a copy engine starts.
const SMALL_TRANSFER_BYTES: usize = 64 << 10;

/// A kernel with more arguments than this spends its time on them.
const ARGUMENTS: usize = 128;

/// Nothing is fused across iterations, or into or out of a branch or a loop.
pub(crate) fn fuse(recording: Recording) -> Recording {
    let (mut steps, mut group) = (Vec::new(), Group::default());
    for mut step in recording.steps {
        if !step.command().is_some_and(|command| group.admits(command)) {
            steps.extend(std::mem::take(&mut group).finish());
        }
        if let Some(body) = step.body_mut() {
            *body = fuse(std::mem::take(body));
        }
        match step {
            Step::Run(command) => group.add(command),
            branch => steps.push(branch),
        }
    }
    steps.into_iter().chain(group.finish()).collect()
}

/// The length, and the numbers of instructions and arguments, of an operation that can be fused.
fn measure(operation: &Operation<'_>) -> Option<[usize; 3]> {
    match operation {
        Operation::Map(map) => {
            let arguments = map.inputs.len() + map.outputs.len() + map.scalars.len();
            Some([map.len, map.program.size(), arguments])
        }
        Operation::Copy { source, target, .. } => {
            let is_near = |end: &&Operand| match end.storage.memory {
                MemoryKind::Device => true,
                MemoryKind::Pinned => end.bytes() <= SMALL_TRANSFER_BYTES,
                MemoryKind::Pageable | MemoryKind::Managed => false,
            };
            [source, target].iter().all(is_near).then(|| [target.len(), 1, 2])
        }
        _ => None,
    }
}

/// Operations that will become one.
#[derive(Default)]
struct Group {
    commands: Vec<Command>,
    size: Option<[usize; 3]>,
}

impl Group {
    fn size_with(&self, operation: &Operation<'_>) -> Option<[usize; 3]> {
        let ([len, instructions, arguments], more) = (self.size?, measure(operation)?);
        let (instructions, arguments) = (instructions + more[1], arguments + more[2]);
        (len == more[0] && instructions <= MAX_OPERATIONS && arguments <= ARGUMENTS).then_some([
            len,
            instructions,
            arguments,
        ])
    }

    fn admits(&self, Command { operation, origin }: &Command) -> bool {
        self.size_with(operation).is_some() && self.commands[0].origin.iteration == origin.iteration
    }

    fn add(&mut self, command: Command) {
        self.size = self.size_with(&command.operation).or_else(|| measure(&command.operation));
        self.commands.push(command);
    }

    fn finish(self) -> impl Iterator<Item = Step> {
        self.merged().map_or(self.commands, |merged| vec![merged]).into_iter().map(Step::Run)
    }

    /// Copies alone stay as they are, and so need no compiler.
    fn merged(&self) -> Option<Command> {
        let ([len, ..], [first, .., last]) = (self.size?, &self.commands[..]) else { return None };
        self.commands.iter().find(|command| matches!(command.operation, Operation::Map(_)))?;
        let mut merger = Merger::new(len);
        for command in &self.commands {
            match &command.operation {
                Operation::Map(map) => merger.add_map(map),
                Operation::Copy { source, target, .. } => {
                    merger.add_copy(source.storage.element, source, target);
                }
                _ => unreachable!("`measure` admits nothing else"),
            }
        }
        let members = *first.origin.members.start()..=*last.origin.members.end();
        let origin = Origin { members, iteration: first.origin.iteration };
        Some(Command { operation: Operation::Map(merger.finish()), origin })
    }
}
