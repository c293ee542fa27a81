//! DLPack's capsules, in both directions.

mod export;
mod import;

use std::ffi::CStr;

use dlpark::ffi::{DLDataType, DLDataTypeCode};
pub(crate) use export::export;
use hsdk_core::ElementType;
pub(crate) use import::Expected;

/// The names of a capsule that nobody has consumed yet.
const VERSIONED: &CStr = c"dltensor_versioned";
const UNVERSIONED: &CStr = c"dltensor";

fn data_type(element: ElementType) -> DLDataType {
    let (code, lanes) = match element {
        ElementType::ComplexI16 => (DLDataTypeCode::INT, 2),
        ElementType::Bf16 => (DLDataTypeCode::BFLOAT, 1),
        _ if element.is_signed_integer() => (DLDataTypeCode::INT, 1),
        _ if element.is_integer() => (DLDataTypeCode::UINT, 1),
        _ if element.part().is_some() => (DLDataTypeCode::COMPLEX, 1),
        _ => (DLDataTypeCode::FLOAT, 1),
    };
    let bits = u8::try_from(8 * element.size() / usize::from(lanes))
        .expect("no element has more than 16 bytes");
    DLDataType { code, bits, lanes }
}
