//! Builds a CUDA Graph node by node.

use std::ptr;

use crate::capture::node_parameters;
use crate::driver::call;
use crate::graph::GraphId;
use crate::sys::{self, CUgraph, CUgraphNode, CUgraphNodeParams, CUgraphNodeType};
use crate::{
    Address, Condition, Conditional, Context, Error, Graph, NoCapture, Result, Span, Work,
};

/// Builds a [`Graph`] from nodes, each of which runs after those that it names.
///
/// ```no_run
/// use std::sync::Arc;
///
/// use hsdk_cuda::{Callback, Context, Device, GraphBuilder, Memory, MemoryKind, Span, Stream, Work};
///
/// let context = Context::primary(Device::new(0)?)?;
/// let _current = context.enter()?;
/// let memory = Arc::new(Memory::new(&context, MemoryKind::Device, 1024)?);
/// let (low, high) = (Span::new(&memory, 0, 512)?, Span::new(&memory, 512, 512)?);
///
/// let mut builder = GraphBuilder::new(&context)?;
/// let fill = builder.add(&[], Work::Fill { to: &low, value: 7 })?;
/// let copy = builder.add(&[fill], Work::Copy { from: &low, to: &high })?;
/// builder.add(&[copy], Work::Host(Callback::new(|| println!("copied"))))?;
/// let graph = builder.finish()?;
///
/// let mut executable = graph.instantiate()?;
/// executable.set(&graph, fill, Work::Fill { to: &low, value: 8 })?;
/// let stream = Stream::new(&context)?;
/// // SAFETY: the nodes run in order, and nothing else touches the memory.
/// unsafe { executable.launch(&stream)? };
/// stream.synchronize()?;
/// # Ok::<(), hsdk_cuda::Error>(())
/// ```
#[derive(Debug)]
pub struct GraphBuilder {
    graph: Graph,
    /// The conditional bodies that are being filled, innermost last. `graph` owns them.
    bodies: Vec<(GraphId, CUgraph)>,
    unused_conditions: Vec<Condition>,
    unfreed: Vec<Address>,
}

// SAFETY: as for `Graph`, which owns all that the handles name.
unsafe impl Send for GraphBuilder {}

/// A node of one graph, or of one conditional body. Any other refuses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub(crate) graph: GraphId,
    pub(crate) handle: CUgraphNode,
    pub(crate) kind: CUgraphNodeType,
}

// SAFETY: the handle is used only by one who also has its graph.
unsafe impl Send for Node {}
// SAFETY: as for `Send`.
unsafe impl Sync for Node {}

impl Node {
    /// The driver's handle, which is valid as long as `graph` is alive.
    pub(crate) fn handle_in(self, graph: GraphId) -> Result<CUgraphNode> {
        let foreign = Error::BadGraph("the node belongs to another graph or body");
        (self.graph == graph).then_some(self.handle).ok_or(foreign)
    }
}

impl GraphBuilder {
    /// Begins an empty graph in a primary context. For a Green Context, use a
    /// [`Capture`](crate::Capture).
    pub fn new(context: &Context) -> Result<Self> {
        if context.green.is_some() {
            return Err(Error::BadGraph("only a captured graph stays in a Green Context"));
        }
        let _current = context.enter()?;
        let mut handle = ptr::null_mut();
        // SAFETY: `handle` is writable, and zero is the only valid flag.
        unsafe { call!(cuGraphCreate(&raw mut handle, 0))? };
        let graph = Graph::new(context, handle, Vec::new());
        Ok(Self { graph, bodies: Vec::new(), unused_conditions: Vec::new(), unfreed: Vec::new() })
    }

    /// Adds a node that does `work` once all of `after` are done.
    pub fn add(&mut self, after: &[Node], work: Work<'_>) -> Result<Node> {
        if !self.bodies.is_empty() && work.transfers_managed_memory()? {
            return Err(Error::BadGraph("a conditional body cannot copy or fill managed memory"));
        }
        let (node, kept) =
            work.describe(&self.graph.context, Some(self.graph.id), |parameters| {
                // SAFETY: `describe` lends valid parameters, and the graph keeps what they name.
                unsafe { self.add_node(after, parameters) }
            })?;
        self.graph.kept.extend(kept);
        Ok(node)
    }

    /// Adds a node that allocates uninitialised device memory in each launch.
    ///
    /// Nodes that use the span must run after this node, and before its [`free`](Self::free).
    pub fn allocate(&mut self, after: &[Node], bytes: usize) -> Result<(Node, Span)> {
        if bytes == 0 || isize::try_from(bytes).is_err() {
            return Err(Error::BadGraph("an allocation is empty, or larger than any memory"));
        }
        let _no_capture = NoCapture::hold();
        let mut parameters = node_parameters(sys::CU_GRAPH_NODE_TYPE_MEM_ALLOC);
        let node = &mut parameters.of_kind;
        node.alloc.bytesize = bytes;
        node.alloc.poolProps.allocType = sys::CU_MEM_ALLOCATION_TYPE_PINNED;
        node.alloc.poolProps.location.type_ = sys::CU_MEM_LOCATION_TYPE_DEVICE;
        node.alloc.poolProps.location.id = self.graph.context.device().handle;
        // SAFETY: the parameters point to nothing, and on success the driver has written the address.
        let (node, address) =
            unsafe { (self.add_node(after, &mut parameters)?, parameters.of_kind.alloc.dptr) };
        #[expect(clippy::cast_possible_truncation, reason = "CUDA runs on 64-bit hosts only")]
        let address = address as Address;
        self.unfreed.push(address);
        Ok((node, Span::allocated_by(self.graph.id, address, bytes)))
    }

