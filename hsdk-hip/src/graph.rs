//! Owns a graph, and launches it.

use std::ptr;

use crate::library::call;
use crate::sys::{self, Handle};
use crate::{Context, Result, Stream};

/// Captured work, not yet ready to run.
#[derive(Debug)]
pub struct Graph {
    pub(crate) context: Context,
    pub(crate) handle: Handle,
}

/// What a node of a [`Graph`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeKind {
    /// Launches a kernel.
    Kernel,
    /// Copies any kind of memory.
    Copy,
    /// Fills memory.
    Fill,
    /// Allocates or frees memory.
    Allocation,
    /// Anything else, such as an event or a host function.
    Other,
}

impl Graph {
    /// Its nodes, in no particular order. A child graph is replaced by its own nodes.
    pub fn nodes(&self) -> Result<Vec<NodeKind>> {
        let (mut kinds, mut graphs) = (Vec::new(), vec![self.handle]);
        while let Some(graph) = graphs.pop() {
            let (mut count, mut kind, mut child) = (0, 0, ptr::null_mut());
            // SAFETY: `graph` is `self` or a child that it owns, and so are the nodes. The out pointers are
            // writable, and with no array the runtime only counts.
            unsafe {
                call!(hipGraphGetNodes(graph, ptr::null_mut(), &raw mut count))?;
                let mut nodes = vec![ptr::null_mut(); count];
                if count > 0 {
                    call!(hipGraphGetNodes(graph, nodes.as_mut_ptr(), &raw mut count))?;
                }
                for node in nodes {
                    call!(hipGraphNodeGetType(node, &raw mut kind))?;
                    kinds.push(match kind {
                        sys::hipGraphNodeTypeKernel => NodeKind::Kernel,
                        sys::hipGraphNodeTypeMemcpy => NodeKind::Copy,
                        sys::hipGraphNodeTypeMemset => NodeKind::Fill,
                        sys::hipGraphNodeTypeMemAlloc | sys::hipGraphNodeTypeMemFree => {
                            NodeKind::Allocation
                        }
                        sys::hipGraphNodeTypeGraph => {
                            call!(hipGraphChildGraphNodeGetGraph(node, &raw mut child))?;
                            graphs.push(child);
                            continue;
                        }
                        _ => NodeKind::Other,
                    });
                }
            }
        }
        Ok(kinds)
    }

    /// Makes the graph ready to run.
    pub fn instantiate(self) -> Result<Executable> {
        let mut handle = ptr::null_mut();
        // SAFETY: the graph is alive, and `handle` is writable.
        self.context.apart_from_captures(|| unsafe {
            call!(hipGraphInstantiateWithFlags(&raw mut handle, self.handle, 0))
        })?;
        Ok(Executable { handle, graph: self })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        self.context.release(|| unsafe { call!(hipGraphDestroy(self.handle)) });
    }
}

/// An instantiated [`Graph`], which one call launches.
#[derive(Debug)]
pub struct Executable {
    handle: Handle,
    graph: Graph,
}

impl Executable {
    /// Enqueues the set-up that would otherwise delay the first launch.
    pub fn upload(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are alive, and nothing runs.
        unsafe { call!(hipGraphUpload(self.handle, stream.handle)) }
    }

    /// Enqueues the whole graph on `stream`.
    ///
    /// # Safety
    /// What each captured call asked of its caller must hold for this launch too. In particular, `self`
    /// and every kernel and allocation that such a call names must outlive the launch.
    pub unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are alive, and the caller vouches for what the graph does.
        unsafe { call!(hipGraphLaunch(self.handle, stream.handle)) }
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and whoever launched it has kept it alive until that was done.
        self.graph.context.release(|| unsafe { call!(hipGraphExecDestroy(self.handle)) });
    }
}
