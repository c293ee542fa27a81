//! A graph that stays on the GPU, so that launching it only raises a word in pinned memory.

use std::sync::Arc;

use hsdk_cuda as cuda;

use super::error::coded;
use crate::backend::driver::graph::OneGraph;
use crate::backend::traits::Executable;
use crate::command::Fault;
use crate::order::ProgressWords;
use crate::report::NodeCounts;

pub(super) struct Resident {
    pub(super) graph: OneGraph<cuda::Context>,
    pub(super) progress: Arc<ProgressWords>,
}

impl Executable for Resident {
    fn nodes(&self) -> NodeCounts {
        self.graph.nodes()
    }

    unsafe fn launch(&self) -> Result<(), Fault> {
        if self.progress.ring() {
            return Ok(());
        }
        // Whether or not it saw that ring, it is gone after this, and answers the rest on its return.
        self.progress.ask_to_leave();
        self.graph.stream.synchronize().map_err(coded)?;
        // If it is not welcome just now, it answers them and leaves again.
        cuda::reside(&self.progress);
        // SAFETY: it does the recording once for each ring, for which the callers have vouched.
        unsafe { self.graph.launch() }
    }
}

impl cuda::Resident for ProgressWords {
    fn welcome(&self) {
        self.welcome();
    }

    fn ask_to_leave(&self) {
        self.ask_to_leave();
    }
}
