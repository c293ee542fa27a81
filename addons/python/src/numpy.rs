//! Copies to and from NumPy's arrays, by the buffer protocol. For a small frame that is several times as quick as DLPack.

use std::ptr::NonNull;

use hsdk_core::dynamic::{DynForeign, MemoryKind, TensorInfo};
use hsdk_core::{Code, ElementType};
use pyo3::buffer::{self, PyUntypedBuffer};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyByteArray, PyTuple, PyType};

use crate::elements::name_of;
use crate::error::refuse;

fn ndarray(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static NDARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    NDARRAY.import(py, "numpy", "ndarray")
}

/// A copy of the array, if it is a plain one of NumPy's, without gaps, and just what is wanted.
pub(crate) fn copy_of(array: &Bound<'_, PyAny>, wanted: TensorInfo) -> Option<DynForeign> {
    if !array.get_type().is(ndarray(array.py()).ok()?) {
        return None;
    }
    let (view, bytes) = (PyUntypedBuffer::get(array).ok()?, wanted.element.size());
    let kind = match wanted.element {
        element if element.is_signed_integer() => buffer::ElementType::SignedInteger { bytes },
        element if element.is_integer() => buffer::ElementType::UnsignedInteger { bytes },
        ElementType::F16 | ElementType::F32 | ElementType::F64 => {
            buffer::ElementType::Float { bytes }
        }
        _ => return None,
    };
    // A longer format names a byte order.
    let is_of_kind =
        view.format().count_bytes() == 1 && buffer::ElementType::from_format(view.format()) == kind;
    if !(is_of_kind
        && view.is_c_contiguous()
        && view.shape() == &*wanted.extents
        && view.len_bytes() > 0)
    {
        return None;
    }
    // SAFETY: the buffer has so many bytes in a row, and keeps them while it lives.
    let copy = unsafe { std::slice::from_raw_parts(view.buf_ptr().cast::<u8>(), view.len_bytes()) }
        .to_vec();
    view.release(array.py());
    let first = NonNull::from(&*copy).cast();
    // SAFETY: the vector has those elements, and nothing else can reach it. They are only ever copied, as bytes.
    Some(unsafe {
        DynForeign::from_raw(first, TensorInfo { memory: MemoryKind::Pageable, ..wanted }, copy)
    })
}

/// A new array, whose bytes `fill` writes.
pub(crate) fn array(
    py: Python<'_>,
    tensor: TensorInfo,
    fill: impl FnOnce(&mut [u8]) -> PyResult<()>,
) -> PyResult<Bound<'_, PyAny>> {
    static DTYPES: [PyOnceLock<Py<PyAny>>; ElementType::ALL.len()] =
        [const { PyOnceLock::new() }; _];
    let TensorInfo { element, extents, .. } = tensor;
    if element == ElementType::Bf16 {
        return Err(refuse(
            Code::Unsupported,
            "NumPy has no bfloat16; use `torch.from_dlpack`, or convert it in a `Map`",
        ));
    }
    let dtype = DTYPES[element as usize].get_or_try_init(py, || {
        py.import("numpy")?.call_method1("dtype", (name_of(element),)).map(Bound::unbind)
    })?;
    // All that can be is done before `fill`, which may wait for the GPU.
    let bytes =
        PyByteArray::new_with(py, extents.iter().product::<usize>() * element.size(), |_| Ok(()))?;
    let array = ndarray(py)?.call1((PyTuple::new(py, &*extents)?, dtype, &bytes))?;
    // SAFETY: nothing else has the array or its bytes yet.
    fill(unsafe { bytes.as_bytes_mut() }).map(|()| array)
}
