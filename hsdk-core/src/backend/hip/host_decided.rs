//! A recording as a graph for each stretch without a decision, since HIP has no conditional nodes. Most recordings are one stretch.

use std::sync::Arc;

use hsdk_hip::{Context, Stream};

use super::error::coded;
use crate::backend::driver::capture::{Capturer, Part};
use crate::backend::driver::graph::OneGraph;
use crate::backend::traits::Executable;
use crate::base::{Address, Error};
use crate::command::Fault;
use crate::report::NodeCounts;

pub(super) struct HostDecided {
    parts: Vec<Part<OneGraph<Context>>>,
    stream: Arc<Stream>,
    nodes: NodeCounts,
}

impl HostDecided {
    pub(super) fn new(
        mut capturer: Capturer<'_, Context>,
        stream: &Arc<Stream>,
    ) -> Result<Self, Fault> {
        let parts = capturer.parts(capturer.recording, |capturer, steps| {
            Ok(OneGraph::new(stream, capturer.straight(steps, None)?, NodeCounts::default())?)
        })?;
        Ok(Self { parts, stream: Arc::clone(stream), nodes: capturer.nodes })
    }

    /// # Safety
    /// As for [`Executable::launch`].
    unsafe fn run(&self, parts: &[Part<OneGraph<Context>>]) -> Result<(), Fault> {
        // SAFETY: the conditions are the same, and they cover the recording's words.
        parts.iter().try_for_each(|part| unsafe {
            match part {
                Part::Straight(graph) => graph.launch(),
                Part::If(word, body) if self.holds(*word)? => self.run(body),
                Part::If(..) => Ok(()),
                Part::While(word, body) => loop {
                    self.run(body)?;
                    if !self.holds(*word)? {
                        return Ok(());
                    }
                },
            }
        })
    }

    /// # Safety
    /// It must be a `u32` that only this stream's work writes.
    unsafe fn holds(&self, word: Address) -> Result<bool, Error> {
        let mut value = 0_u32;
        // SAFETY: the caller vouches for the word, and `value` outlives the wait.
        unsafe { self.stream.copy(word, (&raw mut value).expose_provenance(), size_of::<u32>()) }
            .map_err(coded)?;
        self.stream.synchronize().map(|()| value != 0).map_err(coded)
    }
}

impl Executable for HostDecided {
    fn nodes(&self) -> NodeCounts {
        self.nodes
    }

    unsafe fn launch(&self) -> Result<(), Fault> {
        // SAFETY: the conditions are the same.
        unsafe { self.run(&self.parts) }
    }
}
