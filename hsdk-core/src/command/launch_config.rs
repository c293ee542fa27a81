//! The grid of a launch.

use crate::base::{Failure, Result};

/// How many threads a launch has, and how they are grouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct LaunchConfig {
    /// Blocks in x, y and z.
    pub grid: [u32; 3],
    /// Threads per block in x, y and z.
    pub block: [u32; 3],
    /// Bytes of dynamic shared memory per block.
    pub shared_bytes: u32,
}

impl LaunchConfig {
    /// This many blocks of this many threads.
    pub const fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { grid, block, shared_bytes: 0 }
    }

    /// At least one thread for each of `len` elements, along x in blocks of 256.
    pub fn covering(len: usize) -> Self {
        Self::new([blocks(len, 256), 1, 1], [256, 1, 1])
    }

    /// At least one thread for each pixel, in blocks that are 32 wide (x) and 8 high (y).
    pub fn covering_2d(width: usize, height: usize) -> Self {
        Self::new([blocks(width, 32), blocks(height, 8), 1], [32, 8, 1])
    }

    /// Gives each block this much dynamic shared memory.
    #[must_use]
    pub const fn with_shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Applies the limits that all CUDA devices share, so that the host back end has them too.
    pub(crate) fn check(self) -> Result<()> {
        let Self { grid, block, .. } = self;
        let threads = block.iter().fold(1, |all, &n| n.saturating_mul(all));
        if !(1..=1024).contains(&threads) || block[2] > 64 {
            let limits = "a block has 1 to 1,024 threads, and at most 64 in z";
            return Err(Failure::msg(format_args!("`launch` with block {block:?}: {limits}")));
        }
        if grid[0] >= 1 << 31 || grid[1] > 65_535 || grid[2] > 65_535 {
            let limits = "a grid has under 2^31 blocks in x, and at most 65,535 in y and z";
            return Err(Failure::msg(format_args!("`launch` with grid {grid:?}: {limits}")));
        }
        Ok(())
    }
}

/// Saturates, so that `check` refuses what is too large.
fn blocks(threads: usize, per_block: usize) -> u32 {
    u32::try_from(threads.div_ceil(per_block)).unwrap_or(u32::MAX)
}
