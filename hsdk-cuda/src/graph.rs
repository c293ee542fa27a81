//! Owns a CUDA Graph.

use std::ffi::CString;
use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::driver::call;
use crate::sys::CUgraph;
use crate::{Context, DeviceGraph, Error, Executable, Result, Stream};

/// A share in something that a node names.
pub(crate) type Kept = Arc<dyn Debug + Send + Sync>;

/// Tells graphs apart. Unlike the driver's handles, it is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GraphId(u64);

impl GraphId {
    pub(crate) fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Captured or [built](crate::GraphBuilder) work, not yet ready to run.
#[derive(Debug)]
pub struct Graph {
    pub(crate) context: Context,
    pub(crate) handle: CUgraph,
    pub(crate) id: GraphId,
    pub(crate) kept: Vec<Kept>,
}

// SAFETY: a graph may be used on any thread, by one at a time.
unsafe impl Send for Graph {}

impl Graph {
    /// Takes ownership of `handle`.
    pub(crate) fn new(context: &Context, handle: CUgraph, kept: Vec<Kept>) -> Self {
        Self { context: context.clone(), handle, id: GraphId::unique(), kept }
    }

    /// Makes the graph ready to run. The result does not depend on `self`.
    pub fn instantiate(&self) -> Result<Executable> {
        Executable::new(self, 0)
    }

    /// Makes the graph ready for a kernel to launch. This uploads it on `stream`, and waits for that.
    ///
    /// It must have at least one node, and only kernels, copies, fills and graphs of those.
    pub fn instantiate_for_device(&self, stream: &Stream) -> Result<DeviceGraph> {
        DeviceGraph::new(self, stream)
    }

    /// Writes the nodes and their dependencies to a file, in Graphviz's DOT language.
    pub fn write_dot(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = CString::new(path.as_ref().as_os_str().as_encoded_bytes())
            .map_err(|_| Error::BadGraph("the path of its DOT file contains a NUL"))?;
        let _current = self.context.enter()?;
        // SAFETY: the graph is alive, and `path` ends in NUL.
        Ok(unsafe { call!(cuGraphDebugDotPrint(self.handle, path.as_ptr(), 0)) }?)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        self.context.release(|| unsafe { call!(cuGraphDestroy(self.handle)) });
    }
}
