//! Device memory that an operator owns.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Mutex;

use hsdk_kernel::Element;

use super::memory::MemoryKind;
use super::operand::Operand;
use super::storage::{BufferState, Role, Storage};

/// Device memory for an operator's weights, state or scratch.
///
/// A buffer can be built before any device exists: it gets its memory when it is first used. Clones
/// share that memory, and GPU work may write it through `&self`, which is how a recording keeps
/// state. A recording keeps every buffer that it names alive.
///
/// A buffer that is written must stay within one partition of one running session (`HSDK0307`). It keeps its contents
/// from one session to the next on the same back end.
#[derive(Clone)]
pub struct Buffer<T: Element> {
    pub(crate) operand: Operand,
    _element: PhantomData<T>,
}

impl<T: Element> Buffer<T> {
    /// A buffer of `len` zeros.
    pub fn zeros(len: usize) -> Self {
        Self::new(len, None)
    }

    /// A buffer that starts with a copy of `values`.
    pub fn from_slice(values: &[T]) -> Self {
        Self::new(values.len(), Some(bytemuck::cast_slice(values).into()))
    }

    fn new(len: usize, initial: Option<Box<[u8]>>) -> Self {
        let role = Role::Buffer(Mutex::new(BufferState::starting_with(initial)));
        let storage = Storage::new(T::TYPE, len, MemoryKind::Device, role);
        storage.users.note_making();
        Self { operand: Operand::prefix(storage, len), _element: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.operand.len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<T: Element> FromIterator<T> for Buffer<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self::from_slice(&Vec::from_iter(values))
    }
}

impl<T: Element> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>[{}]", T::TYPE, self.len())
    }
}
