//! The ports of a capture-eligible operator, as `record` sees them.

use std::cell::Cell;
use std::fmt;
use std::ops::Deref;
use std::time::Instant;

use hsdk_kernel::Element;
use smallvec::SmallVec;

use crate::edge::{Content, Overrides};
use crate::gpu::{HasOperand, Readable, Writable};
use crate::tensor::{Extents, Layout, Memory, Operand, Shape, Tensor};

/// An input inside `record`: a tensor that GPU work may read. Under `select = all` it is the newest.
pub struct ReadView<'io, P> {
    tensor: &'io P,
    input: &'io ViewedInput,
}

impl<'io, P: 'static> ReadView<'io, P> {
    /// What earlier activations read, newest first, up to the port's `history`.
    pub fn history(self) -> impl ExactSizeIterator<Item = &'io P> {
        self.input.history.iter().map(Content::typed)
    }

    /// All that this activation is given, oldest first: one tensor, unless the port selects `all`.
    pub fn all(self) -> impl ExactSizeIterator<Item = &'io P> {
        self.input.current.iter().map(Content::typed)
    }
}

/// An output inside `record`: a tensor that GPU work must write before it reads it. The runtime emits it.
///
/// Its [`Metadata`](crate::Metadata) follows the first input's, apart from the fields that are set
/// here. In a region those are repeated on every egress.
pub struct WriteView<'io, P> {
    tensor: &'io P,
    overrides: &'io Cell<Overrides>,
}

macro_rules! setters {
    ($($method:ident: $field:ident: $type:ty,)*) => {$(
        #[doc = concat!("Sets the sample's `", stringify!($field), "`.")]
        pub fn $method(self, $field: $type) {
            self.overrides.update(|others| Overrides { $field: Some($field), ..others });
        }
    )*};
}

impl<P> WriteView<'_, P> {
    setters! {
        set_sequence: sequence: u64,
        set_frame_id: frame_id: u64,
        set_capture_time: capture_time: Instant,
        set_flags: flags: u32,
    }
}

macro_rules! views {
    ($($view:ident),*) => {$(
        impl<P> Clone for $view<'_, P> {
            fn clone(&self) -> Self {
                *self
            }
        }
        impl<P> Copy for $view<'_, P> {}

        impl<P> Deref for $view<'_, P> {
            type Target = P;

            fn deref(&self) -> &P {
                self.tensor
            }
        }

        impl<P: fmt::Debug> fmt::Debug for $view<'_, P> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($view)).field(self.tensor).finish()
            }
        }

        impl<T: Element, S: Shape, M: Memory, L: Layout> HasOperand for $view<'_, Tensor<T, S, M, L>> {
            fn operand(&self) -> &Operand {
                self.tensor.operand()
            }

            fn shape(&self) -> Option<&Extents> {
                self.tensor.shape()
            }
        }

        impl<T: Element, S: Shape, M: Memory, L: Layout> Readable for $view<'_, Tensor<T, S, M, L>> {
            type Element = T;
            type Memory = M;
            type Layout = L;
            type Extents = S::Extents;
        }
    )*};
}
views!(ReadView, WriteView);

#[diagnostic::do_not_recommend]
impl<T: Element, S: Shape, M: Memory, L: Layout> Writable for WriteView<'_, Tensor<T, S, M, L>> {}

#[derive(Default)]
pub(crate) struct ViewedInput {
    /// Empty if an optional input has nothing.
    pub(crate) current: SmallVec<[Content; 1]>,
    pub(crate) history: SmallVec<[Content; 2]>,
}

impl FromIterator<Content> for ViewedInput {
    fn from_iter<I: IntoIterator<Item = Content>>(current: I) -> Self {
        Self { current: current.into_iter().collect(), history: SmallVec::new() }
    }
}

pub(crate) struct ViewedOutput {
    pub(crate) content: Content,
    pub(crate) overrides: Cell<Overrides>,
    /// Whether anyone will see the overrides.
    pub(crate) is_connected: bool,
}

impl From<Content> for ViewedOutput {
    fn from(content: Content) -> Self {
        Self { content, overrides: Cell::default(), is_connected: true }
    }
}

/// What generated code builds `NamePorts` from.
#[derive(Clone, Copy)]
pub struct Views<'io> {
    pub(crate) inputs: &'io [ViewedInput],
    pub(crate) outputs: &'io [ViewedOutput],
}

impl<'io> Views<'io> {
    /// The read view of a required input.
    ///
    /// # Panics
    /// Never: an operator is recorded only when it has them all.
    pub fn input<P: 'static>(self, index: usize) -> ReadView<'io, P> {
        self.optional_input(index).expect("a required input has a sample")
    }

    /// The read view of an optional input.
    pub fn optional_input<P: 'static>(self, index: usize) -> Option<ReadView<'io, P>> {
        let input = &self.inputs[index];
        Some(ReadView { tensor: input.current.last()?.typed(), input })
    }

    /// The write view of an output.
    pub fn output<P: 'static>(self, index: usize) -> WriteView<'io, P> {
        let ViewedOutput { content, overrides, .. } = &self.outputs[index];
        WriteView { tensor: content.typed(), overrides }
    }
}