    /// Adds a node that frees what [`allocate`](Self::allocate) returned. It uses up the span, since
    /// a later allocation may get the same address.
    #[expect(clippy::needless_pass_by_value, reason = "the span must not be used again")]
    pub fn free(&mut self, after: &[Node], allocation: Span) -> Result<Node> {
        allocation.claim(Some(self.graph.id))?;
        let index = self.unfreed.iter().position(|&address| address == allocation.address);
        let index = index
            .ok_or(Error::BadGraph("the span is not an allocation that is yet to be freed"))?;
        let _no_capture = NoCapture::hold();
        let mut parameters = node_parameters(sys::CU_GRAPH_NODE_TYPE_MEM_FREE);
        parameters.of_kind.free = allocation.address as u64;
        // SAFETY: the address is that of an allocation of this graph.
        let node = unsafe { self.add_node(after, &mut parameters)? };
        self.unfreed.swap_remove(index);
        Ok(node)
    }

    /// A condition that has this value at the start of each launch. One conditional node must use it.
    pub fn condition(&mut self, initially: bool) -> Result<Condition> {
        let _current = self.graph.context.enter()?;
        let ((_, graph), context, mut handle) =
            (self.innermost(), self.graph.context.primary_handle(), 0);
        let (value, flags) = (initially.into(), sys::CU_GRAPH_COND_ASSIGN_DEFAULT);
        // SAFETY: the graph and the context are alive, and `handle` is writable.
        unsafe {
            call!(cuGraphConditionalHandleCreate(&raw mut handle, graph, context, value, flags))?;
        }
        self.unused_conditions.push(Condition(handle));
        Ok(Condition(handle))
    }

    /// Adds a conditional node. The nodes that `fill` adds are its body, and stay if `fill` fails.
    ///
    /// A body may hold kernels, fills, copies, graphs of those, and conditional nodes. Its nodes
    /// depend only on each other. Only its kernels may touch managed memory.
    pub fn conditional(
        &mut self,
        after: &[Node],
        kind: Conditional,
        condition: Condition,
        fill: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Node> {
        if !self.unused_conditions.contains(&condition) {
            return Err(Error::BadGraph("the condition is in use, or belongs to another graph"));
        }
        let mut parameters = kind.parameters(condition, self.graph.context.primary_handle());
        // SAFETY: the condition is this graph's. On success `phGraph_out` points at the one body.
        let (node, body) = unsafe {
            let node = self.add_node(after, &mut parameters)?;
            (node, *parameters.of_kind.conditional.phGraph_out)
        };
        self.unused_conditions.retain(|&unused| unused != condition);
        self.bodies.push((GraphId::unique(), body));
        let filled = fill(self);
        self.bodies.pop();
        filled.map(|()| node)
    }

    /// The graph, provided that it frees every allocation and uses every condition.
    pub fn finish(self) -> Result<Graph> {
        if !self.unfreed.is_empty() {
            return Err(Error::BadGraph("an allocation is never freed"));
        }
        if !self.unused_conditions.is_empty() {
            return Err(Error::BadGraph("a condition has no conditional node"));
        }
        Ok(self.graph)
    }

    /// The graph or body that new nodes go into.
    fn innermost(&self) -> (GraphId, CUgraph) {
        self.bodies.last().copied().unwrap_or((self.graph.id, self.graph.handle))
    }

    /// # Safety
    /// All that the parameters name must be alive.
    unsafe fn add_node(&self, after: &[Node], parameters: &mut CUgraphNodeParams) -> Result<Node> {
        let (id, graph) = self.innermost();
        let mut nodes = Vec::new();
        for node in after {
            let node = node.handle_in(id)?;
            if !nodes.contains(&node) {
                nodes.push(node); // The driver forbids duplicates.
            }
        }
        let _current = self.graph.context.enter()?;
        let (mut handle, count) = (ptr::null_mut(), nodes.len());
        let first = if count == 0 { ptr::null() } else { nodes.as_ptr() };
        // SAFETY: the nodes are those of `graph`, which is alive. The caller vouches for the rest.
        unsafe {
            call!(cuGraphAddNode_v2(
                &raw mut handle,
                graph,
                first,
                ptr::null(),
                count,
                parameters
            ))?;
        }
        Ok(Node { graph: id, handle, kind: parameters.type_ })
    }
}
