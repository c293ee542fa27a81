//! Memory that an operator emits, but does not own.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;

use hsdk_kernel::Element;

use super::output::{Emit, Sendable};
use crate::base::{Result, opaque_debug};
use crate::edge::{Carried, ForeignMemory, Outbox};
use crate::tensor::{Layout, Memory, Pageable, Shape, Tensor};

/// Elements that others own, such as a buffer of a capture driver's ring. An output with `storage = foreign` emits them as a
/// tensor, without a copy.
///
/// Its owner is dropped when every sample of it is gone and the GPU has finished with it, which is how the source learns that
/// it can use the memory again. That may happen on any thread, so the destructor should only hand the memory on.
#[must_use = "foreign memory does nothing until it is emitted"]
pub struct Foreign<T: Element, M: Memory>(pub(crate) ForeignMemory, pub(crate) PhantomData<(T, M)>);

impl<T: Element> Foreign<T, Pageable> {
    /// The elements of a `Vec`, a mapped file, or anything else that has a slice of them.
    pub fn new(owner: impl AsRef<[T]> + Send + Sync + 'static) -> Self {
        let owner = Arc::new(owner);
        let elements: &[T] = (*owner).as_ref();
        // SAFETY: it is as if this borrow lasted, since nothing moves or changes the owner until it is dropped.
        unsafe {
            Self::from_raw(NonNull::from(elements).cast(), elements.len(), Arc::clone(&owner))
        }
    }
}

impl<T: Element, M: Memory> Foreign<T, M> {
    /// So many elements, with the gaps that the output's `strides` leave.
    ///
    /// # Safety
    /// Until `owner` is dropped they must be initialised, stay valid and not change, on the GPU either. They must be memory of
    /// the kind `M` for the device of the emitting partition: `Pinned` memory has been allocated or registered with CUDA. On the
    /// host back end, each kind is the CPU's memory.
    pub unsafe fn from_raw(
        first: NonNull<T>,
        len: usize,
        owner: impl Send + Sync + 'static,
    ) -> Self {
        let (address, owner) = (first.expose_provenance().get(), Arc::new(owner));
        Self(ForeignMemory { address, len, extents: None, device: None, owner }, PhantomData)
    }

    /// Gives it smaller extents than those that `compile` settled for the output. It may then have more elements than it needs.
    pub fn shaped(self, extents: impl AsRef<[usize]>) -> Self {
        Self(ForeignMemory { extents: Some(extents.as_ref().into()), ..self.0 }, PhantomData)
    }
}

impl<T: Element, S: Shape, M: Memory, L: Layout> Emit<Tensor<T, S, M, L>> for Foreign<T, M> {}
impl<T: Element, S: Shape, M: Memory, L: Layout> Sendable<Tensor<T, S, M, L>> for Foreign<T, M> {
    fn send(self, outbox: &mut Outbox, metadata: Option<Carried>) -> Result<()> {
        outbox.emit_foreign(self.0, metadata)
    }
}

opaque_debug!([T: Element, M: Memory] Foreign<T, M>);
