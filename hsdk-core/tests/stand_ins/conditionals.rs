//! CUDA admits no copy or fill of managed memory in a conditional node.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use dlpark::DlpackFlags;
use dlpark::ffi::{
    DLDataType, DLDataTypeCode, DLDevice, DLDeviceType, DLManagedTensorVersioned, DLPackVersion,
    DLTensor,
};
use hsdk_core::interop::DlpackTensor;
use hsdk_core::prelude::*;
use hsdk_cuda::{Conditional, Context, GraphBuilder, Memory, MemoryKind, Span, Work};
use libloading::Library;

use crate::machine::Machine;
use crate::scenarios::conditional_region;

/// 1,024 words that are never freed.
fn managed_row() -> Result<*mut c_void> {
    let context = Context::primary(hsdk_cuda::Device::new(0)?)?;
    let memory = Box::leak(Box::new(Memory::new(&context, MemoryKind::Managed, 4096)?));
    Ok(ptr::with_exposed_provenance_mut(memory.address()))
}

fn imported_row() -> Result<DlpackTensor<u32, Managed>> {
    let dl_tensor = DLTensor {
        data: managed_row()?,
        device: DLDevice { device_type: DLDeviceType::CUDAMANAGED, device_id: 0 },
        ndim: 1,
        dtype: DLDataType { code: DLDataTypeCode::UINT, bits: 32, lanes: 1 },
        shape: Box::leak(Box::new(1024)),
        strides: ptr::null_mut(),
        byte_offset: 0,
    };
    let header = Box::leak(Box::new(DLManagedTensorVersioned {
        version: DLPackVersion { major: 1, minor: 0 },
        manager_ctx: ptr::null_mut(),
        deleter: None,
        flags: DlpackFlags::empty(),
        dl_tensor,
    }));
    // SAFETY: the tensor is new, lives for good, and nothing writes it.
    unsafe { DlpackTensor::from_raw(NonNull::from(header).cast()) }
}

#[test]
fn a_copy_of_managed_memory_becomes_a_kernel() {
    let mut machine = Machine::new(|| {
        let row = imported_row()?;
        conditional_region(move |io, gpu| gpu.copy(&row, io.output))
    });
    // The others are for the kernels that decide, and for the one that tells the host.
    assert_eq!(machine.named_nvrtc("13.0").run().succeeds().len(), 3);
}

/// Has `raw` call a function of the driver with managed memory, the output and the stream.
fn raw_transfer(call: fn(&Library, [*mut c_void; 3]) -> Result<u32>) -> Result<()> {
    let row = managed_row()?.expose_provenance();
    // SAFETY: the callers write only the output or the row, on our stream.
    conditional_region(move |io, gpu| unsafe {
        gpu.raw::<(*mut u32,)>((io.output,), move |stream, (output,)| {
            let pointers = [ptr::with_exposed_provenance_mut(row), output.cast(), stream.as_ptr()];
            assert_eq!(call(&Library::new("libcuda.so.1")?, pointers)?, 0);
            Ok(())
        })
    })
}

const REFUSAL: [&str; 3] = ["HSDK0303", "`member`", "a copy or a fill of managed memory"];

#[test]
fn raw_may_not_copy_managed_memory() {
    type Copy = unsafe extern "C" fn(*mut c_void, *mut c_void, usize, *mut c_void) -> u32;
    let mut machine = Machine::new(|| {
        // SAFETY: that is the function's type, and both ends have a word.
        raw_transfer(|driver, [row, output, stream]| unsafe {
            Ok(driver.get::<Copy>("cuMemcpyAsync")?(output, row, 4, stream))
        })
    });
    machine.named_nvrtc("13.0").run().fails(&REFUSAL);
}

#[test]
fn raw_may_not_fill_managed_memory() {
    type Fill = unsafe extern "C" fn(*mut c_void, u8, usize, *mut c_void) -> u32;
    let mut machine = Machine::new(|| {
        // SAFETY: that is the function's type, and the row has a byte.
        raw_transfer(|driver, [row, _, stream]| unsafe {
            Ok(driver.get::<Fill>("cuMemsetD8Async")?(row, 0, 1, stream))
        })
    });
    machine.named_nvrtc("13.0").run().fails(&REFUSAL);
}

#[test]
fn a_built_body_may_not_fill_managed_memory() {
    let mut machine = Machine::new(|| {
        let context = Context::primary(hsdk_cuda::Device::new(0)?)?;
        let span = |kind| Span::new(&Arc::new(Memory::new(&context, kind, 4)?), 0, 4);
        let (device, managed) = (span(MemoryKind::Device)?, span(MemoryKind::Managed)?);
        let mut builder = GraphBuilder::new(&context)?;
        builder.add(&[], Work::Fill { to: &managed, value: 0 }).unwrap();
        let condition = builder.condition(true)?;
        builder.conditional(&[], Conditional::If, condition, |body| {
            body.add(&[], Work::Fill { to: &device, value: 0 }).unwrap();
            body.add(&[], Work::Fill { to: &managed, value: 0 }).map(drop)
        })?;
        Ok(())
    });
    machine.run().fails(&["a conditional body cannot copy or fill managed memory"]);
}
