//! Computes one instruction for some neighbouring points.

use bytemuck::{Pod, cast_slice_mut};
use half::{bf16, f16};

use super::columns::Columns;
use crate::element::ElementType;
use crate::ir::{Binary, Comparison, Direction, Id, Instruction, Op, Unary};

/// Evaluates one of two expressions, with `$T` standing for the integer or float type `$ty`.
macro_rules! with_type {
    ($ty:expr, $T:ident => $any:expr) => { with_type!($ty, $T => $any, $any) };
    ($ty:expr, $T:ident => $integer:expr, $float:expr) => {
        with_type!(@match $ty, $T,
            U8 u8 $integer, U16 u16 $integer, U32 u32 $integer, U64 u64 $integer,
            I8 i8 $integer, I16 i16 $integer, I32 i32 $integer, I64 i64 $integer,
            F32 f32 $float, F64 f64 $float)
    };
    (@match $ty:expr, $T:ident, $($variant:ident $type:ident $body:expr),*) => {
        match $ty {
            $(ElementType::$variant => {
                #[allow(dead_code)]
                type $T = $type;
                $body
            })*
            other => unreachable!("tracing expands all arithmetic on {other}"),
        }
    };
}

#[inline]
fn store<R>(out: &mut [R], results: impl Iterator<Item = R>) {
    out.iter_mut().zip(results).for_each(|(out, result)| *out = result);
}

/// The same bits, from wider vectors. Without these instructions, each rounding and `mul_add` is a library call.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn store_with_avx2<R>(out: &mut [R], results: impl Iterator<Item = R>) {
    store(out, results);
}

/// The computation of one instruction for some points.
pub(super) struct Step<'a> {
    pub(super) code: &'a [Instruction],
    pub(super) columns: &'a Columns,
    pub(super) out: &'a mut [u8],
}

