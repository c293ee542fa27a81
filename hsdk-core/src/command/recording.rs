//! A region's work as a tree of steps.
//!
//! Steps run as if in order. Their operands say what each depends on, so the tree holds no other edges.

use hsdk_kernel::passes::Obstacle;
use smallvec::{SmallVec, smallvec};

use super::fault::Fault;
use super::operation::Operation;
use super::semaphore::SemaphoreUse;
use crate::base::{Failure, Result};
use crate::order::Access;
use crate::tensor::{Operand, Role};

/// The work of one launch, or of one of its branches.
#[derive(Default)]
pub(crate) struct Recording {
    pub(crate) steps: Vec<Step>,
}

/// A `word` is a `u32` in device memory, which holds while it is not zero.
#[expect(clippy::large_enum_variant, reason = "nearly all steps are the large one")]
pub(crate) enum Step {
    Run(Command),
    /// Runs the body if the word holds.
    If {
        word: Operand,
        body: Recording,
    },
    /// Runs the body, and again while the word holds. It does not stand within another loop.
    While {
        word: Operand,
        body: Recording,
    },
}

pub(crate) struct Command {
    pub(crate) operation: Operation<'static>,
    pub(crate) origin: Origin,
}

/// Where an operation comes from.
#[derive(Clone)]
pub(crate) struct Origin {
    /// Positions among the region's members, in order. There are several once it has been fused.
    pub(crate) members: SmallVec<[usize; 2]>,
    pub(crate) iteration: usize,
    /// Whether it comes after all earlier work and before all later work, whatever its operands.
    pub(crate) keeps_place: bool,
    /// Why fusion has left it apart from the operation before it.
    pub(crate) boundary: Option<Boundary>,
}

impl Origin {
    pub(crate) fn new(member: usize, iteration: usize) -> Self {
        Self { members: smallvec![member], iteration, keeps_place: true, boundary: None }
    }
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum Boundary {
    #[error("one is a `launch`, a `raw`, a `ring` or a semaphore")]
    Opaque,
    #[error("one copies managed memory, or more than 64 KiB of pinned memory")]
    Transfer,
    #[error("they belong to different iterations")]
    Iteration,
    #[error("a loop or a branch begins or ends between them")]
    Branch,
    #[error(transparent)]
    Kernels(Obstacle),
}

/// What a back end that cannot branch by itself does for [`Recording::run`].
pub(crate) trait Runner {
    fn run(&mut self, operation: &Operation<'static>) -> Result<()>;

    /// Reads a word, behind all that has been run.
    fn holds(&mut self, word: &Operand) -> Result<bool>;
}

impl Step {
    pub(crate) fn command(&self) -> Option<&Command> {
        if let Self::Run(command) = self { Some(command) } else { None }
    }

    /// The word and the body, if it is a branch or a loop.
    pub(crate) fn branch(&self) -> Option<(&Operand, &Recording)> {
        match self {
            Self::Run(_) => None,
            Self::If { word, body } | Self::While { word, body } => Some((word, body)),
        }
    }

    pub(crate) fn body_mut(&mut self) -> Option<&mut Recording> {
        match self {
            Self::Run(_) => None,
            Self::If { body, .. } | Self::While { body, .. } => Some(body),
        }
    }
}

impl Command {
    /// Does something with the operation. A failure or a panic is blamed on its members.
    pub(crate) fn attempt(
        &self,
        action: impl FnOnce(&Operation<'static>) -> Result<()>,
    ) -> Result<(), Fault> {
        let done = Failure::catch(|| action(&self.operation));
        done.map_err(|failure| Fault { suspects: self.origin.members.to_vec(), failure })
    }
}

impl Recording {
    /// Each step, and after it those of its body.
    fn walk(&self) -> Box<dyn Iterator<Item = &Step> + '_> {
        Box::new(self.steps.iter().flat_map(|step| {
            std::iter::once(step).chain(step.branch().into_iter().flat_map(|(_, body)| body.walk()))
        }))
    }

    pub(crate) fn commands(&self) -> impl Iterator<Item = &Command> {
        self.walk().filter_map(Step::command)
    }

    /// Those that its branches and loops read.
    pub(crate) fn words(&self) -> impl Iterator<Item = &Operand> {
        self.walk().filter_map(|step| Some(step.branch()?.0))
    }

    pub(crate) fn operands(&self) -> impl Iterator<Item = (&Operand, Access)> {
        let words = self.words().map(|word| (word, Access::Read));
        self.commands().flat_map(|command| command.operation.operands()).chain(words)
    }

    /// Makes an [attempt](Command::attempt) with each operation, once.
    pub(crate) fn try_each(
        &self,
        mut action: impl FnMut(&Operation<'static>) -> Result<()>,
    ) -> Result<(), Fault> {
        self.commands().try_for_each(|command| command.attempt(&mut action))
    }

    /// Does one launch's work, with the host taking its decisions.
    pub(crate) fn run(&self, runner: &mut impl Runner) -> Result<(), Fault> {
        for step in &self.steps {
            match step {
                Step::Run(command) => command.attempt(|operation| runner.run(operation))?,
                Step::If { word, body } => {
                    if runner.holds(word)? {
                        body.run(runner)?;
                    }
                }
                Step::While { word, body } => loop {
                    body.run(runner)?;
                    if !runner.holds(word)? {
                        break;
                    }
                },
            }
        }
        Ok(())
    }

    /// The members that use `raw`, and so could have put anything in the graph.
    pub(crate) fn raw_members(&self) -> Vec<usize> {
        let raw = self.commands().filter(|it| matches!(it.operation, Operation::Raw { .. }));
        let mut members: Vec<_> = raw.map(|command| command.origin.members[0]).collect();
        members.sort_unstable();
        members.dedup();
        members
    }

    pub(crate) fn semaphore_uses(&self) -> impl Iterator<Item = &SemaphoreUse> {
        self.commands().filter_map(|it| {
            if let Operation::Semaphore(it) = &it.operation { Some(it) } else { None }
        })
    }

    /// Whether two launches at once could disturb one another, although each has its own slots.
    pub(crate) fn has_state(&self) -> bool {
        let is_state = |(operand, access): (&Operand, _)| {
            access == Access::Write
                && !matches!(operand.storage.role, Role::Slot(_) | Role::Scratch)
        };
        self.operands().any(is_state)
            || !self.raw_members().is_empty()
            || self.semaphore_uses().next().is_some()
    }
}

impl FromIterator<Step> for Recording {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        Self { steps: steps.into_iter().collect() }
    }
}
