//! What the `setup`, `start` and `stop` hooks can do.

use super::activation::device_access;
use crate::base::{Failure, Result, opaque_debug};
use crate::gpu::{DeviceState, Doorbell, Kernel, Signature};
use crate::order::Access;
use crate::submit::Submitter;
use crate::tensor::Extents;

/// The context of an operator's `setup`, `start` and `stop` hooks.
///
/// On the CUDA back end the partition's context is current, so a library handle that is made here
/// belongs to it.
pub struct Lifecycle<'a> {
    pub(crate) submitter: &'a mut Submitter,
    /// Each tensor port's name and settled extents.
    pub(crate) ports: &'a [(&'static str, Extents)],
}

impl Lifecycle<'_> {
    device_access!();

    /// The extents that `compile` settled for one of this operator's tensor ports.
    pub fn extents(&self, port: &str) -> Result<&[usize]> {
        let found = self.ports.iter().find(|(name, _)| *name == port);
        found.map(|(_, extents)| &**extents).ok_or_else(|| {
            let names: Vec<_> = self.ports.iter().map(|(name, _)| name).collect();
            Failure::msg(format_args!("there is no tensor port `{port}`, only {names:?}"))
        })
    }

    /// The address of a doorbell's `u32` counter in pinned memory, for a kernel of your own or another
    /// device. They ring it by fencing their writes at system scope, and then adding one. It is
    /// valid until the session ends, even if the doorbell is dropped.
    pub fn doorbell_address(&mut self, doorbell: &Doorbell) -> Result<usize> {
        self.submitter.expose(doorbell.counter())
    }

    /// Says that its `compute` will read this state, so that an operator upstream that writes it is held back from
    /// its first frame.
    pub fn will_read(&self, state: &impl DeviceState) {
        state.whole().storage.declare_user(Access::Read);
    }

    /// Says that its `compute` will write or set this state, so that it is held back for the readers downstream
    /// from its first frame.
    pub fn will_write(&self, state: &impl DeviceState) {
        state.whole().storage.declare_user(Access::Write);
    }

    /// Compiles and loads a kernel now, so that its first launch does not.
    pub fn prepare<P: Signature>(&mut self, kernel: &Kernel<P>) -> Result<()> {
        Ok(self.submitter.prepare_kernel(&kernel.code())?)
    }
}

opaque_debug!([] Lifecycle<'_>);
