//! The reductions as types, so that each says which elements it takes and gives.

use num_complex::Complex;

use super::complex::ComplexPart;
use crate::element::{Integer, Real};
use crate::ir::Reducer;

/// A way to make one `U` of many `T`s.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot reduce `{T}`s to a `{U}`",
    note = "`Sum` takes real numbers to real ones or complex to complex, `Min` and `Max` keep a real type, and `ArgMin` and `ArgMax` give an integer"
)]
pub trait Reduction<T, U> {
    #[doc(hidden)]
    const REDUCER: Reducer;
}

/// Adds in the type of the output, or in `f32` if that is a half. Integers wrap, so give the output a wide enough type.
#[derive(Clone, Copy, Debug)]
pub struct Sum;

/// The smallest value. NaNs are passed over, unless there is nothing else.
#[derive(Clone, Copy, Debug)]
pub struct Min;

/// The largest value. NaNs are passed over, unless there is nothing else.
#[derive(Clone, Copy, Debug)]
pub struct Max;

/// The position of the first value that equals the [`Min`], counted in row-major order over the reduced axes.
#[derive(Clone, Copy, Debug)]
pub struct ArgMin;

/// The position of the first value that equals the [`Max`], counted in row-major order over the reduced axes.
#[derive(Clone, Copy, Debug)]
pub struct ArgMax;

macro_rules! reductions {
    ($($name:ident [$($generics:tt)*] $from:ty => $to:ty;)*) => {$(
        impl<$($generics)*> Reduction<$from, $to> for $name {
            const REDUCER: Reducer = Reducer::$name;
        }
    )*};
}

reductions! {
    Sum [T: Real, U: Real] T => U;
    Sum [T: ComplexPart, U: ComplexPart] Complex<T> => Complex<U>;
    Min [T: Real] T => T;
    Max [T: Real] T => T;
    ArgMin [T: Real, U: Integer] T => U;
    ArgMax [T: Real, U: Integer] T => U;
}
