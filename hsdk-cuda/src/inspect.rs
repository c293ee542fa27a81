//! Looks inside a CUDA Graph.

use std::{mem, ptr};

use crate::driver::call;
use crate::sys::{self, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS, CUgraph, CUgraphNode};
use crate::{Graph, Result};

/// What a node of a [`Graph`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeKind {
    /// Launches a kernel.
    Kernel,
    /// Copies between allocations that the driver knows.
    Copy,
    /// Copies from or to ordinary host memory, whose lifetime the driver cannot see.
    PageableCopy,
    /// Fills memory.
    Fill,
    /// Allocates or frees memory.
    Allocation,
    /// Only joins other nodes.
    Empty,
    /// Runs a graph of its own if, or while, a condition holds.
    Conditional,
    /// Anything else, such as an event or a host function.
    Other,
}

/// A node that is not a child graph.
enum Leaf {
    Copy([End; 2]),
    Fill(CUgraphNode),
    Plain(NodeKind),
}

/// What a copy reads or writes.
#[derive(Clone, Copy)]
enum End {
    Array,
    /// The node says that it is on a device.
    Device(u64),
    Anywhere(u64),
}

impl Graph {
    /// The driver's nodes, in no particular order. A child graph is replaced by its own nodes.
    pub fn nodes(&self) -> Result<Vec<NodeKind>> {
        let _current = self.context.enter()?;
        let kind = |leaf| {
            Ok(match leaf {
                Leaf::Copy([from, to]) if from.is_pageable()? || to.is_pageable()? => {
                    NodeKind::PageableCopy
                }
                Leaf::Copy(_) => NodeKind::Copy,
                Leaf::Fill(_) => NodeKind::Fill,
                Leaf::Plain(kind) => kind,
            })
        };
        self.leaves()?.into_iter().map(kind).collect()
    }

    /// Whether it copies or fills managed memory or a CUDA array, which a conditional body must not.
    pub fn transfers_managed_memory_or_arrays(&self) -> Result<bool> {
        let _current = self.context.enter()?;
        for leaf in self.leaves()? {
            let does = match leaf {
                Leaf::Copy([from, to]) => {
                    from.is_managed_or_array()? || to.is_managed_or_array()?
                }
                // SAFETY: this is a fill node of `self`, and its parameters are plain C data.
                Leaf::Fill(node) => unsafe {
                    let mut fill: CUDA_MEMSET_NODE_PARAMS = mem::zeroed();
                    call!(cuGraphMemsetNodeGetParams(node, &raw mut fill))?;
                    End::Anywhere(fill.dst).is_managed_or_array()?
                },
                Leaf::Plain(_) => false,
            };
            if does {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn leaves(&self) -> Result<Vec<Leaf>> {
        let (mut leaves, mut graphs) = (Vec::new(), vec![self.handle]);
        while let Some(graph) = graphs.pop() {
            // SAFETY: `graph` is `self` or a child that it owns, and so are the nodes.
            unsafe {
                for node in nodes_of(graph)? {
                    match inspect(node)? {
                        Inspected::Leaf(leaf) => leaves.push(leaf),
                        Inspected::Child(child) => graphs.push(child),
                    }
                }
            }
        }
        Ok(leaves)
    }
}

/// # Safety
/// `graph` must be alive.
unsafe fn nodes_of(graph: CUgraph) -> Result<Vec<CUgraphNode>> {
    let mut count = 0;
    // SAFETY: with no array, the driver only writes the count.
    unsafe { call!(cuGraphGetNodes(graph, ptr::null_mut(), &raw mut count))? };
    let mut nodes = vec![ptr::null_mut(); count];
    if count > 0 {
        // SAFETY: `nodes` has room for `count` handles.
        unsafe { call!(cuGraphGetNodes(graph, nodes.as_mut_ptr(), &raw mut count))? };
    }
    Ok(nodes)
}

enum Inspected {
    Leaf(Leaf),
    Child(CUgraph),
}

/// # Safety
/// `node` must be alive.
unsafe fn inspect(node: CUgraphNode) -> Result<Inspected> {
    let mut kind = 0;
    // SAFETY: `kind` is writable.
    unsafe { call!(cuGraphNodeGetType(node, &raw mut kind))? };

    Ok(Inspected::Leaf(match kind {
        sys::CU_GRAPH_NODE_TYPE_KERNEL => Leaf::Plain(NodeKind::Kernel),
        sys::CU_GRAPH_NODE_TYPE_EMPTY => Leaf::Plain(NodeKind::Empty),
        sys::CU_GRAPH_NODE_TYPE_MEM_ALLOC | sys::CU_GRAPH_NODE_TYPE_MEM_FREE => {
            Leaf::Plain(NodeKind::Allocation)
        }
        sys::CU_GRAPH_NODE_TYPE_CONDITIONAL => Leaf::Plain(NodeKind::Conditional),
        sys::CU_GRAPH_NODE_TYPE_MEMSET => Leaf::Fill(node),
        // SAFETY: this is a copy node, and its parameters are plain C data.
        sys::CU_GRAPH_NODE_TYPE_MEMCPY => unsafe {
            let mut copy: CUDA_MEMCPY3D = mem::zeroed();
            call!(cuGraphMemcpyNodeGetParams(node, &raw mut copy))?;
            Leaf::Copy([
                End::new(copy.srcMemoryType, copy.srcHost as u64, copy.srcDevice),
                End::new(copy.dstMemoryType, copy.dstHost as u64, copy.dstDevice),
            ])
        },
        sys::CU_GRAPH_NODE_TYPE_GRAPH => {
            let mut child = ptr::null_mut();
            // SAFETY: this is a child graph node, and `child` is writable.
            unsafe { call!(cuGraphChildGraphNodeGetGraph(node, &raw mut child))? };
            return Ok(Inspected::Child(child));
        }
        _ => Leaf::Plain(NodeKind::Other),
    }))
}

impl End {
    fn new(memory_type: u32, host: u64, device: u64) -> Self {
        match memory_type {
            sys::CU_MEMORYTYPE_ARRAY => Self::Array,
            sys::CU_MEMORYTYPE_DEVICE => Self::Device(device),
            sys::CU_MEMORYTYPE_HOST => Self::Anywhere(host),
            _ => Self::Anywhere(device),
        }
    }

    fn is_pageable(self) -> Result<bool> {
        let Self::Anywhere(address) = self else { return Ok(false) };
        Ok(attribute(sys::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address)?.is_none())
    }

    fn is_managed_or_array(self) -> Result<bool> {
        let (Self::Device(address) | Self::Anywhere(address)) = self else { return Ok(true) };
        Ok(attribute(sys::CU_POINTER_ATTRIBUTE_IS_MANAGED, address)?.is_some_and(|it| it != 0))
    }
}

/// `None` for memory that the driver does not know.
fn attribute(attribute: u32, address: u64) -> Result<Option<u32>> {
    let mut value = 0_u32;
    // SAFETY: both attributes in use here fit in `value`, and the address is only looked up.
    match unsafe { call!(cuPointerGetAttribute((&raw mut value).cast(), attribute, address)) } {
        Ok(()) => Ok(Some(value)),
        Err(error) if error.code == sys::CUDA_ERROR_INVALID_VALUE => Ok(None),
        Err(error) => Err(error.into()),
    }
}
