//! The stated limits. Past each of them the answer is `HSDK0112`.

pub(crate) const OPERATORS: usize = 1024;
/// Of embedded graphs. Each level takes stack, and a spawned thread has only 2 MiB.
pub(crate) const NESTING: usize = 128;
pub(crate) const QUEUE_DEPTH: usize = 65_536;
pub(crate) const REGION_NODES: usize = 100_000;
pub(crate) const REGION_SHAPES: usize = 256;
pub(crate) const REGION_SLOTS: usize = 16;
/// Of one output.
pub(crate) const SLOTS: usize = 1 << 20;
