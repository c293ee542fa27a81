//! A word in device memory by which kernels steer a region.

use super::operands::{HasOperand, Readable, Writable};
use crate::tensor::{Buffer, Contiguous, Device, Operand};

/// What a region's `until` and `only_if` look at. Clones share it.
///
/// To GPU work it is a [`Buffer<u32>`] of one element, which is raised while it is not zero. So a
/// kernel takes it as a `*mut u32`, and `fill` and `map` can write it.
#[derive(Clone, Debug)]
pub struct DeviceFlag {
    word: Buffer<u32>,
    trips: Buffer<u32>,
}

impl DeviceFlag {
    /// A flag that is lowered.
    pub fn new() -> Self {
        Self { word: Buffer::zeros(1), trips: Buffer::zeros(1) }
    }

    /// One element: how many trips the latest launch of its `until` region has finished. That region's
    /// own members see the trips before the current one.
    pub fn trips(&self) -> &Buffer<u32> {
        &self.trips
    }
}

impl Default for DeviceFlag {
    fn default() -> Self {
        Self::new()
    }
}

impl HasOperand for DeviceFlag {
    fn operand(&self) -> &Operand {
        &self.word.operand
    }
}

impl Readable for DeviceFlag {
    type Element = u32;
    type Memory = Device;
    type Layout = Contiguous;
    type Extents = [usize; 1];
}

#[diagnostic::do_not_recommend]
impl Writable for DeviceFlag {}
