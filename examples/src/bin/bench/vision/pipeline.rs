//! What the three pipelines have in common.

use hsdk_core::prelude::*;

pub(super) type Plane<T> = Tensor<T, Dyn2>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Size {
    pub(super) height: usize,
    pub(super) width: usize,
}

impl Size {
    pub(super) fn pixels(self) -> usize {
        self.height * self.width
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub(super) frames: u32,
    pub(super) fuse: bool,
}

/// A pipeline with its input, which stays in device memory.
pub(crate) trait Pipeline {
    const NAME: &str;
    const PLAIN_NAME: &str;
    /// Its variants in `vision.cuh`.
    const BY_HAND: &[&str];

    type Output: Element + PartialEq;

    fn random(size: Size) -> Self;

    fn output_len(&self) -> usize;

    fn graph(&self, run: Run, output: Buffer<Self::Output>) -> Graph;

    /// The same four stages in ordinary Rust. Each call of the result computes one more frame.
    fn plain_loops(&self) -> impl FnMut(&mut [Self::Output]);
}
