//! Exchanges tensors through DLPack's `DLManagedTensorVersioned`.

mod export;
mod import;

use dlpark::ffi::{DLDataType, DLDataTypeCode, DLDeviceType};
use hsdk_kernel::ElementType;

use crate::base::Backend;
use crate::tensor::MemoryKind;
pub use import::DlpackTensor;

fn data_type(element: ElementType) -> DLDataType {
    let code = match element {
        // DLPack's complex numbers are floats.
        ElementType::ComplexI16 => return DLDataType { lanes: 2, ..data_type(ElementType::I16) },
        _ if element.is_signed_integer() => DLDataTypeCode::INT,
        _ if element.is_integer() => DLDataTypeCode::UINT,
        _ if element.part().is_some() => DLDataTypeCode::COMPLEX,
        ElementType::Bf16 => DLDataTypeCode::BFLOAT,
        _ => DLDataTypeCode::FLOAT,
    };
    let bits = u8::try_from(8 * element.size()).expect("no element has more than 16 bytes");
    DLDataType { code, bits, lanes: 1 }
}

fn device_type(backend: Backend, memory: MemoryKind) -> DLDeviceType {
    match (backend, memory) {
        (Backend::Host, _) | (_, MemoryKind::Pageable) => DLDeviceType::CPU,
        (Backend::Cuda, MemoryKind::Device) => DLDeviceType::CUDA,
        (Backend::Cuda, MemoryKind::Pinned) => DLDeviceType::CUDAHOST,
        (Backend::Cuda, MemoryKind::Managed) => DLDeviceType::CUDAMANAGED,
        (Backend::Hip, MemoryKind::Pinned) => DLDeviceType::ROCMHOST,
        (Backend::Hip, MemoryKind::Device | MemoryKind::Managed) => DLDeviceType::ROCM,
    }
}
