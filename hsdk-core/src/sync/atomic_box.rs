//! A box, or none, that threads swap without a lock.
//!
//! crossbeam's `AtomicCell` would swap it as an integer, which loses the pointer's provenance.

use std::marker::PhantomData;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::AcqRel;

/// The marker lets threads share it only if they may send a `T`.
#[derive(Default)]
pub(crate) struct AtomicBox<T>(AtomicPtr<T>, PhantomData<Mutex<T>>);

impl<T> AtomicBox<T> {
    pub(crate) fn swap(&self, new: Option<Box<T>>) -> Option<Box<T>> {
        let old = self.0.swap(new.map_or(ptr::null_mut(), Box::into_raw), AcqRel);
        // SAFETY: it came from `into_raw`, and the swap has given it to this caller alone.
        (!old.is_null()).then(|| unsafe { Box::from_raw(old) })
    }
}

impl<T> Drop for AtomicBox<T> {
    fn drop(&mut self) {
        self.swap(None);
    }
}
