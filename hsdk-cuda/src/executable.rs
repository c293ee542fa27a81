//! Launches an instantiated graph, and updates it.

use std::collections::HashMap;
use std::mem::{self, MaybeUninit};
use std::ptr;

use crate::driver::call;
use crate::graph::{GraphId, Kept};
use crate::sys::CUgraphExec;
use crate::{Context, Error, Event, Graph, HostWait, NoCapture, Node, Result, Stream, Work};

/// An instantiated [`Graph`], which one call launches.
///
/// It keeps alive what its [built](crate::GraphBuilder) nodes name. If there is any such thing,
/// dropping or updating it first waits for its launches.
#[derive(Debug)]
pub struct Executable {
    context: Context,
    pub(crate) handle: CUgraphExec,
    /// The graph that it was instantiated from.
    origin: GraphId,
    /// What that graph names, or that of the latest `update`.
    kept: Vec<Kept>,
    /// What the nodes name that have been `set` since.
    replacements: HashMap<Node, Vec<Kept>>,
    /// Follows the latest launch, and so all of them. It is absent while there is nothing to keep.
    done: Option<Event>,
}

// SAFETY: an executable graph may be used on any thread, by one at a time.
unsafe impl Send for Executable {}

impl Executable {
    pub(crate) fn new(graph: &Graph, flags: u64) -> Result<Self> {
        let (context, kept) = (graph.context.clone(), graph.kept.clone());
        let _no_capture = NoCapture::hold();
        let _current = context.enter()?;
        let done =
            (!kept.is_empty()).then(|| Event::new(&context, HostWait::Default)).transpose()?;
        let mut handle = ptr::null_mut();
        // SAFETY: the graph is alive, and `handle` is writable.
        unsafe { call!(cuGraphInstantiateWithFlags(&raw mut handle, graph.handle, flags))? };
        Ok(Self { context, handle, origin: graph.id, kept, replacements: HashMap::new(), done })
    }

    /// Enqueues the set-up that would otherwise delay the first launch.
    pub fn upload(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are alive, and nothing runs.
        Ok(unsafe { call!(cuGraphUpload(self.handle, stream.handle)) }?)
    }

    /// Enqueues the whole graph on `stream`, behind its own earlier launches.
    ///
    /// # Safety
    /// What each captured call asked of its caller must hold for this launch too. In particular,
    /// every kernel and allocation that such a call names must outlive the launch.
    ///
    /// Built nodes see to lifetimes themselves. But each kernel must be sound for its arguments, no
    /// node may race with another or with the host, a graph's allocation may be used only between
    /// its two nodes, no [`Callback`](crate::Callback) may call CUDA, and `stream` must not be
    /// capturing.
    pub unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are alive, and the caller vouches for what the graph does.
        unsafe { call!(cuGraphLaunch(self.handle, stream.handle))? };
        match &self.done {
            // A launch that the event cannot follow, as on another device, must not stay in flight.
            Some(done) => done.record(stream).or_else(|_| stream.synchronize()),
            None => Ok(()),
        }
    }

    /// Gives one node other work of the same kind, for later launches. `graph` does not change.
    ///
    /// `graph` is the one that this was instantiated from, also after an [`update`](Self::update).
    /// The node cannot be in a conditional body, and the work cannot name a graph's allocation.
    /// It waits for the launches so far, unless it gives one of the graph's own semaphores another value.
    pub fn set(&mut self, graph: &Graph, node: Node, work: Work<'_>) -> Result<()> {
        if graph.id != self.origin {
            return Err(Error::BadGraph("the executable was instantiated from another graph"));
        }
        let handle = node.handle_in(graph.id)?;
        if node.kind != work.kind() {
            return Err(Error::BadGraph("a node cannot change to another kind of work"));
        }
        // Nothing is released if only a semaphore's value changes, so that need not wait.
        let is_only_value =
            work.is_semaphore_among(&self.kept) && !self.replacements.contains_key(&node);
        let _no_capture =
            (!is_only_value).then(|| self.settle().map(|()| NoCapture::hold())).transpose()?;
        let _current = self.context.enter()?;
        let ((), kept) = work.describe(&self.context, None, |parameters| {
            // SAFETY: `graph` keeps the node alive, and `describe` lends valid parameters.
            Ok(unsafe { call!(cuGraphExecNodeSetParams(self.handle, handle, parameters)) }?)
        })?;
        self.replacements.extend((!is_only_value).then_some((node, kept)));
        Ok(())
    }

    /// Gives every node the work of its twin in `graph`, for later launches.
    ///
    /// `graph` must have the same kinds of nodes and the same dependencies, added in the same order.
    /// If the driver refuses it, nothing changes.
    pub fn update(&mut self, graph: &Graph) -> Result<()> {
        self.settle()?;
        let _no_capture = NoCapture::hold();
        let _current = self.context.enter()?;
        let mut report = MaybeUninit::zeroed();
        // SAFETY: both are alive, and `report` is writable.
        unsafe { call!(cuGraphExecUpdate_v2(self.handle, graph.handle, report.as_mut_ptr()))? };
        let _retired =
            (mem::replace(&mut self.kept, graph.kept.clone()), mem::take(&mut self.replacements));
        Ok(())
    }

    /// Waits until no launch needs what is kept, and has later launches followed.
    fn settle(&mut self) -> Result<()> {
        if let Some(done) = &self.done {
            return done.synchronize();
        }
        self.done = Some(Event::new(&self.context, HostWait::Default)?);
        Ok(())
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        if self.done.as_ref().is_some_and(|done| done.synchronize().is_err()) {
            // A launch may still be in flight, so what it names has to stay.
            mem::forget((mem::take(&mut self.kept), mem::take(&mut self.replacements)));
        }
        // SAFETY: the handle is ours. The driver lets a launch in flight finish.
        self.context.release(|| unsafe { call!(cuGraphExecDestroy(self.handle)) });
    }
}
