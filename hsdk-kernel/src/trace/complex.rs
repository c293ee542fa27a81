//! What complex values can do besides arithmetic among themselves.

use std::ops;

use num_complex::Complex;

use super::val::Val;
use crate::element::{Described, Element, Float, Real};
use crate::ir::Expand;

/// What the parts of a complex [`Element`] can be: `i16`, `f32` or `f64`.
pub trait ComplexPart: Real {}

impl<T: Real> Val<Complex<T>>
where
    Complex<T>: Element,
{
    /// The complex number with these parts.
    pub fn complex(re: impl Into<Val<T>>, im: impl Into<Val<T>>) -> Self {
        Self::compute([re.into().node, im.into().node], |trace, parts| {
            trace.complex(Complex::<T>::TYPE, parts)
        })
    }

    fn part(self, index: usize) -> Val<T> {
        Val::compute([self.node], |trace, [z]| trace.parts(z).expect("it is complex")[index])
    }

    /// The real part.
    pub fn re(self) -> Val<T> {
        self.part(0)
    }

    /// The imaginary part.
    pub fn im(self) -> Val<T> {
        self.part(1)
    }

    /// The complex conjugate.
    pub fn conj(self) -> Self {
        Self::complex(self.re(), -self.im())
    }

    /// The square of the magnitude.
    pub fn norm_sqr(self) -> Val<T> {
        let (re, im) = (self.re(), self.im());
        re * re + im * im
    }

    /// Converts each part, as in `samples.cast::<f32>()` for a `Complex<f32>`.
    pub fn cast<U: ComplexPart>(self) -> Val<Complex<U>>
    where
        Complex<U>: Element,
    {
        Val::compute([self.node], |trace, [z]| trace.cast(z, Complex::<U>::TYPE))
    }
}

impl<T: Float> Val<Complex<T>>
where
    Complex<T>: Element,
{
    /// The number with this magnitude and this angle, in radians.
    pub fn from_polar(norm: impl Into<Val<T>>, arg: impl Into<Val<T>>) -> Self {
        let (norm, arg) = (norm.into(), arg.into());
        Self::complex(norm * arg.cos(), norm * arg.sin())
    }

    /// The magnitude.
    pub fn norm(self) -> Val<T> {
        self.re().hypot(self.im())
    }

    /// The angle, from -π to π.
    pub fn arg(self) -> Val<T> {
        self.im().atan2(self.re())
    }
}

/// `complex ∘ real`, where `real` is a `Val` or a host value.
macro_rules! with_real {
    ($part:ty: $($trait:ident::$method:ident, $assign:ident::$assign_method:ident, $im:expr;)*) => {$(
        with_real!(@one $part, $part, $trait::$method, $assign::$assign_method, $im);
        with_real!(@one $part, Val<$part>, $trait::$method, $assign::$assign_method, $im);
    )*};
    (@one $part:ty, $real:ty, $trait:ident::$method:ident, $assign:ident::$assign_method:ident, $im:expr) => {
        impl ops::$trait<$real> for Val<Complex<$part>> {
            type Output = Self;

            fn $method(self, real: $real) -> Self {
                let (real, im): (Val<$part>, fn(Val<$part>, Val<$part>) -> Val<$part>) = (real.into(), $im);
                Self::complex(ops::$trait::$method(self.re(), real), im(self.im(), real))
            }
        }
        impl ops::$assign<$real> for Val<Complex<$part>> {
            fn $assign_method(&mut self, real: $real) {
                *self = ops::$trait::$method(*self, real);
            }
        }
    };
}

macro_rules! parts {
    ($($part:ty),*) => {$(
        impl ComplexPart for $part {}
        with_real! { $part:
            Add::add, AddAssign::add_assign, |im, _| im;
            Sub::sub, SubAssign::sub_assign, |im, _| im;
            Mul::mul, MulAssign::mul_assign, |im, real| im * real;
            Div::div, DivAssign::div_assign, |im, real| im / real;
        }
        impl ops::Mul<Val<Complex<$part>>> for $part {
            type Output = Val<Complex<$part>>;

            fn mul(self, complex: Self::Output) -> Self::Output {
                complex * self
            }
        }
    )*};
}
parts!(i16, f32, f64);
