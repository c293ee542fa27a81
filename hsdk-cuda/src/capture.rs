//! Captures a stream's work as a CUDA Graph.

use std::cell::RefCell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;
use std::rc::Rc;

use crate::capture_gate::CaptureTurn;
use crate::driver::call;
use crate::graph::{GraphId, Kept};
use crate::sys::{
    self, CUcontext, CUgraph, CUgraphNode, CUgraphNodeParams, CUgraphNodeType, CUstream,
};
use crate::{Context, Error, Graph, Node, Result, Stream, Work};

const MODE: u32 = sys::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
const ACTIVE: u32 = sys::CU_STREAM_CAPTURE_STATUS_ACTIVE;

/// A capture under way: work put on [`stream`](Self::stream) is recorded and not run.
///
/// Dropping it ends the capture and discards the graph, so no error or panic leaves a stream
/// capturing.
#[derive(Debug)]
pub struct Capture {
    stream: Stream,
    id: GraphId,
    state: State,
    ledger: Rc<RefCell<Ledger>>,
    _thread_bound: PhantomData<*const ()>,
}

/// What a capture shares with the captures of its bodies.
#[derive(Debug, Default)]
struct Ledger {
    /// What the appended graphs keep alive.
    kept: Vec<Kept>,
    /// The driver does not promise to recognise any other handle as a stranger.
    unused_conditions: Vec<Condition>,
}

impl Ledger {
    fn use_up(&mut self, condition: Condition) -> Result<()> {
        let place = self.unused_conditions.iter().position(|&unused| unused == condition);
        let refusal = Error::BadGraph("the condition is in use, or belongs to another graph");
        self.unused_conditions.swap_remove(place.ok_or(refusal)?);
        Ok(())
    }
}

#[derive(Debug)]
enum State {
    Whole(CaptureTurn),
    /// It fills a graph that a conditional node owns.
    Body,
    Ended,
}

/// What a conditional node does with its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Conditional {
    /// Runs it once, if the condition holds.
    If,
    /// Runs it for as long as the condition holds.
    While,
}

impl Conditional {
    /// Describes a node with one body.
    pub(crate) fn parameters(self, condition: Condition, context: CUcontext) -> CUgraphNodeParams {
        let mut parameters = node_parameters(sys::CU_GRAPH_NODE_TYPE_CONDITIONAL);
        parameters.of_kind.conditional = sys::CUDA_CONDITIONAL_NODE_PARAMS {
            handle: condition.0,
            type_: match self {
                Self::If => sys::CU_GRAPH_COND_TYPE_IF,
                Self::While => sys::CU_GRAPH_COND_TYPE_WHILE,
            },
            size: 1,
            phGraph_out: ptr::null_mut(),
            ctx: context,
        };
        parameters
    }
}

/// A variable of one graph, which a kernel sets with `cudaGraphSetConditional`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition(pub(crate) u64);

impl Condition {
    /// The `cudaGraphConditionalHandle`, as a kernel's argument.
    pub fn as_raw(self) -> u64 {
        self.0
    }
}

/// The end of some work that a [`Capture`] has recorded.
#[derive(Debug)]
pub struct Position<'a> {
    capture: &'a Capture,
    nodes: Vec<CUgraphNode>,
}

/// Where a capture stands. It is valid until the next call on its stream.
struct Frontier {
    graph: CUgraph,
    nodes: *const CUgraphNode,
    edges: *const c_void,
    count: usize,
}

impl Capture {
    /// Begins to capture on a new, private stream, once no other thread captures or has a
    /// [`NoCapture`](crate::NoCapture). The graph will run in `context`, whichever stream launches it.
    pub fn begin(context: &Context) -> Result<Self> {
        let stream = Stream::new(context)?;
        let _current = context.enter()?;
        let turn = CaptureTurn::take();
        // SAFETY: the stream is alive, and `Self` cannot leave the thread that must end the capture.
        unsafe { call!(cuStreamBeginCapture_v2(stream.handle, MODE))? };
        Ok(Self {
            stream,
            id: GraphId::unique(),
            state: State::Whole(turn),
            ledger: Rc::default(),
            _thread_bound: PhantomData,
        })
    }

