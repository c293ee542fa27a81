//! The symbolic value that a `map` closure computes on, and its methods.

use std::marker::PhantomData;

use num_complex::Complex;

use super::state::{Node, Trace};
use crate::element::{Element, Float, Real, Scalar};
use crate::ir::{Binary, Comparison, Id, Op, Unary};

/// One element inside a `map`, whose value is not known yet.
///
/// It has the operators of `T`, with another `Val<T>` or a plain `T` on either side. Comparisons are
/// methods that give a `Val<bool>`, and [`select`](Val::select) stands for `if`.
///
/// - Integers wrap, and so do shift amounts. Division and remainder by zero give 0.
/// - Each operation rounds once, and nothing is contracted.
/// - Halves are computed in `f32`, and rounded after each operation.
/// - The back ends agree bit for bit, apart from NaN payloads and the transcendental functions:
///   `exp` to `tanh`, `powf`, `atan2` and `hypot` agree within 8 units in the last place.
///
/// A `Val` belongs to the `map` that made it. Using it in another is an error, and it cannot leave
/// its thread:
///
/// ```compile_fail,E0277
/// fn send(value: hsdk_kernel::Val<u8>) -> impl Send {
///     value
/// }
/// ```
#[derive(Debug)]
#[must_use]
pub struct Val<T> {
    pub(super) node: Node,
    _thread_bound: PhantomData<*const T>,
}

impl<T> Clone for Val<T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> Copy for Val<T> {}

impl<T> Val<T> {
    pub(super) fn new(node: Node) -> Self {
        Self { node, _thread_bound: PhantomData }
    }

    pub(super) fn compute<const N: usize>(
        from: [Node; N],
        build: impl FnOnce(&mut Trace, [Id; N]) -> Id,
    ) -> Self {
        Self::new(Node::operation(from, build))
    }

    pub(super) fn unary(self, op: Unary) -> Self {
        Self::compute([self.node], |trace, [a]| trace.unary(op, a))
    }

    pub(super) fn binary(self, op: Binary, other: Self) -> Self {
        Self::compute([self.node, other.node], |trace, [a, b]| trace.binary(op, a, b))
    }

    pub(super) fn compare(self, comparison: Comparison, other: Self) -> Val<bool> {
        Val::compute([self.node, other.node], |trace, [a, b]| trace.compare(comparison, a, b))
    }
}

impl<T: Element> Val<T> {
    pub(super) fn next_input(load: fn(usize) -> Op) -> Self {
        Self::new(Node::derive([], |trace, []| trace.input(T::TYPE, load)))
    }
}

/// A host value, which becomes an argument of the kernel.
impl<T: Element> From<T> for Val<T> {
    fn from(value: T) -> Self {
        Self::new(Node::derive([], |trace, []| trace.scalar(Scalar::new(value))))
    }
}

/// A host value, which becomes an argument of the kernel.
impl From<bool> for Val<bool> {
    fn from(value: bool) -> Self {
        Self::new(Val::from(u8::from(value)).node)
    }
}

/// What a `map` closure returns: a [`Val`], or a tuple of up to twelve.
pub trait Results {
    /// Gives each value to the next output.
    fn store(self);
}

impl<T: Element> Results for Val<T> {
    fn store(self) {
        Node::derive([self.node], |trace, [id]| {
            trace.program.results.push(id);
            id
        });
    }
}

macro_rules! result_tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Results, $($rest: Results),*> Results for ($first, $($rest),*) {
            #[expect(non_snake_case, reason = "each value is named after its type")]
            fn store(self) {
                let ($first, $($rest),*) = self;
                $first.store();
                $($rest.store();)*
            }
        }
        result_tuples!($($rest)*);
    };
}
result_tuples!(A B C D E F G H I J K L);

impl Val<bool> {
    /// `then` where this is true, and `otherwise` where it is not.
    pub fn select<T: Element>(
        self,
        then: impl Into<Val<T>>,
        otherwise: impl Into<Val<T>>,
    ) -> Val<T> {
        let operands = [self.node, then.into().node, otherwise.into().node];
        Val::compute(operands, |trace, [condition, a, b]| trace.select(condition, a, b))
    }

