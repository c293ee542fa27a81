//! How many blocks and threads a schedule needs.

use super::THREADS;
use crate::element::Scalar;
use crate::ir::{Instruction, Op, Range, Size, Sizes};

pub(super) const WARP: usize = 32;

/// The blocks of a launch, as a function of its scalars.
#[derive(Clone, Debug)]
pub struct Grid {
    /// Their product is the number of things that the blocks share.
    things: Sizes,
    /// How many of them a block takes, or a thread if the number of threads is open. Then each that is left over has a thread too.
    share: usize,
    /// How many blocks there are for each share.
    times: Size,
    /// `None` if any number of them will do.
    pub threads: Option<usize>,
}

impl Grid {
    pub(super) fn fixed(blocks: usize) -> Self {
        Self::by_block(&[Size::Fixed(blocks)], 1, Size::Fixed(1))
    }

    pub(super) fn by_block(things: &[Size], share: usize, times: Size) -> Self {
        Self { things: things.into(), share, times, threads: Some(THREADS) }
    }

    pub(super) fn by_thread(things: &[Size], share: usize) -> Self {
        Self { threads: None, ..Self::by_block(things, share, Size::Fixed(1)) }
    }

    /// Leaves out the threads that would never have a point.
    pub(super) fn fit_threads(&mut self, code: &[Instruction], ranges: &[Range]) {
        let counts = code.iter().filter_map(|it| {
            if let Op::Each(count) = it.op { Some(ranges[count].high) } else { None }
        });
        let most = counts.max().and_then(|it| usize::try_from(it).ok()).unwrap_or(THREADS);
        self.threads = self.threads.map(|_| most.clamp(1, THREADS).next_multiple_of(WARP));
    }

    /// The grid for a call with an operand that does not start at a multiple of 16 bytes.
    #[must_use]
    pub fn unaligned(&self) -> Self {
        Self { share: if self.threads.is_some() { self.share } else { 1 }, ..self.clone() }
    }

    /// Whether some threads may take several things.
    pub fn has_packs(&self) -> bool {
        self.threads.is_none() && self.share > 1
    }

    /// How many threads do. They come first.
    #[inline]
    pub fn packs(&self, scalars: &[Scalar]) -> usize {
        if self.has_packs() { self.things(scalars) / self.share } else { 0 }
    }

    #[inline]
    fn things(&self, scalars: &[Scalar]) -> usize {
        self.things.iter().map(|it| it.value(scalars)).product()
    }

    /// How many blocks, or threads if their number is open, the things need.
    #[inline]
    fn takers(&self, scalars: &[Scalar]) -> usize {
        let things = self.things(scalars);
        if self.threads.is_some() {
            things.div_ceil(self.share)
        } else {
            things / self.share + things % self.share
        }
    }

    /// How many blocks there are, if each has at most `limit` threads. That must be at least [`THREADS`].
    #[inline]
    pub fn blocks(&self, scalars: &[Scalar], limit: usize) -> usize {
        self.takers(scalars).div_ceil(if self.threads.is_some() { 1 } else { limit })
            * self.times.value(scalars)
    }

    /// The same, if no scalar changes it.
    pub fn fixed_blocks(&self) -> Option<usize> {
        let is_fixed =
            self.things.iter().chain([&self.times]).all(|it| matches!(it, Size::Fixed(_)));
        is_fixed.then(|| self.blocks(&[], THREADS))
    }

    /// How many threads each of those has.
    #[inline]
    pub fn threads(&self, scalars: &[Scalar], limit: usize) -> usize {
        self.threads.unwrap_or_else(|| self.takers(scalars).next_multiple_of(WARP).min(limit))
    }
}
