//! A bounded queue for one writer and one reader.
//!
//! Each cell says for itself whether it is full, so the two ends share no counter and need no atomic
//! update. On one thread a push or a pop is a few plain instructions, and a value is built in its cell.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::Arc;

use super::atomic::AtomicBool;
use super::atomic::Ordering::{Acquire, Release};

/// The value is the writer's while the cell is empty, and the reader's while it is full.
#[repr(C)]
struct Cell<T> {
    value: UnsafeCell<MaybeUninit<T>>,
    is_full: AtomicBool,
    /// How many bytes on the next cell is.
    step: isize,
}

// SAFETY: a value is only ever reached through the one end whose turn it is.
unsafe impl<T: Send + Sync> Sync for Cell<T> {}

impl<T> Drop for Cell<T> {
    fn drop(&mut self) {
        if self.is_full.load(Acquire) {
            // SAFETY: a full cell holds a value.
            unsafe { self.value.get_mut().assume_init_drop() };
        }
    }
}

struct Cursor<T> {
    cells: Arc<[Cell<T>]>,
    /// Always one of the cells.
    next: *const Cell<T>,
}

// SAFETY: the pointer is as good as a reference into `cells`.
unsafe impl<T: Send + Sync> Send for Cursor<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Cursor<T> {}

impl<T> Cursor<T> {
    #[inline]
    fn cell(&self) -> &Cell<T> {
        // SAFETY: it is one of `cells`, which `self` keeps alive.
        unsafe { &*self.next }
    }

    /// Whether the cell so many places on is full. That must be less than a whole turn.
    #[inline(never)]
    fn is_full_at(&self, ahead: usize) -> bool {
        let place = (self.next.addr() - self.cells.as_ptr().addr()) / size_of::<Cell<T>>();
        self.cells[(place + ahead) % self.cells.len()].is_full.load(Acquire)
    }

    #[inline]
    fn advance(&mut self) {
        self.next = self.next.wrapping_byte_offset(self.cell().step);
    }
}

pub(crate) struct Writer<T>(Cursor<T>);

pub(crate) struct Reader<T>(Cursor<T>);

/// It holds at least one value.
pub(crate) fn new<T>(capacity: usize) -> (Writer<T>, Reader<T>) {
    let (last, size) = (capacity.max(1) - 1, size_of::<Cell<T>>().cast_signed());
    let empty = |place| Cell {
        value: MaybeUninit::uninit().into(),
        is_full: AtomicBool::new(false),
        step: if place == last { -size * last.cast_signed() } else { size },
    };
    let cells: Arc<[_]> = (0..=last).map(empty).collect();
    let next = cells.as_ptr();
    (Writer(Cursor { cells: Arc::clone(&cells), next }), Reader(Cursor { cells, next }))
}

impl<T> Writer<T> {
    /// `count` must not exceed the capacity.
    #[inline(always)]
    pub(crate) fn has_room(&self, count: usize) -> bool {
        if count == 1 {
            !self.0.cell().is_full.load(Acquire)
        } else {
            count == 0 || !self.0.is_full_at(count - 1)
        }
    }

    /// There must be room.
    #[inline(always)]
    pub(crate) fn push(&mut self, build: impl FnOnce() -> T) {
        let cell = self.0.cell();
        assert!(!cell.is_full.load(Acquire), "there was room");
        // SAFETY: the cell is empty, and so ours.
        unsafe { cell.value.get().cast::<T>().write(build()) };
        cell.is_full.store(true, Release);
        self.0.advance();
    }
}

impl<T> Reader<T> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        !self.0.cell().is_full.load(Acquire)
    }

    /// The full cells follow one another, so their end is found by halving.
    pub(crate) fn len(&self) -> usize {
        let (mut full, mut most) = (0, self.0.cells.len());
        while full < most {
            let middle = full.midpoint(most);
            if self.0.is_full_at(middle) { full = middle + 1 } else { most = middle }
        }
        full
    }

    pub(crate) fn peek(&self) -> Option<&T> {
        // SAFETY: the cell is full, and stays so while `self` is borrowed.
        (!self.is_empty()).then(|| unsafe { &*self.0.cell().value.get().cast() })
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<T> {
        if self.is_empty() {
            return None;
        }
        let cell = self.0.cell();
        // SAFETY: the cell is full, and so ours. It is marked as empty at once.
        let value = unsafe { cell.value.get().cast::<T>().read() };
        cell.is_full.store(false, Release);
        self.0.advance();
        Some(value)
    }
}
