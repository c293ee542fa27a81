//! A tensor between two pieces of one operator's GPU work.

use std::marker::PhantomData;

use hsdk_kernel::{Element, ElementType, Geometry};

use super::handle::{Gpu, Target};
use super::operands::{HasOperand, Readable, Writable};
use crate::base::{Result, opaque_debug};
use crate::tensor::{Contiguous, Device, Extents, Operand, ScratchHold};

/// A tensor of rank `N` in device memory, which lasts as long as the [`Gpu`] that made it. See [`Gpu::scratch`].
pub struct Scratch<'a, T, const N: usize> {
    operand: Operand,
    extents: Extents,
    _hold: ScratchHold,
    _types: PhantomData<&'a T>,
}

impl<T: Element, const N: usize> Scratch<'_, T, N> {
    /// The length of each axis, outermost first.
    pub fn extents(&self) -> [usize; N] {
        std::array::from_fn(|axis| self.extents[axis])
    }
}

impl<'a> Gpu<'a> {
    /// A tensor for an intermediate result, which must be written before it is read.
    ///
    /// In a region it takes no memory if fusion removes it, and each set of `slots` has its own. Elsewhere the
    /// partition keeps the memory, and uses it again once the tensor has been dropped.
    pub fn scratch<T: Element, const N: usize>(
        &mut self,
        extents: [usize; N],
    ) -> Result<Scratch<'a, T, N>> {
        const { assert!(N <= 6, "a tensor has at most six axes") };
        let len = Geometry::dense(&[]).broadcast(&extents)?.len();
        let (operand, hold) = self.take_scratch(T::TYPE, len);
        Ok(Scratch {
            operand,
            extents: extents.into_iter().collect(),
            _hold: hold,
            _types: PhantomData,
        })
    }

    pub(super) fn take_scratch(
        &mut self,
        element: ElementType,
        len: usize,
    ) -> (Operand, ScratchHold) {
        match &mut self.target {
            Target::Recording(_, pool) => pool.take(element, len),
            Target::Stream(submitter) => {
                let (operand, hold) = submitter.scratch.take(element, len);
                operand.storage.expect_write(len > 0);
                (operand, hold)
            }
        }
    }
}

impl<T, const N: usize> HasOperand for Scratch<'_, T, N> {
    fn operand(&self) -> &Operand {
        &self.operand
    }

    fn shape(&self) -> Option<&Extents> {
        Some(&self.extents)
    }
}

impl<T: Element, const N: usize> Readable for Scratch<'_, T, N> {
    type Element = T;
    type Memory = Device;
    type Layout = Contiguous;
    type Extents = [usize; N];
}

#[diagnostic::do_not_recommend]
impl<T: Element, const N: usize> Writable for Scratch<'_, T, N> {}

opaque_debug!([T, const N: usize] Scratch<'_, T, N>);