impl<'a> Step<'a> {
    fn values<A: Pod>(&self, id: Id) -> impl Iterator<Item = A> + use<'a, A> {
        self.columns.get(id).iter().copied()
    }

    fn store<R: Pod>(self, results: impl Iterator<Item = R>) {
        let out = cast_slice_mut(self.out);
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
            // SAFETY: the processor has both.
            return unsafe { store_with_avx2(out, results) };
        }
        store(out, results);
    }

    fn map<A: Pod, R: Pod>(self, a: Id, f: impl Fn(A) -> R) {
        let results = self.values(a).map(f);
        self.store(results);
    }

    fn zip<A: Pod, B: Pod, R: Pod>(self, a: Id, b: Id, f: impl Fn(A, B) -> R) {
        let results = self.values(a).zip(self.values(b)).map(|(a, b)| f(a, b));
        self.store(results);
    }

    fn zip3<A: Pod, B: Pod>(self, [a, b, c]: [Id; 3], f: impl Fn(A, B, B) -> B) {
        let operands = self.values(a).zip(self.values(b)).zip(self.values(c));
        self.store(operands.map(|((a, b), c)| f(a, b, c)));
    }

    fn select<Bits: Pod>(self, operands: [Id; 3]) {
        self.zip3(operands, |condition: u8, a: Bits, b| if condition == 0 { b } else { a });
    }

    pub(super) fn compute(self, Instruction { ty, op }: Instruction) {
        match op {
            Op::Bound { rule, index, extent } => self.zip(index, extent, |a, b| rule.apply(a, b)),
            Op::Unary(op, a) => self.unary(ty, op, a),
            Op::Binary(op, a, b) => self.binary(ty, op, a, b),
            Op::Compare(comparison, a, b) => self.compare(comparison, a, b),
            Op::Cast(a) => self.cast(ty, a),
            Op::Shift(direction, a, by) => with_type!(ty, T => match direction {
                Direction::Left => self.zip(a, by, T::wrapping_shl),
                Direction::Right => self.zip(a, by, T::wrapping_shr),
            }, unreachable!("floats are not shifted")),
            Op::Select { condition, then, otherwise } => match ty.size() {
                1 => self.select::<u8>([condition, then, otherwise]),
                2 => self.select::<u16>([condition, then, otherwise]),
                4 => self.select::<u32>([condition, then, otherwise]),
                8 => self.select::<u64>([condition, then, otherwise]),
                _ => self.select::<u128>([condition, then, otherwise]),
            },
            Op::MulAdd(a, b, c) if ty == ElementType::F32 => self.zip3([a, b, c], f32::mul_add),
            Op::MulAdd(a, b, c) => self.zip3([a, b, c], f64::mul_add),
            Op::Complex { re, im } => {
                with_type!(self.code[re].ty, T => self.zip(re, im, |re: T, im| [re, im]));
            }
            Op::Re(z) => with_type!(ty, T => self.map(z, |[re, _]: [T; 2]| re)),
            Op::Im(z) => with_type!(ty, T => self.map(z, |[_, im]: [T; 2]| im)),
            _ => unreachable!("{op:?} is no function of other values"),
        }
    }

    fn unary(self, ty: ElementType, op: Unary, a: Id) {
        with_type!(ty, T => match op {
            Unary::Neg => self.map(a, T::wrapping_neg),
            Unary::Not => self.map(a, |a: T| !a),
            Unary::Abs => self.map(a, |a: T| if a < T::default() { a.wrapping_neg() } else { a }),
            _ => unreachable!("{op:?} is for floats"),
        }, match op {
            Unary::Neg => self.map(a, |a: T| -a),
            Unary::Not => unreachable!("{op:?} is for integers"),
            Unary::Abs => self.map(a, T::abs),
            Unary::Sqrt => self.map(a, T::sqrt),
            Unary::Floor => self.map(a, T::floor),
            Unary::Ceil => self.map(a, T::ceil),
            Unary::Trunc => self.map(a, T::trunc),
            Unary::Round => self.map(a, T::round),
            Unary::RoundTiesEven => self.map(a, T::round_ties_even),
            Unary::Exp => self.map(a, T::exp),
            Unary::Exp2 => self.map(a, T::exp2),
            Unary::Ln => self.map(a, T::ln),
            Unary::Log2 => self.map(a, T::log2),
            Unary::Log10 => self.map(a, T::log10),
            Unary::Sin => self.map(a, T::sin),
            Unary::Cos => self.map(a, T::cos),
            Unary::Tan => self.map(a, T::tan),
            Unary::Asin => self.map(a, T::asin),
            Unary::Acos => self.map(a, T::acos),
            Unary::Atan => self.map(a, T::atan),
            Unary::Tanh => self.map(a, T::tanh),
        });
    }

    fn binary(self, ty: ElementType, op: Binary, a: Id, b: Id) {
        with_type!(ty, T => match op {
            Binary::Add => self.zip(a, b, T::wrapping_add),
            Binary::Sub => self.zip(a, b, T::wrapping_sub),
            Binary::Mul => self.zip(a, b, T::wrapping_mul),
            Binary::Div => self.zip(a, b, |a: T, b| if b == 0 { 0 } else { a.wrapping_div(b) }),
            Binary::Rem => self.zip(a, b, |a: T, b| if b == 0 { 0 } else { a.wrapping_rem(b) }),
            Binary::Min => self.zip(a, b, T::min),
            Binary::Max => self.zip(a, b, T::max),
            Binary::And => self.zip(a, b, |a: T, b: T| a & b),
            Binary::Or => self.zip(a, b, |a: T, b: T| a | b),
            Binary::Xor => self.zip(a, b, |a: T, b: T| a ^ b),
            Binary::Pow | Binary::Atan2 | Binary::Hypot => unreachable!("{op:?} is for floats"),
        }, match op {
            Binary::Add => self.zip(a, b, |a: T, b: T| a + b),
            Binary::Sub => self.zip(a, b, |a: T, b: T| a - b),
            Binary::Mul => self.zip(a, b, |a: T, b: T| a * b),
            Binary::Div => self.zip(a, b, |a: T, b: T| a / b),
            Binary::Rem => self.zip(a, b, |a: T, b: T| a % b),
            Binary::Min | Binary::Max | Binary::And | Binary::Or | Binary::Xor => unreachable!("{op:?} is for integers"),
            Binary::Pow => self.zip(a, b, T::powf),
            Binary::Atan2 => self.zip(a, b, T::atan2),
            Binary::Hypot => self.zip(a, b, T::hypot),
        });
    }

    #[expect(clippy::float_cmp, reason = "the user asked for this comparison")]
    fn compare(self, comparison: Comparison, a: Id, b: Id) {
        with_type!(self.code[a].ty, T => match comparison {
            Comparison::Eq => self.zip(a, b, |a: T, b: T| u8::from(a == b)),
            Comparison::Ne => self.zip(a, b, |a: T, b: T| u8::from(a != b)),
            Comparison::Lt => self.zip(a, b, |a: T, b: T| u8::from(a < b)),
            Comparison::Le => self.zip(a, b, |a: T, b: T| u8::from(a <= b)),
        });
    }

    #[allow(clippy::pedantic, reason = "`as` is the specification here")]
    fn cast(self, to: ElementType, a: Id) {
        match (self.code[a].ty, to) {
            (ElementType::F16, _) => self.map(a, f16::to_f32),
            (ElementType::Bf16, _) => self.map(a, bf16::to_f32),
            (_, ElementType::F16) => self.map(a, f16::from_f32),
            (_, ElementType::Bf16) => self.map(a, bf16::from_f32),
            (from, to) => with_type!(from, A => with_type!(to, R => self.map(a, |a: A| a as R))),
        }
    }
}
