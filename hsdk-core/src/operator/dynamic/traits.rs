//! The two kinds of operator, with their ports by index.

use std::any::{TypeId, type_name};

use crate::base::{Failure, Result, opaque_debug};
use crate::edge::{Inbox, Outbox};
use crate::gpu::{DynElements, Gpu};
use crate::operator::activation::Activation;
use crate::operator::input::Input;
use crate::operator::lifecycle::Lifecycle;
use crate::operator::output::Output;
use crate::operator::traits::hooks;
use crate::operator::view::Views;
use crate::tensor::Extents;

/// A [`Compute`](crate::Compute) operator whose [`Interface`](super::Interface) is a value.
pub trait DynCompute: Send + 'static {
    /// Does one activation's work.
    fn compute(&mut self, io: DynPorts<'_>, cx: &mut Activation<'_>) -> Result<()>;

    /// As [`Compute::end_of_stream`](crate::Compute::end_of_stream).
    fn end_of_stream(&mut self, _io: DynPorts<'_>, _cx: &mut Activation<'_>) -> Result<()> {
        Ok(())
    }

    hooks!();
}

/// A [`Capture`](crate::Capture) operator whose [`Interface`](super::Interface) is a value.
pub trait DynCapture: Send + 'static {
    /// The `shape` of an output, for inputs of these extents. One that is not connected has none.
    fn shape(&self, output: usize, inputs: &[Option<Extents>]) -> Result<Extents>;

    /// Describes one activation's work.
    fn record(&self, io: DynViews<'_>, gpu: &mut Gpu<'_>) -> Result<()>;

    /// Must be true if `record` calls [`Gpu::wait`].
    fn waits_for_semaphores(&self) -> bool {
        false
    }

    hooks!();
}

/// The ports inside `compute`, in the order of the interface.
pub struct DynPorts<'io> {
    pub(super) inputs: &'io mut [Inbox],
    pub(super) outputs: &'io mut [Outbox],
    /// What the inputs carry, and what the outputs do.
    pub(super) types: &'io [Vec<TypeId>; 2],
}

impl DynPorts<'_> {
    /// An input. It fails unless that carries `P`, which for any tensor is [`DynTensor`](crate::dynamic::DynTensor).
    pub fn input<P: 'static>(&mut self, index: usize) -> Result<Input<'_, P>> {
        self.check::<P>(0, index).map(|()| self.inputs[index].bind())
    }

    /// The same for an output.
    pub fn output<P: 'static>(&mut self, index: usize) -> Result<Output<'_, P>> {
        self.check::<P>(1, index).map(|()| self.outputs[index].bind())
    }

    fn check<P: 'static>(&self, side: usize, index: usize) -> Result<()> {
        if self.types[side].get(index) == Some(&TypeId::of::<P>()) {
            return Ok(());
        }
        let kind = ["input", "output"][side];
        Err(Failure::msg(format_args!("there is no {kind} {index} of `{}`", type_name::<P>())))
    }
}

/// The ports inside `record`, in the order of the interface.
#[derive(Clone, Copy)]
pub struct DynViews<'io>(pub(super) Views<'io>);

impl<'io> DynViews<'io> {
    /// Each input's tensor. It fails if one has none, or has one that the GPU cannot reach.
    pub fn inputs(self) -> Result<Vec<DynElements<'io>>> {
        let tensors = self.0.inputs.iter().map(|it| it.current.last()?.downcast());
        tensors.map(|it| DynElements::of(it.ok_or("an input has no tensor")?, false)).collect()
    }

    /// Each output's tensor. It fails if the GPU cannot reach one.
    pub fn outputs(self) -> Result<Vec<DynElements<'io>>> {
        self.0.outputs.iter().map(|it| DynElements::of(it.content.typed(), true)).collect()
    }
}

opaque_debug!([] DynPorts<'_>, [] DynViews<'_>);
