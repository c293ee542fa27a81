//! An instantiated CUDA Graph.

use std::sync::Arc;

use hsdk_cuda as cuda;

use super::error::coded;
use crate::backend::traits::Executable;
use crate::command::Fault;
use crate::report::NodeCounts;

pub(super) struct CudaGraph {
    pub(super) executable: cuda::Executable,
    pub(super) stream: Arc<cuda::Stream>,
    pub(super) nodes: NodeCounts,
}

impl Executable for CudaGraph {
    fn nodes(&self) -> NodeCounts {
        self.nodes
    }

    unsafe fn launch(&self) -> Result<(), Fault> {
        // SAFETY: the caller vouches for the operands, and for the executor that holds the kernels.
        Ok(unsafe { self.executable.launch(&self.stream) }.map_err(coded)?)
    }
}
