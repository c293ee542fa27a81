//! Values that the host changes and GPU work reads, with no recapture.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use hsdk_kernel::ElementType;

use super::memory::MemoryKind;
use super::operand::Operand;
use super::param_mailbox::Bytes;
use super::param_value::{ParamValue, land, resend};
use super::storage::{Role, Storage, StorageId};
use crate::base::opaque_debug;

/// A plain value or struct in device memory, which any thread may [`set`](Self::set). Clones share it.
///
/// A `map` takes one of an element type as an input, and a kernel takes any as a `*const T`. A struct
/// needs `#[repr(C)]` and bytemuck's `Pod`. An activation sees every earlier `set`, and no launch sees
/// a change midway.
#[derive(Clone)]
pub struct DeviceParam<T> {
    /// It never gets memory. Each stream that reads it has a copy of its own.
    pub(crate) operand: Operand,
    _value: PhantomData<T>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Immediate,
    Batching,
    Pending,
}

thread_local! {
    static MODE: Cell<Mode> = const { Cell::new(Mode::Immediate) };
    static PENDING: RefCell<Vec<(Arc<Storage>, Bytes)>> = const { RefCell::new(Vec::new()) };
    /// How many of those the thread's own work has been shown.
    static SHOWN: Cell<usize> = const { Cell::new(0) };
    /// Whether they outlast the batch.
    static POSTPONED: Cell<bool> = const { Cell::new(false) };
}

impl<T: Pod> DeviceParam<T> {
    /// A parameter with this first value. It can be made before any device exists.
    pub fn new(value: T) -> Self {
        const { assert!(align_of::<T>() <= 16, "a `DeviceParam` is aligned to 16 bytes at most") };
        let role = Role::Param(ParamValue::new(bytemuck::bytes_of(&value)));
        let storage = Storage::new(ElementType::U8, size_of::<T>(), MemoryKind::Device, role);
        Self { operand: Operand::prefix(storage, size_of::<T>()), _value: PhantomData }
    }

    /// Replaces the value. It never waits for the GPU.
    ///
    /// Inside `compute`, that activation's own GPU work sees it at once. For all others, its sets land
    /// together when it next emits, or ends. A reader downstream sees them from that frame on.
    pub fn set(&self, value: T) {
        let (param, value) = (&self.operand.storage, bytemuck::bytes_of(&value));
        if MODE.get() == Mode::Immediate {
            return land([(param.param_value(), Some(value))]);
        }
        PENDING.with_borrow_mut(|pending| pending.push((Arc::clone(param), value.into())));
        MODE.set(Mode::Pending);
    }
}

// It must not show the value, or `record` could read it that way.
opaque_debug!([T] DeviceParam<T>);

/// While it lives, this thread's sets are held back.
pub(crate) struct Batch(PhantomData<*const ()>);

impl Batch {
    #[inline]
    pub(crate) fn begin() -> Self {
        MODE.set(Mode::Batching);
        Self(PhantomData)
    }

    /// Shows the sets that this thread holds back, oldest first: all of them, or those not shown yet.
    #[inline]
    pub(crate) fn show(all: bool, mut show: impl FnMut(StorageId, &[u8])) {
        if MODE.get() == Mode::Pending {
            PENDING.with_borrow(|pending| {
                let shown = SHOWN.replace(pending.len());
                let sets = &pending[if all { 0 } else { shown }..];
                sets.iter().for_each(|(param, value)| show(Arc::as_ptr(param), value));
            });
        }
    }

    /// Ends it as if nothing had been set.
    pub(crate) fn discard(self) {
        PENDING.with_borrow_mut(Vec::clear);
        SHOWN.set(0);
        MODE.set(Mode::Batching);
        drop(self);
    }

    /// Lands this thread's sets so far. Returns false if they have been postponed instead, because earlier frames may
    /// still be on their way to a reader.
    #[inline]
    pub(crate) fn flush() -> bool {
        #[cold]
        fn land_pending(pending: &mut Vec<(Arc<Storage>, Bytes)>) -> bool {
            POSTPONED.set(
                pending.iter().fold(POSTPONED.get(), |any, (param, _)| any | param.note_setter()),
            );
            if POSTPONED.get() {
                return false;
            }
            land(pending.iter().map(|(param, value)| (param.param_value(), Some(&**value))));
            pending.clear();
            SHOWN.set(0);
            MODE.set(Mode::Batching);
            true
        }
        MODE.get() != Mode::Pending || PENDING.with_borrow_mut(land_pending)
    }

    #[inline]
    pub(crate) fn has_postponed() -> bool {
        POSTPONED.get()
    }

    /// What the latest batch has left.
    #[cold]
    pub(crate) fn take_postponed() -> Sets {
        let sets = PENDING.with_borrow_mut(|pending| pending.split_off(0));
        let sets = sets
            .into_iter()
            .map(|(param, value)| (resend(param.param_value()), param, value))
            .collect();
        SHOWN.set(0);
        POSTPONED.set(false);
        Sets(sets)
    }
}

/// They land when this is dropped, unless a later set has. Each has the number of its parameter's changes before it.
pub(crate) struct Sets(Vec<(u64, Arc<Storage>, Bytes)>);

impl Drop for Sets {
    fn drop(&mut self) {
        // The last set of each parameter comes first, and then counts as a later one for the others.
        let latest = self
            .0
            .iter()
            .rev()
            .filter(|(changes, param, _)| param.param_value().changes() == *changes);
        land(latest.map(|(_, param, value)| (param.param_value(), Some(&**value))));
    }
}

impl Drop for Batch {
    #[inline]
    fn drop(&mut self) {
        Self::flush();
        MODE.set(Mode::Immediate);
    }
}
