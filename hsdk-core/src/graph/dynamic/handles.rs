//! The names of operators and ports, with their types.

use std::any::TypeId;
use std::marker::PhantomData;

use hsdk_kernel::Element;

use crate::base::opaque_debug;
use crate::graph::link::FitsIn;
use crate::graph::node::Embeds;
use crate::graph::ports::{InputPort, Only, OutputPort, Position, SoleInput, SoleOutput};
use crate::operator::Declared;
use crate::tensor::{Layout, Memory, Shape, Tensor, TensorType};

/// An operator of the type `O` that has been added to a builder.
pub struct Node<O>(pub(super) String, pub(super) PhantomData<fn() -> O>);

/// The ports of the embedded graph `O`, as its body sees them.
pub struct OwnPorts<O>(pub(super) PhantomData<fn() -> O>);

/// Where an edge of `P`s can begin.
pub struct OutputOf<P> {
    pub(super) path: String,
    /// What `P` is, if that is wider than what the port declares.
    pub(super) widened: Option<(TypeId, TensorType)>,
    payload: PhantomData<fn() -> P>,
}

/// Where an edge of `P`s can end.
pub struct InputOf<P>(pub(super) String, PhantomData<fn(P)>);

/// An operator whose only input carries `P`.
#[diagnostic::on_unimplemented(
    message = "[HSDK0103] `{Self}` does not have exactly one input, of `{P}`",
    label = "which input?",
    note = "if it has several, write `input_at(|ports| &ports.NAME)`"
)]
pub trait HasOneInput<P> {}

/// An operator whose only output carries `P`.
#[diagnostic::on_unimplemented(
    message = "[HSDK0103] `{Self}` does not have exactly one output, of `{P}`",
    label = "which output?",
    note = "if it has several, write `output_at(|ports| &ports.NAME)`"
)]
pub trait HasOneOutput<P> {}

#[diagnostic::do_not_recommend]
impl<P, O: SoleInput<Only<P>>> HasOneInput<P> for O {}
#[diagnostic::do_not_recommend]
impl<P, O: SoleOutput<Only<P>>> HasOneOutput<P> for O {}

impl<O: Declared> Node<O> {
    /// The name under which it was added, for the calls that take operators of any type.
    pub fn name(&self) -> &str {
        &self.0
    }

    /// Its only input.
    pub fn input<P>(&self) -> InputOf<P>
    where
        O: HasOneInput<P>,
    {
        InputOf(self.0.clone(), PhantomData)
    }

    /// Its only output.
    pub fn output<P>(&self) -> OutputOf<P>
    where
        O: HasOneOutput<P>,
    {
        OutputOf::new(self.0.clone())
    }

    /// One of its inputs: `blend.input_at(|ports| &ports.left)`.
    pub fn input_at<P, At: Position, X>(
        &self,
        _port: fn(&O::Inputs) -> &InputPort<P, At, X>,
    ) -> InputOf<P> {
        InputOf(O::declaration().input_path(&self.0, At::INDEX), PhantomData)
    }

    /// One of its outputs: `split.output_at(|ports| &ports.left)`.
    pub fn output_at<P, At: Position, X>(
        &self,
        _port: fn(&O::Outputs) -> &OutputPort<P, At, X>,
    ) -> OutputOf<P> {
        OutputOf::new(O::declaration().output_path(&self.0, At::INDEX))
    }
}

impl<O: Declared> AsRef<str> for Node<O> {
    fn as_ref(&self) -> &str {
        self.name()
    }
}

impl<O: Embeds> OwnPorts<O> {
    /// One of its inputs, at which edges of the body begin: `own.input(|ports| &ports.noisy)`.
    pub fn input<P, At: Position, X>(
        &self,
        _port: fn(&O::Entries) -> &OutputPort<P, At, X>,
    ) -> OutputOf<P> {
        OutputOf::new(O::declaration().input_path("self", At::INDEX))
    }

    /// One of its outputs, at which an edge of the body ends.
    pub fn output<P, At: Position, X>(
        &self,
        _port: fn(&O::Exits) -> &InputPort<P, At, X>,
    ) -> InputOf<P> {
        InputOf(O::declaration().output_path("self", At::INDEX), PhantomData)
    }
}

impl<P> OutputOf<P> {
    fn new(path: String) -> Self {
        Self { path, widened: None, payload: PhantomData }
    }

    /// As in `blur.output`, for [`connect_named`](super::GraphBuilder::connect_named).
    pub fn path(&self) -> &str {
        &self.path
    }
}

impl<P> InputOf<P> {
    /// As in `blur.input`, for [`connect_named`](super::GraphBuilder::connect_named).
    pub fn path(&self) -> &str {
        &self.0
    }
}

impl<T: Element, S: Shape, M: Memory, L: Layout> OutputOf<Tensor<T, S, M, L>> {
    /// Lets it feed an input that has `Dyn` for some of its `Fixed` extents.
    pub fn widened<Wide: Shape>(self) -> OutputOf<Tensor<T, Wide, M, L>>
    where
        S: FitsIn<Wide>,
    {
        let wide = (TypeId::of::<Tensor<T, Wide, M, L>>(), TensorType::of::<T, Wide, M, L>());
        OutputOf { widened: Some(wide), ..OutputOf::new(self.path) }
    }
}

impl<P> Clone for OutputOf<P> {
    fn clone(&self) -> Self {
        Self { widened: self.widened, ..Self::new(self.path.clone()) }
    }
}

opaque_debug!([O] Node<O>, [O] OwnPorts<O>, [P] OutputOf<P>, [P] InputOf<P>);
