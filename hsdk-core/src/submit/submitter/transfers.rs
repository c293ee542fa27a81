//! The host's own reads and writes of tensors and buffers, which wait for the GPU.

use std::borrow::Cow;
use std::io::Write;
use std::ptr;

use hsdk_kernel::{Element, Scalar};

use super::state::{Attached, Submitter, usage_of};
use crate::base::{Address, Error, Failure, Result};
use crate::command::{Call, DivisorMarks, Operation};
use crate::order::Access;
use crate::tensor::{MemoryKind, Operand, Role};

impl Submitter {
    pub(crate) fn download<T: Element>(&mut self, source: &Operand) -> Result<Vec<T>> {
        source.storage.note(Access::Read)?;
        if let Role::Slot(usage) = &source.storage.role {
            self.check_slot(usage, Access::Read)?;
            if source.storage.memory != MemoryKind::Device {
                // SAFETY: the slot is either this thread's loan, or published and leased.
                return unsafe { source.slot_to_vec() };
            }
        }
        self.admit(&source.storage, Access::Read)?;
        self.order(source, Access::Read)?;
        // SAFETY: the storage was admitted, and this stream is behind its last write.
        Ok(unsafe { source.download(&*self.timeline(self.main).stream) }?)
    }

    pub(crate) fn upload<T: Element>(&mut self, values: &[T], target: &Operand) -> Result<()> {
        if values.len() != target.len() {
            let (from, to) = (values.len(), target.len());
            return Err(Failure::msg(format_args!("`upload` of {from} elements to {to}")));
        }
        // SAFETY: they have its size, and cannot borrow a loan that is in use here.
        unsafe { self.copy_in(values.as_ptr().expose_provenance(), MemoryKind::Pageable, target) }
    }

    /// The pieces must have as many bytes as the target, which is a loan.
    pub(crate) fn upload_pieces(&mut self, pieces: &[&[u8]], target: &Operand) -> Result<()> {
        target.storage.note(Access::Write)?;
        // SAFETY: the slice is dropped here, and the caller has the loan.
        let Some(mut rest) = (unsafe { self.host_target(target) })? else {
            let whole: Cow<'_, [u8]> =
                if let [only] = pieces { (*only).into() } else { pieces.concat().into() };
            assert_eq!(whole.len(), target.bytes());
            // SAFETY: it has that size.
            return unsafe {
                self.copy_in(whole.as_ptr().expose_provenance(), MemoryKind::Pageable, target)
            };
        };
        Ok(pieces.iter().try_for_each(|it| rest.write_all(it))?)
    }

    /// # Safety
    /// As many bytes as the target has must lie at `from`, in memory of that kind and outside the target, and must not change.
    pub(crate) unsafe fn copy_in(
        &mut self,
        from: Address,
        memory: MemoryKind,
        target: &Operand,
    ) -> Result<()> {
        target.storage.note(Access::Write)?;
        // SAFETY: the slice is dropped at once, and the caller has the loan.
        let slice = unsafe { self.host_target(target) }?;
        if let Some(slice) = slice.filter(|_| memory != MemoryKind::Device) {
            // SAFETY: the caller vouches for the source, which the host can reach.
            unsafe {
                slice
                    .as_mut_ptr()
                    .copy_from_nonoverlapping(ptr::with_exposed_provenance(from), slice.len());
            }
            return Ok(());
        }
        self.admit(&target.storage, Access::Write)?;
        self.order(target, Access::Write)?;
        let stream = &self.timeline(self.main).stream;
        // SAFETY: the storage was admitted and has room, and this stream is behind all work on it.
        Ok(unsafe { stream.copy_and_wait(from, target.address(), target.bytes()) }?)
    }

    /// Fails if the call would divide an integer by zero now.
    #[cold]
    pub(crate) fn check_divisors(&mut self, call: &Call) -> Result<()> {
        let Some((marking, marks)) = DivisorMarks::of(call).filter(|_| call.points() > 0) else {
            return Ok(());
        };
        self.run(&marking)?;
        DivisorMarks::judge(&self.download(&marks.0)?)
    }

    /// Fills a slot that no sample holds with ones, which a float reads as NaN.
    pub(crate) fn poison(&mut self, target: &Operand) -> Result<()> {
        // SAFETY: the slice is dropped at once, and nothing borrows a slot that no sample holds.
        match unsafe { self.host_target(target) }? {
            Some(slice) => slice.fill(u8::MAX),
            None if self.gpu.is_none() || target.len() == 0 => {}
            None => {
                self.run(&Operation::Fill { target: target.clone(), value: Scalar::new(u8::MAX) })?;
            }
        }
        Ok(())
    }

    /// The bytes of one of this partition's slots, once the GPU has finished with it. `None` for
    /// device memory.
    ///
    /// # Safety
    /// Nothing else may borrow the slot, or start work on it, during `'a`.
    unsafe fn host_target<'a>(&self, target: &Operand) -> Result<Option<&'a mut [u8]>> {
        match &target.storage.role {
            Role::Slot(usage) if target.storage.memory != MemoryKind::Device => {
                self.check_slot(usage, Access::Write)?;
                usage.await_host(Access::Write)?;
                // SAFETY: the host can reach it, the GPU is done, and the caller rules out the rest.
                Ok(Some(unsafe { target.host_slice_mut() }))
            }
            _ => Ok(None),
        }
    }

    /// Puts the main stream behind the conflicting work of all others.
    fn order(&mut self, operand: &Operand, access: Access) -> Result<(), Error> {
        let Attached { shared_buffers, streams, .. } = self.attached()?;
        usage_of(operand, shared_buffers).map_or(Ok(()), |usage| streams[0].order(usage, access))
    }
}
