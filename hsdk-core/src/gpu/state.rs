//! What tasks can share without an edge.

use bytemuck::Pod;
use hsdk_kernel::Element;

use super::flag::DeviceFlag;
use super::operands::HasOperand;
use crate::tensor::{Buffer, DeviceParam, Operand};

/// A [`Buffer`], a [`DeviceFlag`] or a [`DeviceParam`]. Sealed.
pub trait DeviceState: HasStorage {}

/// Seals [`DeviceState`].
pub trait HasStorage {
    fn whole(&self) -> &Operand;
}

impl<S: HasStorage> DeviceState for S {}

impl<T: Element> HasStorage for Buffer<T> {
    fn whole(&self) -> &Operand {
        &self.operand
    }
}

impl HasStorage for DeviceFlag {
    fn whole(&self) -> &Operand {
        self.operand()
    }
}

impl<T: Pod> HasStorage for DeviceParam<T> {
    fn whole(&self) -> &Operand {
        &self.operand
    }
}
