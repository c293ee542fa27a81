//! The symbolic value that a kernel's closure computes on, and its methods.

use std::marker::PhantomData;

use super::state::{Node, Trace, TraceError};
use crate::element::{Element, Float, Real, Scalar};
use crate::ir::{Binary, Comparison, Expand, Id, Unary};

/// One element inside the closure of a `map` or a `generate`, whose value is not known yet.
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
/// A `Val` belongs to the closure that made it. Using it in another is an error, and it cannot leave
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
        Self::new(Node::try_derive(&[self.node, other.node], |trace, operands| {
            let (a, b) = (operands[0], operands[1]);
            let ty = trace.type_of(b);
            let divides_integers =
                matches!(op, Binary::Div | Binary::Rem) && ty.part().unwrap_or(ty).is_integer();
            if divides_integers && trace.is_host_zero(b) {
                return Err(TraceError::DivisionByZero);
            }
            trace.count_operation()?;
            Ok(trace.binary(op, a, b))
        }))
    }

    pub(super) fn compare(self, comparison: Comparison, other: Self) -> Val<bool> {
        Val::compute([self.node, other.node], |trace, [a, b]| trace.compare(comparison, a, b))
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
    pub fn eq(&self, other: impl Into<Self>) -> Val<bool> {
        self.compare(Comparison::Eq, other.into())
    }

    /// `self != other`.
    pub fn ne(&self, other: impl Into<Self>) -> Val<bool> {
        self.compare(Comparison::Ne, other.into())
    }

    /// `self < other`.
    pub fn lt(&self, other: impl Into<Self>) -> Val<bool> {
        self.compare(Comparison::Lt, other.into())
    }

    /// `self <= other`.
    pub fn le(&self, other: impl Into<Self>) -> Val<bool> {
        self.compare(Comparison::Le, other.into())
    }

    /// `self > other`.
    pub fn gt(&self, other: impl Into<Self>) -> Val<bool> {
        other.into().lt(*self)
    }

    /// `self >= other`.
    pub fn ge(&self, other: impl Into<Self>) -> Val<bool> {
        other.into().le(*self)
    }

    /// The smaller value. A NaN is passed over, and a tie gives `self`.
    pub fn min(self, other: impl Into<Self>) -> Self {
        Self::compute([self.node, other.into().node], |trace, [a, b]| {
            trace.extreme(Binary::Min, a, b)
        })
    }

    /// The larger value. A NaN is passed over, and a tie gives `self`.
    pub fn max(self, other: impl Into<Self>) -> Self {
        Self::compute([self.node, other.into().node], |trace, [a, b]| {
            trace.extreme(Binary::Max, a, b)
        })
    }

    /// `low` if the value is below it, else `high` if it is above that, else the value, NaN included.
    pub fn clamp(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        Self::compute([self.node, low.into().node, high.into().node], |trace, [a, low, high]| {
            let below = trace.compare(Comparison::Lt, a, low);
            let capped = if T::TYPE.is_integer() {
                // The first changes no result, and shows the range of the second.
                let raised = trace.binary(Binary::Max, a, low);
                trace.binary(Binary::Min, raised, high)
            } else {
                let above = trace.compare(Comparison::Lt, high, a);
                trace.select(above, high, a)
            };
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
