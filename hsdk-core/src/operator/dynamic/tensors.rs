//! How elements get into a [`DynTensor`], and out of one.

use std::ptr::NonNull;
use std::sync::Arc;

use crate::base::{Backend, Code, DeviceId, Error, Result, opaque_debug};
use crate::edge::{Carried, ForeignMemory, Outbox};
use crate::operator::activation::Activation;
use crate::operator::output::{Emit, Output, Sendable};
use crate::operator::sample::{Loan, Sample};
use crate::order::Access;
use crate::tensor::{DynTensor, Role, TensorInfo};

/// A [`Foreign`](crate::Foreign) of any type, without gaps.
pub struct DynForeign {
    pub(crate) info: TensorInfo,
    memory: ForeignMemory,
}

impl DynForeign {
    /// # Safety
    /// The elements that `info` describes must lie at `first`, and meet the conditions of
    /// [`Foreign::from_raw`](crate::Foreign::from_raw).
    pub unsafe fn from_raw(
        first: NonNull<u8>,
        info: TensorInfo,
        owner: impl Send + Sync + 'static,
    ) -> Self {
        let (address, len) = (first.expose_provenance().get(), info.extents.iter().product());
        let (extents, owner) = (Some(info.extents.to_vec()), Arc::new(owner));
        Self { info, memory: ForeignMemory { address, len, extents, device: None, owner } }
    }

    /// Says which CUDA device it lies on, so that a partition on another refuses to emit it.
    #[must_use]
    pub fn on_device(mut self, ordinal: usize) -> Self {
        self.memory.device = Some(DeviceId { backend: Backend::Cuda, ordinal });
        self
    }

    /// Its type and extents.
    pub fn info(&self) -> TensorInfo {
        self.info
    }
}

/// Only an inlet emits one, whose sender has checked its type and its kind of memory.
pub(crate) struct Checked(pub(crate) DynForeign);

impl Emit<DynTensor> for Checked {}
impl Sendable<DynTensor> for Checked {
    fn send(self, outbox: &mut Outbox, metadata: Option<Carried>) -> Result<()> {
        outbox.emit_foreign(self.0.memory, metadata)
    }
}

impl Output<'_, DynTensor> {
    /// Borrows a slot with the extents of `source`, copies that into it, and waits for the copy.
    pub fn loan_copy(
        &mut self,
        source: &DynForeign,
        cx: &mut Activation<'_>,
    ) -> Result<Loan<DynTensor>> {
        let loan = Loan::<DynTensor>::new(self.outbox.lend(Some(source.info.extents))?);
        let (name, given, wanted) = (self.outbox.name, source.info.element, loan.info().element);
        if given != wanted {
            let fault = format!("output `{name}` carries {wanted}, but is given {given}");
            return Err(Error::new(Code::EdgeMismatch, fault).into());
        }
        // SAFETY: the two have one type and one shape. The source does not change, so it is no slot that can be lent.
        unsafe {
            cx.submitter.copy_in(source.memory.address, source.info.memory, &loan.0.operand)?;
        }
        Ok(loan)
    }
}

/// Where the elements of a sample lie, for as long as that is held.
#[derive(Clone, Copy, Debug)]
pub struct TensorPlace {
    /// That of the first.
    pub address: usize,
    /// On the host back end, each kind of memory is the CPU's.
    pub backend: Backend,
    /// The ordinal of the producer's device.
    pub device: usize,
}

impl Sample<DynTensor> {
    /// Where it lies. It may be read there after [`wait`](Self::wait).
    #[expect(clippy::missing_panics_doc, reason = "a sample has memory")]
    pub fn place(&self) -> TensorPlace {
        let memory = self.0.operand.storage.allocation.get().expect("a sample has memory");
        TensorPlace {
            address: memory.address,
            backend: memory.device.backend,
            device: memory.device.ordinal,
        }
    }

    /// Waits for the GPU work that writes it.
    pub fn wait(&self) -> Result<(), Error> {
        let Role::Slot(usage) = &self.0.operand.storage.role else {
            unreachable!("a sample has a slot")
        };
        usage.await_host(Access::Read)
    }

    /// Waits for it, and copies it to as many bytes. This works on any thread, and after the session has ended.
    pub fn copy_to(&self, bytes: &mut [u8]) -> Result<()> {
        let operand = &self.0.operand;
        if bytes.len() != operand.bytes() {
            return Err(
                format!("the tensor has {} bytes, not {}", operand.bytes(), bytes.len()).into()
            );
        }
        // SAFETY: they are as many, and the lease rules out another write.
        unsafe { operand.copy_slot_to(bytes.as_mut_ptr().expose_provenance()) }
    }
}

opaque_debug!([] DynForeign);