    /// The stream that is being captured.
    ///
    /// # Safety
    /// Only this thread may use it, and the streams that join its capture: the driver does not guard
    /// the graph that they fill.
    pub unsafe fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Whether the capture can still succeed. A forbidden call, such as a wait, invalidates it.
    pub fn is_intact(&self) -> Result<bool> {
        let mut status = 0;
        // SAFETY: the stream is alive, and `status` is writable.
        unsafe { call!(cuStreamIsCapturing(self.stream.handle, &raw mut status))? };
        Ok(status == ACTIVE)
    }

    /// Records a copy of a graph, behind the work so far.
    pub fn append(&self, child: &Graph) -> Result<()> {
        self.ledger.borrow_mut().kept.extend_from_slice(&child.kept);
        // SAFETY: the child is alive.
        unsafe { self.add_node(&mut child_parameters(child)) }.map(drop)
    }

    /// Records a node behind the work so far, which [`Executable::set`](crate::Executable::set) can then change.
    pub fn add(&self, work: Work<'_>) -> Result<Node> {
        let kind = work.kind();
        // SAFETY: `describe` lends valid parameters, and the graph keeps what they name.
        let (handle, kept) =
            work.describe(&self.stream.context, None, |it| unsafe { self.add_node(it) })?;
        self.ledger.borrow_mut().kept.extend(kept);
        Ok(Node { graph: self.id, handle, kind })
    }

    /// Where it stands now, for [`continue_behind`](Self::continue_behind).
    pub fn position(&self) -> Result<Position<'_>> {
        let Frontier { nodes, count, .. } = self.frontier()?;
        // SAFETY: the driver has just given so many nodes.
        let nodes = (0..count).map(|index| unsafe { *nodes.add(index) });
        Ok(Position { capture: self, nodes: nodes.collect() })
    }

    /// Has the next work wait for just these positions of this capture, and so run beside all other work.
    pub fn continue_behind<'a>(
        &self,
        positions: impl IntoIterator<Item = &'a Position<'a>>,
    ) -> Result<()> {
        let mut nodes = Vec::new();
        for position in positions {
            if !ptr::eq(position.capture, self) {
                return Err(Error::BadGraph("the position belongs to another capture"));
            }
            nodes.extend(&position.nodes);
        }
        nodes.sort_unstable();
        nodes.dedup();
        let (stream, replace) = (self.stream.handle, sys::CU_STREAM_SET_CAPTURE_DEPENDENCIES);
        let first = if nodes.is_empty() { ptr::null_mut() } else { nodes.as_mut_ptr() };
        // SAFETY: the stream is alive, and the nodes are distinct ones of the graph that it fills.
        Ok(unsafe {
            call!(cuStreamUpdateCaptureDependencies_v2(
                stream,
                first,
                ptr::null(),
                nodes.len(),
                replace
            ))
        }?)
    }

    /// A condition that has this value at the start of each launch. One conditional node must use it.
    pub fn condition(&self, initially: bool) -> Result<Condition> {
        let (graph, mut handle) = (self.frontier()?.graph, 0);
        let (value, flags) = (initially.into(), sys::CU_GRAPH_COND_ASSIGN_DEFAULT);
        // SAFETY: the graph and the context are alive, and `handle` is writable.
        self.stream.context.with_handle(|context| unsafe {
            call!(cuGraphConditionalHandleCreate(&raw mut handle, graph, context, value, flags))
        })?;
        self.ledger.borrow_mut().unused_conditions.push(Condition(handle));
        Ok(Condition(handle))
    }

    /// Records a conditional node, behind the work so far, and lets `fill` capture its body.
    ///
    /// A body may hold kernels, fills, copies and graphs of those, all in this capture's context.
    /// Only its kernels may touch managed memory.
    pub fn conditional<T>(
        &self,
        kind: Conditional,
        condition: Condition,
        fill: impl FnOnce(&Self) -> T,
    ) -> Result<T> {
        self.ledger.borrow_mut().use_up(condition)?;
        let stream = Stream::new(&self.stream.context)?;
        let parameters = self.stream.context.with_handle(|context| {
            let mut parameters = kind.parameters(condition, context);
            // SAFETY: the condition is this graph's, and the context is alive.
            unsafe { self.add_node(&mut parameters) }.map(|_| parameters)
        })?;
        // SAFETY: `phGraph_out` now points at the one body. That lives as long as the graph of `self`,
        // and its capture ends before this returns.
        unsafe {
            let (body, none) = (*parameters.of_kind.conditional.phGraph_out, ptr::null());
            call!(cuStreamBeginCaptureToGraph(stream.handle, body, none, ptr::null(), 0, MODE))?;
        }
        let ledger = Rc::clone(&self.ledger);
        let mut body = Self {
            stream,
            id: GraphId::unique(),
            state: State::Body,
            ledger,
            _thread_bound: PhantomData,
        };
        let filled = fill(&body);
        body.end().map(|_| filled)
    }

    /// Ends the capture and returns what it recorded.
    pub fn finish(mut self) -> Result<Graph> {
        let handle = self.end()?;
        let mut graph = Graph::new(&self.stream.context, handle, self.ledger.take().kept);
        graph.id = self.id;
        Ok(graph)
    }

    fn end(&mut self) -> Result<CUgraph> {
        let _turn = std::mem::replace(&mut self.state, State::Ended);
        let mut graph = ptr::null_mut();
        // SAFETY: this thread began the capture, and `graph` is writable.
        unsafe { call!(cuStreamEndCapture(self.stream.handle, &raw mut graph))? };
        Ok(graph)
    }

    /// # Safety
    /// All that the parameters name must be alive.
    unsafe fn add_node(&self, parameters: &mut CUgraphNodeParams) -> Result<CUgraphNode> {
        let _current = self.stream.context.enter()?;
        // SAFETY: the stream is ours, and the caller vouches for the rest.
        unsafe { add_node(self.stream.handle, parameters) }
    }

    fn frontier(&self) -> Result<Frontier> {
        // SAFETY: the stream is alive.
        unsafe { frontier(self.stream.handle) }
    }
}

