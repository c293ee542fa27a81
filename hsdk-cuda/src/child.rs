//! A graph that other code has captured, as part of our own work.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ptr;

use crate::capture::{add_node, child_parameters};
use crate::driver::call;
use crate::sys::CU_STREAM_CAPTURE_STATUS_NONE;
use crate::{Context, Executable, Graph, NoCapture, NodeKind, Result};

/// A copy of another library's graph, which can be launched, or become a node of a capture.
#[derive(Debug)]
pub struct ChildGraph {
    graph: Graph,
    executable: Executable,
}

impl ChildGraph {
    /// As [`Graph::nodes`], for a `CUgraph` that others own.
    ///
    /// # Safety
    /// It must be alive, and no other thread may use it meanwhile.
    pub unsafe fn nodes_of(context: &Context, graph: *mut c_void) -> Result<Vec<NodeKind>> {
        let mut borrowed = ManuallyDrop::new(Graph::new(context, graph.cast(), Vec::new()));
        let nodes = borrowed.nodes();
        // SAFETY: the rest of the graph owns nothing of ours, and is not used again.
        unsafe { ptr::drop_in_place(&raw mut borrowed.context) };
        nodes
    }

    /// Copies a `CUgraph`. The driver refuses one with allocations or conditional nodes.
    ///
    /// # Safety
    /// As for [`nodes_of`](Self::nodes_of).
    pub unsafe fn copy_of(context: &Context, graph: *mut c_void) -> Result<Self> {
        let _no_capture = NoCapture::hold();
        let (_current, mut copy) = (context.enter()?, ptr::null_mut());
        // SAFETY: the caller vouches for the graph, and `copy` is writable.
        unsafe { call!(cuGraphClone(&raw mut copy, graph.cast()))? };
        let graph = Graph::new(context, copy, Vec::new());
        Ok(Self { executable: graph.instantiate()?, graph })
    }

    /// Launches it on a `CUstream`, or if that is capturing, records a copy of it behind the work so far.
    ///
    /// # Safety
    /// The stream must be alive, with its context current, and no other thread may use it while it captures. The conditions of
    /// [`Executable::launch`] hold whenever the work runs.
    pub unsafe fn enqueue(&self, stream: *mut c_void) -> Result<()> {
        let (stream, mut status) = (stream.cast(), 0);
        // SAFETY: the caller vouches for the stream and the work, and our handles are alive.
        unsafe {
            call!(cuStreamIsCapturing(stream, &raw mut status))?;
            if status == CU_STREAM_CAPTURE_STATUS_NONE {
                return Ok(call!(cuGraphLaunch(self.executable.handle, stream))?);
            }
            add_node(stream, &mut child_parameters(&self.graph)).map(drop)
        }
    }
}
