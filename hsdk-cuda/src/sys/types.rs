//! The driver's handles and structures.

use std::ffi::c_void;

pub(crate) type CUresult = u32;
pub(crate) type CUgraphNodeType = u32;
pub(crate) type CUdevice = i32;

/// Declares pointers that cannot be taken for each other.
macro_rules! handles {
    ($($handle:ident: $target:ident,)*) => {$(
        #[repr(C)]
        pub(crate) struct $target([u8; 0]);
        pub(crate) type $handle = *mut $target;
    )*};
}

handles! {
    CUcontext: CUctx_st,
    CUevent: CUevent_st,
    CUexternalMemory: CUextMemory_st,
    CUexternalSemaphore: CUextSemaphore_st,
    CUfunction: CUfunc_st,
    CUgraph: CUgraph_st,
    CUgraphExec: CUgraphExec_st,
    CUgraphNode: CUgraphNode_st,
    CUgreenCtx: CUgreenCtx_st,
    CUlibrary: CUlib_st,
    CUmodule: CUmod_st,
    CUstream: CUstream_st,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CUlaunchConfig {
    pub(crate) gridDimX: u32,
    pub(crate) gridDimY: u32,
    pub(crate) gridDimZ: u32,
    pub(crate) blockDimX: u32,
    pub(crate) blockDimY: u32,
    pub(crate) blockDimZ: u32,
    pub(crate) sharedMemBytes: u32,
    pub(crate) hStream: CUstream,
    pub(crate) attrs: *mut CUlaunchAttribute,
    pub(crate) numAttrs: u32,
}

/// `value` is a union, and the attributes in use here are an `int` at its start.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(crate) struct CUlaunchAttribute {
    pub(crate) id: u32,
    pub(crate) pad: u32,
    pub(crate) value: [i32; 16],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CUgraphExecUpdateResultInfo {
    pub(crate) result: u32,
    pub(crate) errorNode: CUgraphNode,
    pub(crate) errorFromNode: CUgraphNode,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CUgraphNodeParams {
    pub(crate) type_: CUgraphNodeType,
    reserved0: [i32; 3],
    pub(crate) of_kind: NodeParamsOfKind,
    reserved2: i64,
}

/// It has no name in C. Where only a structure's first field is used, that stands for it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) union NodeParamsOfKind {
    reserved1: [i64; 29],
    pub(crate) kernel: CUDA_KERNEL_NODE_PARAMS_v3,
    pub(crate) memcpy: CUDA_MEMCPY_NODE_PARAMS,
    pub(crate) memset: CUDA_MEMSET_NODE_PARAMS_v2,
    pub(crate) host: CUDA_HOST_NODE_PARAMS_v2,
    pub(crate) graph: CUgraph,
    pub(crate) eventWait: CUevent,
    pub(crate) eventRecord: CUevent,
    pub(crate) semaphore: SemaphoreNodeParams,
    pub(crate) alloc: CUDA_MEM_ALLOC_NODE_PARAMS_v2,
    pub(crate) free: u64,
    pub(crate) conditional: CUDA_CONDITIONAL_NODE_PARAMS,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CUDA_KERNEL_NODE_PARAMS_v3 {
    pub(crate) func: CUfunction,
    pub(crate) gridDimX: u32,
    pub(crate) gridDimY: u32,
    pub(crate) gridDimZ: u32,
    pub(crate) blockDimX: u32,
    pub(crate) blockDimY: u32,
    pub(crate) blockDimZ: u32,
    pub(crate) sharedMemBytes: u32,
    pub(crate) kernelParams: *mut *mut c_void,
    pub(crate) extra: *mut *mut c_void,
    pub(crate) kern: *mut c_void,
    pub(crate) ctx: CUcontext,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CUDA_MEMCPY_NODE_PARAMS {
    pub(crate) flags: i32,
    reserved: i32,
    pub(crate) copyCtx: CUcontext,
    pub(crate) copyParams: CUDA_MEMCPY3D,
}

#[repr(C)]
pub(crate) struct CUDA_MEMCPY2D {
    pub(crate) src: Memcpy2DEnd,
    pub(crate) dst: Memcpy2DEnd,
    pub(crate) WidthInBytes: usize,
    pub(crate) Height: usize,
}

/// The seven fields that `CUDA_MEMCPY2D` has for its source, and again for its target.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Memcpy2DEnd {
    pub(crate) XInBytes: usize,
    pub(crate) Y: usize,
    pub(crate) MemoryType: u32,
    pub(crate) Host: usize,
    pub(crate) Device: u64,
    pub(crate) Array: usize,
    pub(crate) Pitch: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CUDA_MEMCPY3D {
    pub(crate) srcXInBytes: usize,
    pub(crate) srcY: usize,
    pub(crate) srcZ: usize,
    pub(crate) srcLOD: usize,
    pub(crate) srcMemoryType: u32,
    pub(crate) srcHost: *mut c_void,
    pub(crate) srcDevice: u64,
    pub(crate) srcArray: *mut c_void,
    reserved0: *mut c_void,
    pub(crate) srcPitch: usize,
    pub(crate) srcHeight: usize,
    pub(crate) dstXInBytes: usize,
    pub(crate) dstY: usize,
    pub(crate) dstZ: usize,
    pub(crate) dstLOD: usize,
    pub(crate) dstMemoryType: u32,
    pub(crate) dstHost: *mut c_void,
    pub(crate) dstDevice: u64,
    pub(crate) dstArray: *mut c_void,
    reserved1: *mut c_void,
    pub(crate) dstPitch: usize,
    pub(crate) dstHeight: usize,
    pub(crate) WidthInBytes: usize,
    pub(crate) Height: usize,
    pub(crate) Depth: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CUDA_MEMSET_NODE_PARAMS {
    pub(crate) dst: u64,
    pub(crate) pitch: usize,
    pub(crate) value: u32,
    pub(crate) elementSize: u32,
    pub(crate) width: usize,
    pub(crate) height: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CUDA_MEMSET_NODE_PARAMS_v2 {
    pub(crate) dst: u64,
    pub(crate) pitch: usize,
    pub(crate) value: u32,
    pub(crate) elementSize: u32,
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) ctx: CUcontext,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CUDA_HOST_NODE_PARAMS_v2 {
    pub(crate) fn_: Option<unsafe extern "C" fn(*mut c_void)>,
    pub(crate) userData: *mut c_void,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CUDA_MEM_ALLOC_NODE_PARAMS_v2 {
    pub(crate) poolProps: CUmemPoolProps,
    pub(crate) accessDescs: *const c_void,
    pub(crate) accessDescCount: usize,
    pub(crate) bytesize: usize,
    pub(crate) dptr: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CUmemPoolProps {
    pub(crate) allocType: u32,
    pub(crate) handleTypes: u32,
    pub(crate) location: CUmemLocation,
    pub(crate) win32SecurityAttributes: *mut c_void,
    pub(crate) maxSize: usize,
    reserved: [u8; 56],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CUmemAllocationProp {
    pub(crate) type_: u32,
    pub(crate) requestedHandleTypes: u32,
    pub(crate) location: CUmemLocation,
    pub(crate) win32HandleMetaData: *mut c_void,
    pub(crate) allocFlags: [u8; 8],
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CUmemAccessDesc {
    pub(crate) location: CUmemLocation,
    pub(crate) flags: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CUmemLocation {
    pub(crate) type_: u32,
    pub(crate) id: i32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct CUDA_CONDITIONAL_NODE_PARAMS {
    pub(crate) handle: u64,
    pub(crate) type_: u32,
    pub(crate) size: u32,
    pub(crate) phGraph_out: *mut CUgraph,
    pub(crate) ctx: CUcontext,
}

/// The union in the two descriptions below, with a descriptor in it.
#[repr(C, align(8))]
pub(crate) struct ExternalHandle([i32; 4]);

impl ExternalHandle {
    pub(crate) fn of(descriptor: i32) -> Self {
        Self([descriptor, 0, 0, 0])
    }
}

#[repr(C)]
pub(crate) struct CUDA_EXTERNAL_MEMORY_HANDLE_DESC {
    pub(crate) type_: u32,
    pub(crate) handle: ExternalHandle,
    pub(crate) size: u64,
    pub(crate) flags: u32,
    pub(crate) reserved: [u32; 16],
}

#[repr(C)]
pub(crate) struct CUDA_EXTERNAL_MEMORY_BUFFER_DESC {
    pub(crate) offset: u64,
    pub(crate) size: u64,
    pub(crate) flags: u32,
    pub(crate) reserved: [u32; 16],
}

#[repr(C)]
pub(crate) struct CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC {
    pub(crate) type_: u32,
    pub(crate) handle: ExternalHandle,
    pub(crate) flags: u32,
    pub(crate) reserved: [u32; 16],
}

/// `CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS` and `CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS`, which both begin with the value.
#[repr(C)]
pub(crate) struct SemaphoreValue(u64, [u64; 17]);

impl SemaphoreValue {
    pub(crate) fn of(value: u64) -> Self {
        Self(value, [0; 17])
    }
}

/// `CUDA_EXT_SEM_SIGNAL_NODE_PARAMS_v2` and `CUDA_EXT_SEM_WAIT_NODE_PARAMS_v2`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct SemaphoreNodeParams {
    pub(crate) extSemArray: *const CUexternalSemaphore,
    pub(crate) paramsArray: *const SemaphoreValue,
    pub(crate) numExtSems: u32,
}

// As `sizeof` gives them in C.
const _: () = {
    assert!(size_of::<CUlaunchConfig>() == 56 && size_of::<CUlaunchAttribute>() == 72);
    assert!(size_of::<CUgraphNodeParams>() == 256 && size_of::<CUDA_MEMCPY3D>() == 200);
    assert!(size_of::<CUDA_MEMCPY2D>() == 128 && size_of::<SemaphoreValue>() == 144);
    assert!(size_of::<CUDA_EXTERNAL_MEMORY_HANDLE_DESC>() == 104);
    assert!(size_of::<CUDA_EXTERNAL_MEMORY_BUFFER_DESC>() == 88);
    assert!(size_of::<CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC>() == 96);
    assert!(size_of::<CUmemAllocationProp>() == 32 && size_of::<CUmemAccessDesc>() == 12);
    assert!(size_of::<CUmemPoolProps>() == 88 && size_of::<CUDA_MEMSET_NODE_PARAMS>() == 40);
};
