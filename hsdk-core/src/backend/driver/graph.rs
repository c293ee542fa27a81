//! An instantiated graph.

use std::sync::Arc;

use super::api::Driver;
use super::owners::Stream;
use crate::backend::traits::Executable;
use crate::base::Error;
use crate::command::Fault;
use crate::report::NodeCounts;

pub(crate) struct OneGraph<D: Driver> {
    executable: D::Executable,
    pub(crate) stream: Arc<D::Stream>,
    nodes: NodeCounts,
}

impl<D: Driver> OneGraph<D> {
    pub(crate) fn new(
        stream: &Arc<D::Stream>,
        graph: D::Graph,
        nodes: NodeCounts,
    ) -> Result<Self, Error> {
        Ok(Self { executable: stream.instantiate(graph)?, stream: Arc::clone(stream), nodes })
    }
}

impl<D: Driver> Executable for OneGraph<D> {
    fn nodes(&self) -> NodeCounts {
        self.nodes
    }

    unsafe fn launch(&self) -> Result<(), Fault> {
        // SAFETY: the caller vouches for the operands, and for the executor that holds the kernels.
        Ok(unsafe { self.stream.launch_graph(&self.executable) }?)
    }
}
