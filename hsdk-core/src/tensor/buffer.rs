//! Device memory that an operator owns.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard};

use super::{Access, Element, MemoryKind, Operand, Role, Storage};
use crate::error::{Code, Error};
use crate::sync::{Parting, Reminder, lock};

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
        let role = Role::Buffer(Mutex::new(BufferState { initial, ..BufferState::default() }));
        let storage = Storage::new(T::TYPE, len, MemoryKind::Device, role);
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

#[derive(Default)]
pub(crate) struct BufferState {
    /// What to upload once there is memory.
    pub(crate) initial: Option<Box<[u8]>>,
    claims: usize,
    written: bool,
    /// Set if someone waits to get the memory back.
    parting: Option<Parting>,
}

impl BufferState {
    /// For memory whose readers must let go of it as soon as all of `parting`'s holders have.
    #[cfg(feature = "dlpack")]
    pub(crate) fn borrowed(parting: Parting) -> Self {
        Self { parting: Some(parting), ..Self::default() }
    }
}

/// One stream's right to use a buffer. Many may read it, or one may write it.
///
/// It must outlive that stream's work on the buffer.
pub(crate) struct Claim {
    storage: Arc<Storage>,
    access: Access,
    /// Another reader that looks while this claim is being dropped has to look again.
    _parting: Option<Parting>,
}

impl Claim {
    pub(crate) fn read(storage: &Arc<Storage>, reminder: &Arc<Reminder>) -> Result<Self, Error> {
        let mut state = state_of(storage);
        if state.written {
            return Err(conflict());
        }
        state.claims += 1;
        state.parting.iter().for_each(|parting| parting.subscribe(reminder));
        Ok(Self {
            storage: Arc::clone(storage),
            access: Access::Read,
            _parting: state.parting.clone(),
        })
    }

    pub(crate) fn widen_to(&mut self, access: Access) -> Result<(), Error> {
        if access > self.access {
            let mut state = state_of(&self.storage);
            if state.claims > 1 {
                return Err(conflict());
            }
            (state.written, self.access) = (true, access);
        }
        Ok(())
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, BufferState> {
        state_of(&self.storage)
    }

    /// Whether nothing but claims names the buffer any more.
    pub(crate) fn is_orphaned(&self) -> bool {
        let state = self.state();
        Arc::strong_count(&self.storage) == state.claims
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut state = self.state();
        state.claims -= 1;
        state.written &= state.claims > 0;
    }
}

fn state_of(storage: &Storage) -> MutexGuard<'_, BufferState> {
    match &storage.role {
        Role::Buffer(state) => lock(state),
        _ => unreachable!("only buffers are claimed"),
    }
}

fn conflict() -> Error {
    let message = "a `Buffer` that is written is also used by another partition or running session; \
        give each its own, or pass the data along an edge";
    Error::new(Code::BufferShared, message)
}
