//! Rust's operators for [`Val`].

use std::ops;

use half::{bf16, f16};
use num_complex::Complex;

use super::val::Val;
use crate::element::{Element, Integer, Real};
use crate::ir::{Binary, Direction, Expand, Unary};

/// What can stand on the right of an operator that has a `Val<T>` on its left: another, or a plain `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be combined with a `Val<{T}>`",
    label = "this must be a `Val<{T}>` or a `{T}`",
    note = "nothing is converted by itself; give both sides one type, with `.cast()` on a `Val` or `as` on a host value",
    note = "read a `DeviceParam` with `.val()`, and a tensor with `.at(..)`",
    note = "with a complex and a real value, put the complex one first"
)]
pub trait Operand<T>: Into<Val<T>> {}

#[diagnostic::do_not_recommend]
impl<T, Other: Into<Val<T>>> Operand<T> for Other {}

/// Nothing has it. It gives `a > b` an error with the cure.
#[diagnostic::on_unimplemented(
    message = "a `Val` cannot be compared with an operator, since its value is not known yet",
    label = "use a method here",
    note = "write `a.gt(b)`, or `lt`, `le`, `ge`, `eq` or `ne`; in the place of `if`, write `a.gt(b).select(x, y)`"
)]
pub trait ComparedByOperator {}

impl<T, Other: ComparedByOperator> PartialEq<Other> for Val<T> {
    fn eq(&self, _: &Other) -> bool {
        unreachable!("nothing has the trait")
    }
}

impl<T, Other: ComparedByOperator> PartialOrd<Other> for Val<T> {
    fn partial_cmp(&self, _: &Other) -> Option<std::cmp::Ordering> {
        unreachable!("nothing has the trait")
    }
}

/// `val ∘ other`, `val ∘= other` and `plain ∘ val`.
macro_rules! binary_operator {
    ($trait:ident::$method:ident, $assign:ident::$assign_method:ident, $op:ident, $class:ident: $($plain:ty),*) => {
        impl<T: $class, Other: Operand<T>> ops::$trait<Other> for Val<T> {
            type Output = Self;

            fn $method(self, other: Other) -> Self {
                self.binary(Binary::$op, other.into())
            }
        }
        impl<T: $class, Other: Operand<T>> ops::$assign<Other> for Val<T> {
            fn $assign_method(&mut self, other: Other) {
                *self = self.binary(Binary::$op, other.into());
            }
        }
        $(impl ops::$trait<Val<$plain>> for $plain {
            type Output = Val<$plain>;

            fn $method(self, other: Val<$plain>) -> Val<$plain> {
                Val::from(self).binary(Binary::$op, other)
            }
        })*
    };
}

/// Adds the plain types of each class to [`binary_operator!`].
macro_rules! operators {
    ($($trait:ident::$method:ident, $assign:ident::$assign_method:ident, $op:ident, $class:ident;)*) => {
        $(operators!(@$class $trait::$method, $assign::$assign_method, $op, $class:);)*
    };
    (@Element $($head:tt)*) => { operators!(@Real $($head)* Complex<i16>, Complex<f32>, Complex<f64>,); };
    (@Real $($head:tt)*) => { operators!(@Integer $($head)* f16, bf16, f32, f64,); };
    (@Bits $($head:tt)*) => { operators!(@Integer $($head)* bool,); };
    (@Integer $($head:tt)*) => { binary_operator!($($head)* u8, u16, u32, u64, i8, i16, i32, i64); };
}

/// What has `&`, `|` and `^`.
pub trait Bits {}
impl<T: Integer> Bits for T {}
impl Bits for bool {}

operators! {
    Add::add, AddAssign::add_assign, Add, Element;
    Sub::sub, SubAssign::sub_assign, Sub, Element;
    Mul::mul, MulAssign::mul_assign, Mul, Element;
    Div::div, DivAssign::div_assign, Div, Element;
    Rem::rem, RemAssign::rem_assign, Rem, Real;
    BitAnd::bitand, BitAndAssign::bitand_assign, And, Bits;
    BitOr::bitor, BitOrAssign::bitor_assign, Or, Bits;
    BitXor::bitxor, BitXorAssign::bitxor_assign, Xor, Bits;
}

macro_rules! shift_operator {
    ($trait:ident::$method:ident, $assign:ident::$assign_method:ident, $direction:ident) => {
        impl<T: Integer, Amount: Into<Val<u32>>> ops::$trait<Amount> for Val<T> {
            type Output = Self;

            fn $method(self, amount: Amount) -> Self {
                let operands = [self.node, amount.into().node];
                Self::compute(operands, |trace, [a, by]| trace.shift(Direction::$direction, a, by))
            }
        }
        impl<T: Integer, Amount: Into<Val<u32>>> ops::$assign<Amount> for Val<T> {
            fn $assign_method(&mut self, amount: Amount) {
                *self = ops::$trait::$method(*self, amount);
            }
        }
    };
}

shift_operator!(Shl::shl, ShlAssign::shl_assign, Left);
shift_operator!(Shr::shr, ShrAssign::shr_assign, Right);

impl<T: Element> ops::Neg for Val<T> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl<T: Integer> ops::Not for Val<T> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}

impl ops::Not for Val<bool> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ true
    }
}
