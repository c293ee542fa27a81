//! What a node does, checked and put in the driver's terms.

use std::ffi::c_void;
use std::sync::Arc;

use crate::capture::node_parameters;
use crate::graph::{GraphId, Kept};
use crate::sys::{self, CUgraphNodeParams, CUgraphNodeType};
use crate::{
    Argument, Callback, Context, Error, Event, Function, Geometry, Graph, Result, Semaphore, Span,
};

/// What a node does, to [add](crate::GraphBuilder::add) one or to [set](crate::Executable::set) it
/// anew. The node keeps alive all that this names.
#[derive(Debug)]
#[non_exhaustive]
pub enum Work<'a> {
    /// Launches a kernel.
    Kernel {
        /// The kernel.
        function: &'a Function,
        /// Its threads.
        geometry: Geometry,
        /// One for each parameter, of that parameter's size.
        arguments: &'a [Argument],
    },
    /// Copies between spans that have the same length and do not overlap.
    Copy {
        /// What is read.
        from: &'a Span,
        /// What is written.
        to: &'a Span,
    },
    /// Sets every byte of a span.
    Fill {
        /// What is written.
        to: &'a Span,
        /// The value of each byte.
        value: u8,
    },
    /// Calls a closure on the host.
    Host(Callback),
    /// Records an event.
    Record(&'a Arc<Event>),
    /// Waits for an event's latest record before the launch.
    Wait(&'a Arc<Event>),
    /// Signals another API's semaphore.
    Signal {
        /// The semaphore.
        semaphore: &'a Arc<Semaphore>,
        /// What a timeline semaphore rises to.
        value: u64,
    },
    /// Waits for another API's semaphore.
    WaitFor {
        /// The semaphore.
        semaphore: &'a Arc<Semaphore>,
        /// What a timeline semaphore must have reached.
        value: u64,
    },
    /// Runs a copy of a graph that has neither allocations nor conditional nodes.
    Child(&'a Graph),
}

impl Work<'_> {
    /// Lends `apply` parameters whose every pointer is valid, and returns with its result what the
    /// node must keep. The work may name the allocations of `graph`.
    pub(crate) fn describe<T>(
        self,
        context: &Context,
        graph: Option<GraphId>,
        apply: impl FnOnce(&mut CUgraphNodeParams) -> Result<T>,
    ) -> Result<(T, Vec<Kept>)> {
        let mut parameters = node_parameters(self.kind());
        let node = &mut parameters.of_kind;
        let mut kept = Vec::<Kept>::new();
        let (mut values, reached): (Vec<*mut c_void>, sys::SemaphoreValue);
        match self {
            Self::Kernel { function, geometry, arguments } => {
                check_sizes(function, arguments)?;
                kept.push(Arc::new(function.clone()));
                for argument in arguments {
                    kept.extend(argument.claim(graph)?);
                }
                values = arguments.iter().map(|it| it.bytes.as_ptr().cast_mut().cast()).collect();
                node.kernel.func = function.handle;
                node.kernel.kernelParams = values.as_mut_ptr();
                node.kernel.sharedMemBytes = geometry.shared_bytes;
                [node.kernel.gridDimX, node.kernel.gridDimY, node.kernel.gridDimZ] = geometry.grid;
                [node.kernel.blockDimX, node.kernel.blockDimY, node.kernel.blockDimZ] =
                    geometry.block;
            }
            Self::Copy { from, to } => {
                kept.extend(from.claim(graph)?.into_iter().chain(to.claim(graph)?));
                if from.bytes != to.bytes || from.overlaps(to) {
                    return Err(Error::BadGraph("a copy's spans differ in length, or overlap"));
                }
                node.memcpy.copyCtx = context.primary_handle();
                node.memcpy.copyParams.srcMemoryType = sys::CU_MEMORYTYPE_UNIFIED;
                node.memcpy.copyParams.srcDevice = from.address as u64;
                node.memcpy.copyParams.dstMemoryType = sys::CU_MEMORYTYPE_UNIFIED;
                node.memcpy.copyParams.dstDevice = to.address as u64;
                node.memcpy.copyParams.WidthInBytes = to.bytes;
                node.memcpy.copyParams.Height = 1;
                node.memcpy.copyParams.Depth = 1;
            }
            Self::Fill { to, value } => {
                kept.extend(to.claim(graph)?);
                node.memset.ctx = context.primary_handle();
                node.memset.dst = to.address as u64;
                node.memset.value = value.into();
                node.memset.elementSize = 1;
                node.memset.width = to.bytes;
                node.memset.height = 1;
            }
            Self::Host(callback) => {
                let callback = Arc::new(callback);
                node.host.fn_ = Some(Callback::trampoline);
                node.host.userData = Arc::as_ptr(&callback).cast_mut().cast();
                kept.push(callback);
            }
            Self::Record(event) => {
                node.eventRecord = event.handle;
                kept.push(event.clone());
            }
            Self::Wait(event) => {
                node.eventWait = event.handle;
                kept.push(event.clone());
            }
            Self::Signal { semaphore, value } | Self::WaitFor { semaphore, value } => {
                reached = sys::SemaphoreValue::of(value);
                node.semaphore.extSemArray = &raw const semaphore.handle;
                node.semaphore.paramsArray = &raw const reached;
                node.semaphore.numExtSems = 1;
                kept.push(semaphore.clone());
            }
            Self::Child(child) => {
                node.graph = child.handle;
                kept.extend_from_slice(&child.kept);
            }
        }
        Ok((apply(&mut parameters)?, kept))
    }

    /// Whether it names nothing but one of these semaphores.
    pub(crate) fn is_semaphore_among(&self, kept: &[Kept]) -> bool {
        let (Self::Signal { semaphore, .. } | Self::WaitFor { semaphore, .. }) = self else {
            return false;
        };
        kept.iter().any(|it| std::ptr::addr_eq(Arc::as_ptr(it), Arc::as_ptr(semaphore)))
    }

    pub(crate) fn transfers_managed_memory(&self) -> Result<bool> {
        match self {
            Self::Copy { from, to } => Ok(from.is_managed() || to.is_managed()),
            Self::Fill { to, .. } => Ok(to.is_managed()),
            Self::Child(child) => child.transfers_managed_memory_or_arrays(),
            _ => Ok(false),
        }
    }

    pub(crate) fn kind(&self) -> CUgraphNodeType {
        match self {
            Self::Kernel { .. } => sys::CU_GRAPH_NODE_TYPE_KERNEL,
            Self::Copy { .. } => sys::CU_GRAPH_NODE_TYPE_MEMCPY,
            Self::Fill { .. } => sys::CU_GRAPH_NODE_TYPE_MEMSET,
            Self::Host(_) => sys::CU_GRAPH_NODE_TYPE_HOST,
            Self::Record(_) => sys::CU_GRAPH_NODE_TYPE_EVENT_RECORD,
            Self::Wait(_) => sys::CU_GRAPH_NODE_TYPE_WAIT_EVENT,
            Self::Signal { .. } => sys::CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL,
            Self::WaitFor { .. } => sys::CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT,
            Self::Child(_) => sys::CU_GRAPH_NODE_TYPE_GRAPH,
        }
    }
}

/// The driver reads as many bytes as the kernel takes, whatever it is given.
fn check_sizes(function: &Function, arguments: &[Argument]) -> Result<()> {
    let expected = function.parameter_sizes()?;
    let given: Vec<_> = arguments.iter().map(|argument| argument.bytes.len()).collect();
    if given == expected { Ok(()) } else { Err(Error::BadArguments { expected, given }) }
}
