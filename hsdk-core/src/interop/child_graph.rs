//! Runs a CUDA Graph that other code has captured, on memory that such code owns.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;

use hsdk_kernel::{Element, Scalar};

use crate::backend::ForeignGraph;
use crate::base::{Allocation, Result, opaque_debug};
use crate::command::{Argument, RawKind};
use crate::gpu::{Arguments, Gpu, Signature};
use crate::operator::Lifecycle;
use crate::tensor::{Buffer, Serial};

/// A CUDA Graph that PyTorch, TensorRT or any other code has captured, for [`Gpu::child_graph`].
#[derive(Clone)]
pub struct ChildGraph(Arc<dyn ForeignGraph>, Serial);

impl Lifecycle<'_> {
    /// Copies a `CUgraph`, which is also a `cudaGraph_t`. The original can then be destroyed.
    ///
    /// Its nodes are checked like those of [`raw`](Gpu::raw), so an allocation or a copy of pageable memory is `HSDK0303`.
    /// The host back end refuses it. So does a partition with a Green Context, on whose SMs it would not stay.
    ///
    /// # Safety
    /// It must be a live graph of this partition's device, which no other thread uses during this call.
    pub unsafe fn child_graph(&mut self, graph: NonNull<c_void>) -> Result<ChildGraph> {
        // SAFETY: the conditions are the same.
        Ok(ChildGraph(unsafe { self.submitter.device()?.copy_graph(graph) }?, Serial::next()))
    }

    /// A buffer in device memory that other code owns, such as the input or the output of a [`ChildGraph`].
    /// `owner` is dropped once the buffer and all work on it are gone.
    ///
    /// # Safety
    /// Until then, the `len` initialised elements must stay valid on this partition's device, which on the host back end is
    /// the CPU. They must overlap no other buffer or tensor. All other work on them must be done, and no more may touch them
    /// unless it names this buffer.
    pub unsafe fn foreign_buffer<T: Element>(
        &mut self,
        first: NonNull<T>,
        len: usize,
        owner: impl Send + Sync + 'static,
    ) -> Result<Buffer<T>> {
        let (address, device) = (first.expose_provenance().get(), self.submitter.device()?.id());
        if !address.is_multiple_of(size_of::<T>()) {
            return Err(format!("no `{}` can be at {address:#x}", T::TYPE).into());
        }
        let buffer = Buffer::zeros(len);
        let memory = Allocation { address, device, owner: Arc::new(owner) };
        buffer.operand.storage.allocation.get_or_init(|| memory);
        Ok(buffer)
    }
}

impl Gpu<'_> {
    /// Runs the graph. In a region it becomes a child of the region's own, and elsewhere it is launched.
    ///
    /// Its addresses are those that it was captured with. `buffers` only tells hsdk which of them it uses, by a
    /// signature like a kernel's: it reads a `*const T`, and may write a `*mut T`.
    ///
    /// # Safety
    /// Its work must be sound, and must keep to that signature. Its kernels, and any other memory that it touches, must stay
    /// valid until the operator's `stop` hook. If it writes such memory, no other operator's work may touch that.
    #[expect(clippy::needless_pass_by_value, reason = "as in `raw`")]
    pub unsafe fn child_graph<P: Signature>(
        &mut self,
        ChildGraph(graph, serial): &ChildGraph,
        buffers: impl Arguments<P>,
    ) -> Result<()> {
        let (graph, mut arguments) = (Arc::clone(graph), buffers.erase());
        // By this a region sees that it would now record another graph.
        arguments.push(Argument::Scalar(Scalar::new(serial.0)));
        self.enqueue_raw(arguments, RawKind::ChildGraph, move |stream, _| {
            let stream = stream.ok_or("a child graph needs a GPU")?;
            // SAFETY: the caller of `child_graph` has vouched for the work.
            Ok(unsafe { graph.enqueue(stream) }?)
        })
    }
}

opaque_debug!([] ChildGraph);
