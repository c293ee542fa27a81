//! A graph that other code has captured.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use hsdk_cuda as cuda;

use super::capture::node;
use super::error::coded;
use crate::backend::driver::nodes::count_replayable;
use crate::backend::traits::ForeignGraph;
use crate::base::{Code, Error, lock};
use crate::command::RawStream;

/// # Safety
/// As for [`cuda::ChildGraph::copy_of`].
pub(super) unsafe fn copy_of(
    context: &cuda::Context,
    graph: *mut c_void,
) -> Result<Arc<dyn ForeignGraph>, Error> {
    // SAFETY: the conditions are the same.
    unsafe {
        let nodes = cuda::ChildGraph::nodes_of(context, graph).map_err(coded)?;
        count_replayable(nodes.iter().copied().map(node).collect(), "the child graph holds")?;
        if nodes.contains(&cuda::NodeKind::Conditional) {
            let message =
                "the child graph holds a conditional node, which CUDA cannot copy or nest";
            return Err(Error::new(Code::UnreplayableNode, message));
        }
        Ok(Arc::new(Mutex::new(cuda::ChildGraph::copy_of(context, graph).map_err(coded)?)))
    }
}

impl ForeignGraph for Mutex<cuda::ChildGraph> {
    unsafe fn enqueue(&self, stream: RawStream) -> Result<(), Error> {
        // SAFETY: a `RawStream` is alive, current and this thread's, and the caller vouches for the work.
        unsafe { lock(self).enqueue(stream.as_ptr()) }.map_err(coded)
    }
}
