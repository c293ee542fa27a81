//! Element types by NumPy's names, and the step from such a value to a type.

use hsdk_core::dynamic::{DynRank, Extents};
use hsdk_core::{Code, Element, ElementType, Shape};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::refuse;

const NAMES: [(&str, ElementType); 14] = [
    ("uint8", ElementType::U8),
    ("uint16", ElementType::U16),
    ("uint32", ElementType::U32),
    ("uint64", ElementType::U64),
    ("int8", ElementType::I8),
    ("int16", ElementType::I16),
    ("int32", ElementType::I32),
    ("int64", ElementType::I64),
    ("float16", ElementType::F16),
    ("bfloat16", ElementType::Bf16),
    ("float32", ElementType::F32),
    ("float64", ElementType::F64),
    ("complex64", ElementType::ComplexF32),
    ("complex128", ElementType::ComplexF64),
];

pub(crate) fn name_of(element: ElementType) -> &'static str {
    NAMES.iter().find(|it| it.1 == element).map_or("complex int16", |it| it.0)
}

/// The value that goes with the string.
pub(crate) fn choose<T: Copy>(name: &Bound<'_, PyAny>, choices: &[(&str, T)]) -> PyResult<T> {
    let found = name.extract::<&str>().ok().and_then(|name| choices.iter().find(|it| it.0 == name));
    found.map(|it| it.1).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|it| format!("'{}'", it.0)).collect();
        PyValueError::new_err(format!("{name:?} is none of {}", names.join(", ")))
    })
}

pub(crate) fn element(name: &Bound<'_, PyAny>) -> PyResult<ElementType> {
    choose(name, &NAMES)
}

pub(crate) fn extents(shape: &Bound<'_, PyAny>) -> PyResult<Extents> {
    let shape: Vec<usize> = shape.extract()?;
    DynRank::extents(&shape)
        .ok_or_else(|| refuse(Code::Malformed, format!("{shape:?} has more than six axes")))
}

pub(crate) fn from_bytes<T: Element>(bytes: &[u8]) -> PyResult<T> {
    bytemuck::try_pod_read_unaligned(bytes)
        .map_err(|_| PyValueError::new_err("the bytes are not one element"))
}

pub(crate) fn unsupported(element: ElementType, others: &[ElementType]) -> PyErr {
    let others: Vec<_> = others.iter().map(|&it| name_of(it)).collect();
    refuse(
        Code::EdgeMismatch,
        format!("it takes {}, but not {}", others.join(", "), name_of(element)),
    )
}

/// Evaluates the body with `$T` as the type that `$element` names, and gives a `PyResult`. That must be of the class.
macro_rules! dispatch {
    (any, $($rest:tt)*) => { $crate::elements::dispatch!([U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64,
        F16 hsdk_core::f16, Bf16 hsdk_core::bf16, F32 f32, F64 f64,
        ComplexF32 hsdk_core::Complex<f32>, ComplexF64 hsdk_core::Complex<f64>], $($rest)*) };
    (real, $($rest:tt)*) => { $crate::elements::dispatch!([U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64,
        F16 hsdk_core::f16, Bf16 hsdk_core::bf16, F32 f32, F64 f64], $($rest)*) };
    (integer, $($rest:tt)*) => { $crate::elements::dispatch!([U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64], $($rest)*) };
    (float, $($rest:tt)*) => { $crate::elements::dispatch!([F16 hsdk_core::f16, Bf16 hsdk_core::bf16, F32 f32, F64 f64], $($rest)*) };
    (complex, $($rest:tt)*) => { $crate::elements::dispatch!([ComplexF32 hsdk_core::Complex<f32>, ComplexF64 hsdk_core::Complex<f64>], $($rest)*) };
    (pixel, $($rest:tt)*) => { $crate::elements::dispatch!([U8 u8, U16 u16, I16 i16, F16 hsdk_core::f16, Bf16 hsdk_core::bf16, F32 f32], $($rest)*) };
    (signal, $($rest:tt)*) => { $crate::elements::dispatch!([F32 f32, ComplexF32 hsdk_core::Complex<f32>], $($rest)*) };
    ([$($variant:ident $ty:ty),*], $element:expr, $T:ident => $body:expr) => {
        match $element {
            $(hsdk_core::ElementType::$variant => {
                type $T = $ty;
                Ok($body)
            })*
            other => Err($crate::elements::unsupported(other, &[$(hsdk_core::ElementType::$variant),*])),
        }
    };
}
pub(crate) use dispatch;