/// # Safety
/// The stream must be alive.
unsafe fn frontier(stream: CUstream) -> Result<Frontier> {
    let (mut graph, mut nodes, mut edges) = (ptr::null_mut(), ptr::null(), ptr::null());
    let (mut status, mut count) = (0, 0);
    // SAFETY: the stream is alive, and the out pointers are writable or may be null.
    unsafe {
        call!(cuStreamGetCaptureInfo_v3(
            stream,
            &raw mut status,
            ptr::null_mut(),
            &raw mut graph,
            &raw mut nodes,
            &raw mut edges,
            &raw mut count,
        ))?;
    }
    // In any other state, what the driver has written means nothing.
    if status != ACTIVE {
        return Err(Error::BadGraph("its capture has been invalidated"));
    }
    Ok(Frontier { graph, nodes, edges, count })
}

/// Adds a node behind the work that a stream has captured so far.
///
/// # Safety
/// The stream and all that the parameters name must be alive. Its context must be current, and no other thread may use it.
pub(crate) unsafe fn add_node(
    stream: CUstream,
    parameters: &mut CUgraphNodeParams,
) -> Result<CUgraphNode> {
    let (mut node, replace) = (ptr::null_mut(), sys::CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    // SAFETY: the frontier is fresh, and the caller vouches for the rest.
    unsafe {
        let Frontier { graph, nodes, edges, count } = frontier(stream)?;
        call!(cuGraphAddNode_v2(&raw mut node, graph, nodes, edges, count, parameters))?;
        call!(cuStreamUpdateCaptureDependencies_v2(
            stream,
            &raw mut node,
            ptr::null(),
            1,
            replace
        ))?;
    }
    Ok(node)
}

/// The zeros among them ask for a copy of the graph.
pub(crate) fn child_parameters(child: &Graph) -> CUgraphNodeParams {
    let mut parameters = node_parameters(sys::CU_GRAPH_NODE_TYPE_GRAPH);
    parameters.of_kind.graph = child.handle;
    parameters
}

impl Drop for Capture {
    fn drop(&mut self) {
        let is_whole = matches!(self.state, State::Whole(_));
        if !matches!(self.state, State::Ended)
            && let (Ok(handle), true) = (self.end(), is_whole)
        {
            drop(Graph::new(&self.stream.context, handle, self.ledger.take().kept));
        }
    }
}

/// The driver wants every unused byte to be zero.
pub(crate) fn node_parameters(kind: CUgraphNodeType) -> CUgraphNodeParams {
    // SAFETY: this is plain C data.
    let mut parameters: CUgraphNodeParams = unsafe { MaybeUninit::zeroed().assume_init() };
    parameters.type_ = kind;
    parameters
}
