//! Parameters that change while a graph runs.

use std::sync::{Arc, Mutex};

use crate::base::{lock, opaque_debug};

/// A host value that any thread may set. Clones share it.
///
/// Only [`Activation::live`](super::Activation::live) reads it, so a region cannot freeze it.
#[derive(Default)]
pub struct Live<T>(pub(super) Arc<Mutex<T>>);

impl<T> Live<T> {
    /// A parameter with this first value.
    pub fn new(value: T) -> Self {
        Self(Arc::new(Mutex::new(value)))
    }

    /// Replaces the value. Every later read sees it.
    pub fn set(&self, value: T) {
        let _old = std::mem::replace(&mut *lock(&self.0), value);
    }
}

impl<T> Clone for Live<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

// It must not show the value, or `record` could read it that way.
opaque_debug!([T] Live<T>);
