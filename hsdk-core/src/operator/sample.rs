//! What travels along an edge: lent by an output, and then received as a sample.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use hsdk_kernel::Element;

use crate::base::Result;
use crate::edge::{Metadata, Outgoing, Received};
use crate::gpu::{HasOperand, Readable, Writable};
use crate::order::Access;
use crate::tensor::{Extents, HostVisible, Layout, Memory, Operand, Shape, Tensor};

/// What an input receives. It dereferences to the payload, and is read-only.
///
/// Clones share the payload. A sample may be kept, also past the end of the session. While it is
/// kept, its slot is not lent again, which holds the producer back.
pub struct Sample<P> {
    pub(super) received: Received,
    _payload: PhantomData<fn() -> P>,
}

impl<P> Sample<P> {
    pub(super) fn new(received: Received) -> Self {
        Self { received, _payload: PhantomData }
    }

    /// Its sequence number, frame, capture time and flags.
    #[inline]
    pub fn metadata(&self) -> Metadata {
        self.received.metadata.get()
    }
}

impl<T: Element, S: Shape, M: Memory, L: Layout> Sample<Tensor<T, S, M, L>> {
    /// Waits for the tensor, and copies it to the host with any gaps that its strides leave. This
    /// works on any thread, and after the session has ended.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        // SAFETY: the sample's lease keeps the slot from being written again.
        unsafe { self.operand().slot_to_vec() }
    }
}

impl<T: Element, S: Shape, M: HostVisible, L: Layout> Sample<Tensor<T, S, M, L>> {
    pub(crate) fn host_slice(&self) -> Result<&[T]> {
        self.operand().await_host(Access::Read)?;
        // SAFETY: the host can reach it, and its writes are done. The sample's lease keeps the memory
        // alive, and keeps it from being lent again.
        Ok(unsafe { self.operand().host_slice() })
    }
}

impl<P> Clone for Sample<P> {
    fn clone(&self) -> Self {
        Self::new(self.received.clone())
    }
}

/// A slot that an output has lent, to be written and then emitted. It dereferences to the tensor.
///
/// Reading or emitting it before anything has written it is an error (`HSDK0314`), unless its output has
/// `keep_contents`. It does not borrow its port, so it can be kept across activations.
/// Dropping it gives the slot back.
///
/// Threads cannot share it:
///
/// ```compile_fail,E0277
/// fn share(loan: hsdk_core::Loan<u8>) -> impl Sync {
///     loan
/// }
/// ```
#[must_use = "a loan does nothing until it is emitted"]
pub struct Loan<P> {
    pub(super) lent: Outgoing,
    /// Not `Sync`, because GPU work writes through `&Loan`.
    _payload: PhantomData<Cell<fn() -> P>>,
}

impl<P> Loan<P> {
    pub(super) fn new(lent: Outgoing) -> Self {
        Self { lent, _payload: PhantomData }
    }
}

impl<T: Element, S: Shape, M: HostVisible, L: Layout> Loan<Tensor<T, S, M, L>> {
    pub(crate) fn host_slice_mut(&mut self) -> Result<&mut [T]> {
        let operand = Self::operand(self);
        operand.await_host(Access::Write)?;
        operand.storage.note(Access::Write)?;
        // SAFETY: the host can reach it, and all work on it is done. A loan is its slot's only lease,
        // and while it is borrowed mutably no new work can name it.
        Ok(unsafe { operand.host_slice_mut() })
    }
}

macro_rules! payload_handle {
    ($($handle:ident.$field:ident),*) => {$(
        impl<P: 'static> Deref for $handle<P> {
            type Target = P;

            #[inline]
            fn deref(&self) -> &P {
                self.$field.content.typed()
            }
        }

        impl<P: fmt::Debug + 'static> fmt::Debug for $handle<P> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($handle)).field(&**self).finish()
            }
        }

        impl<T: Element, S: Shape, M: Memory, L: Layout> HasOperand for $handle<Tensor<T, S, M, L>> {
            fn operand(&self) -> &Operand {
                (**self).operand()
            }

            fn shape(&self) -> Option<&Extents> {
                (**self).shape()
            }
        }

        impl<T: Element, S: Shape, M: Memory, L: Layout> Readable for $handle<Tensor<T, S, M, L>> {
            type Element = T;
            type Memory = M;
            type Layout = L;
            type Extents = S::Extents;
        }
    )*};
}
payload_handle!(Sample.received, Loan.lent);

#[diagnostic::do_not_recommend]
impl<T: Element, S: Shape, M: Memory, L: Layout> Writable for Loan<Tensor<T, S, M, L>> {}
