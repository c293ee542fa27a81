//! The types that a hand-written kernel can take.

use std::{ptr, slice};

use bytemuck::Pod;

use crate::element::{Element, Scalar};

/// One parameter of a kernel, spelt as in C: `*const T`, `*mut T`, or an [`Element`] by value. Sealed.
pub trait Parameter: Passed + 'static {
    /// What the host twin gets: `&[T]`, `&mut [T]` or `T`.
    type Host<'a>;

    /// # Safety
    /// A pointer's bits must be the exposed address of so many `bytes` of initialised, aligned host
    /// memory. During `'a` nothing else may write that, nor read it if the pointer is `*mut`.
    #[doc(hidden)]
    unsafe fn as_host<'a>(bits: Scalar, bytes: usize) -> Self::Host<'a>;
}

/// Seals [`Parameter`], and lets other crates tell its three forms apart, which coherence does not.
pub trait Passed: Sized {
    /// What is pointed at, or passed.
    type Item: Pod;
    /// The one of these that goes with its form.
    type Select<Read, Write, Value>;

    fn select<R, W, V>(
        read: impl FnOnce() -> R,
        write: impl FnOnce() -> W,
        value: impl FnOnce() -> V,
    ) -> Self::Select<R, W, V>;

    /// From the bits that a kernel receives.
    fn from_bits(bits: Scalar) -> Self;
}

impl<T: Pod> Passed for *const T {
    type Item = T;
    type Select<Read, Write, Value> = Read;

    fn select<R, W, V>(
        read: impl FnOnce() -> R,
        _: impl FnOnce() -> W,
        _: impl FnOnce() -> V,
    ) -> R {
        read()
    }

    fn from_bits(bits: Scalar) -> Self {
        ptr::with_exposed_provenance(bits.get())
    }
}

impl<T: Pod> Parameter for *const T {
    type Host<'a> = &'a [T];

    unsafe fn as_host<'a>(bits: Scalar, bytes: usize) -> &'a [T] {
        // SAFETY: the caller vouches for the memory, and any bits are a `T`.
        unsafe { slice::from_raw_parts(Self::from_bits(bits), bytes / size_of::<T>().max(1)) }
    }
}

impl<T: Element> Passed for *mut T {
    type Item = T;
    type Select<Read, Write, Value> = Write;

    fn select<R, W, V>(
        _: impl FnOnce() -> R,
        write: impl FnOnce() -> W,
        _: impl FnOnce() -> V,
    ) -> W {
        write()
    }

    fn from_bits(bits: Scalar) -> Self {
        ptr::with_exposed_provenance_mut(bits.get())
    }
}

impl<T: Element> Parameter for *mut T {
    type Host<'a> = &'a mut [T];

    unsafe fn as_host<'a>(bits: Scalar, bytes: usize) -> &'a mut [T] {
        // SAFETY: the caller vouches for the memory, and any bits are a `T`.
        unsafe { slice::from_raw_parts_mut(Self::from_bits(bits), bytes / size_of::<T>()) }
    }
}

impl<T: Element> Passed for T {
    type Item = T;
    type Select<Read, Write, Value> = Value;

    fn select<R, W, V>(
        _: impl FnOnce() -> R,
        _: impl FnOnce() -> W,
        value: impl FnOnce() -> V,
    ) -> V {
        value()
    }

    fn from_bits(bits: Scalar) -> Self {
        bits.get()
    }
}

impl<T: Element> Parameter for T {
    type Host<'a> = T;

    unsafe fn as_host<'a>(bits: Scalar, _: usize) -> Self::Host<'a> {
        bits.get()
    }
}
