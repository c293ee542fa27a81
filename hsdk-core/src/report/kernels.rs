//! What became of a region's work.

use std::fmt;
use std::sync::Arc;

use hsdk_kernel::ir::Program;

/// A kernel that was generated for a region.
#[derive(Clone)]
#[non_exhaustive]
pub struct KernelReport {
    /// The members whose work it does.
    pub members: Vec<String>,
    /// How many of its stages hand their results on in tiles of shared memory.
    pub tiles: usize,
    pub(crate) program: Arc<Program>,
    pub(crate) write_source: fn(&Program) -> String,
}

impl KernelReport {
    /// Its CUDA C, on any back end. That is for reading, and changes from release to release.
    pub fn source(&self) -> String {
        (self.write_source)(&self.program)
    }

    /// Its stages, as the kernel compiler holds them. That too is only for reading.
    pub fn stages(&self) -> String {
        self.program.to_string()
    }
}

impl fmt::Debug for KernelReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KernelReport")
            .field("members", &self.members)
            .field("tiles", &self.tiles)
            .finish_non_exhaustive()
    }
}

/// Two neighbouring pieces of a region's work that fusion has left apart.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BoundaryReport {
    /// The member that the first piece ends with.
    pub first: String,
    /// The member that the second piece begins with, which may be the same.
    pub second: String,
    /// Why.
    pub reason: String,
}