    /// 1 for true, and 0 for false.
    pub fn cast<U: Real>(self) -> Val<U> {
        Val::<u8>::new(self.node).cast()
    }
}

impl<T: Real> Val<T> {
    /// Converts as Rust's `as` does: a float saturates to an integer, and NaN gives 0. A conversion
    /// to a half goes through `f32`.
    pub fn cast<U: Real>(self) -> Val<U> {
        Val::compute([self.node], |trace, [a]| trace.cast(a, U::TYPE))
    }

    /// `self == other`.
    pub fn eq(self, other: impl Into<Self>) -> Val<bool> {
        self.compare(Comparison::Eq, other.into())
    }

    /// `self != other`.
    pub fn ne(self, other: impl Into<Self>) -> Val<bool> {
        self.compare(Comparison::Ne, other.into())
    }

    /// `self < other`.
    pub fn lt(self, other: impl Into<Self>) -> Val<bool> {
        self.compare(Comparison::Lt, other.into())
    }

    /// `self <= other`.
    pub fn le(self, other: impl Into<Self>) -> Val<bool> {
        self.compare(Comparison::Le, other.into())
    }

    /// `self > other`.
    pub fn gt(self, other: impl Into<Self>) -> Val<bool> {
        other.into().lt(self)
    }

    /// `self >= other`.
    pub fn ge(self, other: impl Into<Self>) -> Val<bool> {
        other.into().le(self)
    }

    /// The smaller value. A NaN is passed over, and a tie gives `self`.
    pub fn min(self, other: impl Into<Self>) -> Self {
        Self::compute([self.node, other.into().node], |trace, [a, b]| trace.extreme(a, b, [b, a]))
    }

    /// The larger value. A NaN is passed over, and a tie gives `self`.
    pub fn max(self, other: impl Into<Self>) -> Self {
        Self::compute([self.node, other.into().node], |trace, [a, b]| trace.extreme(a, b, [a, b]))
    }

    /// `low` if the value is below it, else `high` if it is above that, else the value, NaN included.
    pub fn clamp(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        Self::compute([self.node, low.into().node, high.into().node], |trace, [a, low, high]| {
            let below = trace.compare(Comparison::Lt, a, low);
            let above = trace.compare(Comparison::Lt, high, a);
            let capped = trace.select(above, high, a);
            trace.select(below, low, capped)
        })
    }

    /// The absolute value. The most negative integer stays as it is.
    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }
}

macro_rules! float_methods {
    ($($name:ident => $op:ident,)* ; $($binary_name:ident => $binary_op:ident,)*) => {
        $(
            #[doc = concat!("As [`f32::", stringify!($name), "`].")]
            pub fn $name(self) -> Self {
                self.unary(Unary::$op)
            }
        )*
        $(
            #[doc = concat!("As [`f32::", stringify!($binary_name), "`].")]
            pub fn $binary_name(self, other: impl Into<Self>) -> Self {
                self.binary(Binary::$binary_op, other.into())
            }
        )*
    };
}

impl<T: Float> Val<T> {
    float_methods! {
        sqrt => Sqrt, floor => Floor, ceil => Ceil, trunc => Trunc, round => Round,
        round_ties_even => RoundTiesEven, exp => Exp, exp2 => Exp2, ln => Ln, log2 => Log2,
        log10 => Log10, sin => Sin, cos => Cos, tan => Tan, asin => Asin, acos => Acos,
        atan => Atan, tanh => Tanh,;
        powf => Pow, atan2 => Atan2, hypot => Hypot,
    }

    /// `self * factor + addend`, rounded once.
    pub fn mul_add(self, factor: impl Into<Self>, addend: impl Into<Self>) -> Self {
        Self::compute([self.node, factor.into().node, addend.into().node], Trace::mul_add)
    }

    /// Whether the value is NaN.
    pub fn is_nan(self) -> Val<bool> {
        self.ne(self)
    }
}

impl<T: Float> Val<Complex<T>>
where
    Complex<T>: Element,
{
    /// The complex number with these parts.
    pub fn complex(re: impl Into<Val<T>>, im: impl Into<Val<T>>) -> Self {
        let ty = <Complex<T> as crate::element::Described>::TYPE;
        Self::compute([re.into().node, im.into().node], |trace, parts| trace.complex(ty, parts))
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
}
