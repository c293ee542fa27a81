//! Gives work its memory and its kernels, or says why it cannot have them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use super::state::{Submitter, no_gpu};
use crate::base::{Address, Code, Error, Profile, Result};
use crate::command::{KernelCode, Operation};
use crate::order::{Access, StreamId, Usage};
use crate::submit::param_copies::ParamCopies;
use crate::tensor::{MemoryKind, Operand, Role, Storage, TensorSpec};

impl Submitter {
    /// Storage that only this partition will touch. It gets its memory when it is first used.
    pub(crate) fn new_slot(
        &self,
        output: &'static str,
        spec: &TensorSpec,
        memory: MemoryKind,
    ) -> Arc<Storage> {
        spec.storage(output, memory, Usage::new(&self.timelines, self.main))
    }

    /// Refuses more device memory than is free. Without a GPU, the work itself will be refused.
    pub(crate) fn check_free(&self, bytes: usize) -> Result<(), Error> {
        let device = self.gpu.as_ref().map(|gpu| &gpu.live_storage.device);
        device.map_or(Ok(()), |device| device.check_free(MemoryKind::Device, bytes))
    }

    /// Refuses a slot that this thread may not touch in this way.
    pub(super) fn check_slot(&self, usage: &Usage, access: Access) -> Result<()> {
        if !Arc::ptr_eq(&usage.timelines, &self.timelines) {
            return Err("a sample or loan of another session cannot be used here".into());
        }
        if usage.home != self.main && (access == Access::Write || usage.on_loan.load(Acquire)) {
            return Err("a loan of another partition cannot be used here; emit it first".into());
        }
        Ok(())
    }

    /// Makes `storage` usable in this partition, for as long as any work on it may run.
    pub(crate) fn admit(&mut self, storage: &Arc<Storage>, access: Access) -> Result<()> {
        if let Role::Slot(usage) = &storage.role {
            self.check_slot(usage, access)?;
        }
        let gpu = self.gpu.as_mut().ok_or_else(no_gpu)?;
        Ok(gpu.live_storage.admit(
            storage,
            access,
            &self.timelines[self.main],
            self.profile == Profile::RealTime,
        )?)
    }

    /// An address that stays valid until the session ends.
    pub(crate) fn expose(&mut self, operand: &Operand) -> Result<Address> {
        self.admit(&operand.storage, Access::Write)?;
        self.attached()?.live_storage.keep(&operand.storage);
        Ok(operand.address())
    }

    /// Lets go of the imported tensors that have been dropped, once the work on them is done.
    #[inline]
    pub(crate) fn give_back(&mut self) -> Result<(), Error> {
        let Some(gpu) = &mut self.gpu else { return Ok(()) };
        gpu.live_storage.give_back(&self.timelines[self.main])
    }

    /// Gives a stream its own copy of each parameter among these.
    pub(crate) fn copy_params<'a>(
        &mut self,
        stream: StreamId,
        operands: impl Iterator<Item = (&'a Operand, Access)>,
    ) -> Result<()> {
        let place = self.place(stream);
        for (param, _) in operands.filter(|(operand, _)| operand.is_param()) {
            param.storage.note_user(Access::Read);
            if self.attached()?.params.find(place, param).is_none() {
                self.release_param_copies()?;
                let copy = ParamCopies::storage_for(param, self.timeline(stream));
                self.admit(&copy.storage, Access::Write)?;
                let store = Operation::Store { target: copy.clone(), offset: 0, bytes: [0; _] };
                self.executor(stream)?.prepare(&store)?;
                self.attached()?.params.add(place, param, copy);
            }
        }
        Ok(())
    }

    /// Frees the copies of dropped parameters, so that making one per activation does not leak.
    fn release_param_copies(&mut self) -> Result<(), Error> {
        for (place, copy) in self.attached()?.params.take_orphans() {
            self.timeline(self.main + place).synchronize()?;
            self.attached()?.live_storage.release(&copy.storage);
        }
        Ok(())
    }

    /// What a stream's work names in the operand's place.
    pub(crate) fn local(&self, stream: StreamId, operand: &Operand) -> Operand {
        let copy = self.gpu.as_ref().and_then(|gpu| gpu.params.find(self.place(stream), operand));
        copy.unwrap_or_else(|| operand.clone())
    }

    /// From now on orders the work on the buffers among these, if they will be used on another stream
    /// than the main one. They must outlive all work of this partition.
    pub(crate) fn share_buffers_with<'a>(
        &mut self,
        stream: StreamId,
        operands: impl Iterator<Item = &'a Operand>,
    ) -> Result<(), Error> {
        let (timelines, main) = (self.timelines.clone(), self.main);
        if stream == main {
            return Ok(());
        }
        // What `setup` did to them has left no stamp.
        timelines[main].wait(timelines[main].submitted())?;
        let shared = &mut self.attached()?.shared_buffers;
        for buffer in operands.filter(|it| matches!(it.storage.role, Role::Buffer(_))) {
            shared
                .entry(buffer.id())
                .or_insert_with(|| Usage::new(&timelines, main))
                .foresee(stream);
        }
        Ok(())
    }

    /// Loads the operation's kernel for the main stream, so that running it compiles nothing.
    pub(super) fn prepare(&mut self, operation: &Operation<'_>) -> Result<(), Error> {
        match operation {
            Operation::Traced(call) if !self.loaded.programs.contains(&call.program) => {
                self.refuse_if_sealed(if call.program.is_elementwise() {
                    "a `map`"
                } else {
                    "a generated kernel"
                })?;
                self.loaded.programs.insert(Arc::clone(&call.program));
            }
            Operation::Launch { kernel, .. } => self.note_kernel(kernel)?,
            Operation::Ring { .. } if !self.loaded.ring => {
                self.refuse_if_sealed("the kernel that rings a doorbell")?;
                self.loaded.ring = true;
            }
            _ => {}
        }
        self.executor(self.main)?.prepare(operation)
    }

    pub(crate) fn prepare_kernel(&mut self, kernel: &KernelCode) -> Result<(), Error> {
        self.note_kernel(kernel)?;
        self.executor(self.main)?.prepare_kernel(kernel)
    }

    fn note_kernel(&mut self, kernel: &KernelCode) -> Result<(), Error> {
        if !self.loaded.kernels.contains(&kernel.digest) {
            self.refuse_if_sealed(format_args!("kernel `{}`", kernel.name))?;
            self.loaded.kernels.insert(kernel.digest);
        }
        Ok(())
    }

    fn refuse_if_sealed(&self, what: impl std::fmt::Display) -> Result<(), Error> {
        if self.profile != Profile::RealTime {
            return Ok(());
        }
        let cure = "prepare it, or run it once, in `setup`";
        let message = format!("the `real_time` profile loads {what} only at start-up; {cure}");
        Err(Error::new(Code::NotAdmitted, message))
    }

    /// Gives memory to all that the operation names apart from slots, and loads its kernel.
    pub(crate) fn rehearse(&mut self, operation: &Operation<'_>) -> Result<()> {
        self.copy_params(self.main, operation.operands())?;
        operation.note_uses()?;
        let mut owned =
            operation.operands().filter(|(it, _)| !matches!(it.storage.role, Role::Slot(_)));
        owned.try_for_each(|(operand, access)| self.admit(&operand.storage, access))?;
        Ok(self.prepare(operation)?)
    }
}
