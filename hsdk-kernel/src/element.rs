//! The types that a tensor can hold.

use std::fmt;

use half::{bf16, f16};
use num_complex::Complex;

/// A type that a tensor can hold: `u8` to `u64`, `i8` to `i64`, `f32`, `f64`, [`f16`](struct@f16),
/// [`bf16`], and [`Complex`] of `i16`, `f32` or `f64`. Sealed.
pub trait Element: Described + bytemuck::Pod + fmt::Debug + PartialEq + Send + Sync {}

/// An [`Element`] that is not complex, and so has an order.
pub trait Real: Element + PartialOrd {}

/// An integer [`Element`].
pub trait Integer: Real {}

/// A real floating-point [`Element`].
pub trait Float: Real {}

/// Seals [`Element`].
pub trait Described {
    const TYPE: ElementType;
}

macro_rules! elements {
    ($($variant:ident: $ty:ty $(, $class:ident)*;)*) => {
        /// An [`Element`] as a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[expect(missing_docs, reason = "each is named after its type")]
        pub enum ElementType {
            $($variant),*
        }

        impl ElementType {
            /// Each of them.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// In bytes.
            pub const fn size(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$ty>()),*
                }
            }
        }

        impl fmt::Display for ElementType {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => stringify!($ty)),*
                })
            }
        }

        $(
            impl Described for $ty {
                const TYPE: ElementType = ElementType::$variant;
            }
            impl Element for $ty {}
            $(impl $class for $ty {})*
        )*
    };
}

elements! {
    U8: u8, Real, Integer;
    U16: u16, Real, Integer;
    U32: u32, Real, Integer;
    U64: u64, Real, Integer;
    I8: i8, Real, Integer;
    I16: i16, Real, Integer;
    I32: i32, Real, Integer;
    I64: i64, Real, Integer;
    F16: f16, Real, Float;
    Bf16: bf16, Real, Float;
    F32: f32, Real, Float;
    F64: f64, Real, Float;
    ComplexI16: Complex<i16>;
    ComplexF32: Complex<f32>;
    ComplexF64: Complex<f64>;
}

impl ElementType {
    /// That of `T`.
    pub const fn of<T: Element>() -> Self {
        T::TYPE
    }

    /// Whether it is one of `i8` to `i64`.
    pub fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether it is an [`Integer`].
    pub fn is_integer(self) -> bool {
        self.is_signed_integer() || matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// Whether it is `f16` or `bf16`.
    pub fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16)
    }

    /// The type of a complex number's two parts.
    pub fn part(self) -> Option<Self> {
        match self {
            Self::ComplexI16 => Some(Self::I16),
            Self::ComplexF32 => Some(Self::F32),
            Self::ComplexF64 => Some(Self::F64),
            _ => None,
        }
    }
}

/// One element of any type, by value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    ty: ElementType,
    bits: u128,
    /// Whether it stays an argument where integers are compiled in.
    pub(crate) is_varying: bool,
}

impl Scalar {
    /// Erases the value's type.
    pub fn new<T: Element>(value: T) -> Self {
        let mut bits = 0;
        bytemuck::bytes_of_mut(&mut bits)[..size_of::<T>()]
            .copy_from_slice(bytemuck::bytes_of(&value));
        Self { ty: T::TYPE, bits, is_varying: false }
    }

    /// The type that it was made from.
    pub fn ty(&self) -> ElementType {
        self.ty
    }

    /// As they lie in memory, and aligned for its type.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::bytes_of(&self.bits)[..self.ty.size()]
    }

    /// Its value, if it is an integer.
    pub(crate) fn integer(&self) -> Option<i128> {
        let unused = 128 - 8 * self.ty.size();
        let (bits, is_signed) = (self.bits.cast_signed(), self.ty.is_signed_integer());
        self.ty.is_integer().then(|| if is_signed { bits << unused >> unused } else { bits })
    }

    /// The bits as a `T` of the same size.
    pub fn get<T: bytemuck::Pod>(&self) -> T {
        *bytemuck::from_bytes(self.bytes())
    }
}
