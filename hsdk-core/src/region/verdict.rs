//! The word in pinned memory by which the GPU tells the host how a launch has ended.

use std::ptr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::gpu::{HasOperand, Readable, Writable};
use crate::submit::Submitter;
use crate::tensor::{Contiguous, Extents, MemoryKind, Operand, Pinned, TensorSpec, TensorType};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Pending,
    Done,
    /// The flag of `only_if` was not raised.
    Skipped,
    /// The flag of `until` never was.
    AtLimit,
}

/// Each set of slots has one. It gets its memory with the rest of the recording.
#[derive(Clone)]
pub(super) struct VerdictWord(Operand);

impl VerdictWord {
    pub(super) fn new(submitter: &Submitter) -> Self {
        let ty = TensorType::of::<u32, (), Pinned, Contiguous>();
        let spec = TensorSpec::new(ty, Extents::default(), None).expect("one word has a size");
        Self(Operand::prefix(submitter.new_slot("", &spec, MemoryKind::Pinned), 1))
    }

    fn word(&self) -> &AtomicU32 {
        // SAFETY: it is aligned host memory, which `self` keeps alive and the host touches only as an atomic.
        unsafe { AtomicU32::from_ptr(ptr::with_exposed_provenance_mut(self.0.address())) }
    }

    /// The verdict of the launch before must have been seen.
    pub(super) fn reset(&self) {
        self.word().store(Verdict::Pending as u32, Release);
    }

    pub(super) fn get(&self) -> Verdict {
        let word = self.word().load(Acquire);
        let known = [Verdict::Done, Verdict::Skipped, Verdict::AtLimit];
        known.into_iter().find(|&it| it as u32 == word).unwrap_or(Verdict::Pending)
    }
}

impl HasOperand for VerdictWord {
    fn operand(&self) -> &Operand {
        &self.0
    }
}

impl Readable for VerdictWord {
    type Element = u32;
    type Memory = Pinned;
    type Layout = Contiguous;
    type Extents = [usize; 1];
}

#[diagnostic::do_not_recommend]
impl Writable for VerdictWord {}
