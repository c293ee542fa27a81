//! The driver's functions.

use std::ffi::{c_char, c_void};

use libloading::Library;

use super::types::{
    CUDA_EXTERNAL_MEMORY_BUFFER_DESC, CUDA_EXTERNAL_MEMORY_HANDLE_DESC,
    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC, CUDA_MEMCPY2D, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS,
    CUcontext, CUdevice, CUevent, CUexternalMemory, CUexternalSemaphore, CUfunction, CUgraph,
    CUgraphExec, CUgraphExecUpdateResultInfo, CUgraphNode, CUgraphNodeParams, CUgreenCtx,
    CUlaunchConfig, CUlibrary, CUmemAccessDesc, CUmemAllocationProp, CUmodule, CUresult, CUstream,
    SemaphoreValue,
};

macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        /// Each is `None` if the driver lacks it.
        pub(crate) struct Functions {
            $(pub(crate) $name: Option<unsafe extern "C" fn($($parameter),*) -> CUresult>,)*
        }

        impl Functions {
            /// # Safety
            /// `driver` must be the CUDA driver, or its stub.
            pub(crate) unsafe fn of(driver: &'static Library) -> Self {
                // SAFETY: `cuda.h` gives these signatures, and the library is never unloaded.
                unsafe { Self { $($name: driver.get(stringify!($name)).ok().map(|it| *it),)* } }
            }
        }
    };
}

functions! {
    cuCtxCreate_v2(*mut CUcontext, u32, CUdevice);
    cuCtxDestroy_v2(CUcontext);
    cuCtxFromGreenCtx(*mut CUcontext, CUgreenCtx);
    cuCtxGetDevice(*mut CUdevice);
    cuCtxPopCurrent_v2(*mut CUcontext);
    cuCtxPushCurrent_v2(CUcontext);
    cuDestroyExternalMemory(CUexternalMemory);
    cuDestroyExternalSemaphore(CUexternalSemaphore);
    cuDevResourceGenerateDesc(*mut *mut c_void, *mut c_void, u32);
    cuDevSmResourceSplitByCount(*mut c_void, *mut u32, *const c_void, *mut c_void, u32, u32);
    cuDeviceGet(*mut CUdevice, i32);
    cuDeviceGetAttribute(*mut i32, u32, CUdevice);
    cuDeviceGetCount(*mut i32);
    cuDeviceGetDevResource(CUdevice, *mut c_void, u32);
    cuDeviceGetName(*mut c_char, i32, CUdevice);
    cuDeviceGetPCIBusId(*mut c_char, i32, CUdevice);
    cuDeviceGetUuid_v2(*mut [u8; 16], CUdevice);
    cuDevicePrimaryCtxRelease_v2(CUdevice);
    cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
    cuDriverGetVersion(*mut i32);
    cuEventCreate(*mut CUevent, u32);
    cuEventDestroy_v2(CUevent);
    cuEventElapsedTime(*mut f32, CUevent, CUevent);
    cuEventRecord(CUevent, CUstream);
    cuEventSynchronize(CUevent);
    cuExternalMemoryGetMappedBuffer(*mut u64, CUexternalMemory, *const CUDA_EXTERNAL_MEMORY_BUFFER_DESC);
    cuFuncGetParamInfo(CUfunction, usize, *mut usize, *mut usize);
    cuFuncLoad(CUfunction);
    cuFuncSetAttribute(CUfunction, u32, i32);
    cuGetErrorString(CUresult, *mut *const c_char);
    cuGraphAddNode_v2(
        *mut CUgraphNode, CUgraph, *const CUgraphNode, *const c_void, usize, *mut CUgraphNodeParams
    );
    cuGraphChildGraphNodeGetGraph(CUgraphNode, *mut CUgraph);
    cuGraphClone(*mut CUgraph, CUgraph);
    cuGraphConditionalHandleCreate(*mut u64, CUgraph, CUcontext, u32, u32);
    cuGraphCreate(*mut CUgraph, u32);
    cuGraphDebugDotPrint(CUgraph, *const c_char, u32);
    cuGraphDestroy(CUgraph);
    cuGraphExecDestroy(CUgraphExec);
    cuGraphExecNodeSetParams(CUgraphExec, CUgraphNode, *mut CUgraphNodeParams);
    cuGraphExecUpdate_v2(CUgraphExec, CUgraph, *mut CUgraphExecUpdateResultInfo);
    cuGraphGetNodes(CUgraph, *mut CUgraphNode, *mut usize);
    cuGraphInstantiateWithFlags(*mut CUgraphExec, CUgraph, u64);
    cuGraphLaunch(CUgraphExec, CUstream);
    cuGraphMemcpyNodeGetParams(CUgraphNode, *mut CUDA_MEMCPY3D);
    cuGraphMemsetNodeGetParams(CUgraphNode, *mut CUDA_MEMSET_NODE_PARAMS);
    cuGraphNodeGetType(CUgraphNode, *mut u32);
    cuGraphUpload(CUgraphExec, CUstream);
    cuGreenCtxCreate(*mut CUgreenCtx, *mut c_void, CUdevice, u32);
    cuGreenCtxDestroy(CUgreenCtx);
    cuGreenCtxGetDevResource(CUgreenCtx, *mut c_void, u32);
    cuGreenCtxStreamCreate(*mut CUstream, CUgreenCtx, u32, i32);
    cuImportExternalMemory(*mut CUexternalMemory, *const CUDA_EXTERNAL_MEMORY_HANDLE_DESC);
    cuImportExternalSemaphore(*mut CUexternalSemaphore, *const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC);
    cuInit(u32);
    cuLaunchKernel(
        CUfunction, u32, u32, u32, u32, u32, u32, u32, CUstream, *mut *mut c_void, *mut *mut c_void
    );
    cuLaunchKernelEx(*const CUlaunchConfig, CUfunction, *mut *mut c_void, *mut *mut c_void);
    cuLibraryGetModule(*mut CUmodule, CUlibrary);
    cuLibraryLoadData(
        *mut CUlibrary, *const c_void, *mut u32, *mut *mut c_void, u32, *mut u32, *mut *mut c_void,
        u32
    );
    cuMemAddressFree(u64, usize);
    cuMemAddressReserve(*mut u64, usize, usize, u64, u64);
    cuMemAllocManaged(*mut u64, usize, u32);
    cuMemAlloc_v2(*mut u64, usize);
    cuMemCreate(*mut u64, usize, *const CUmemAllocationProp, u64);
    cuMemExportToShareableHandle(*mut c_void, u64, u32, u64);
    cuMemFreeHost(*mut c_void);
    cuMemFree_v2(u64);
    cuMemGetAllocationGranularity(*mut usize, *const CUmemAllocationProp, u32);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemHostAlloc(*mut *mut c_void, usize, u32);
    cuMemHostRegister_v2(*mut c_void, usize, u32);
    cuMemHostUnregister(*mut c_void);
    cuMemImportFromShareableHandle(*mut u64, *mut c_void, u32);
    cuMemMap(u64, usize, usize, u64, u64);
    cuMemRelease(u64);
    cuMemSetAccess(u64, usize, *const CUmemAccessDesc, usize);
    cuMemUnmap(u64, usize);
    cuMemcpy2DAsync_v2(*const CUDA_MEMCPY2D, CUstream);
    cuMemcpyAsync(u64, u64, usize, CUstream);
    cuMemsetD16Async(u64, u16, usize, CUstream);
    cuMemsetD32Async(u64, u32, usize, CUstream);
    cuMemsetD8Async(u64, u8, usize, CUstream);
    cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
    cuModuleLoadDataEx(*mut CUmodule, *const c_void, u32, *mut u32, *mut *mut c_void);
    cuModuleUnload(CUmodule);
    cuPointerGetAttribute(*mut c_void, u32, u64);
    cuSignalExternalSemaphoresAsync(*const CUexternalSemaphore, *const SemaphoreValue, u32, CUstream);
    cuStreamBeginCaptureToGraph(CUstream, CUgraph, *const CUgraphNode, *const c_void, usize, u32);
    cuStreamBeginCapture_v2(CUstream, u32);
    cuStreamCreateWithPriority(*mut CUstream, u32, i32);
    cuStreamDestroy_v2(CUstream);
    cuStreamEndCapture(CUstream, *mut CUgraph);
    cuStreamGetCaptureInfo_v3(
        CUstream, *mut u32, *mut u64, *mut CUgraph, *mut *const CUgraphNode, *mut *const c_void,
        *mut usize
    );
    cuStreamGetGreenCtx(CUstream, *mut CUgreenCtx);
    cuStreamIsCapturing(CUstream, *mut u32);
    cuStreamQuery(CUstream);
    cuStreamSynchronize(CUstream);
    cuStreamUpdateCaptureDependencies_v2(CUstream, *mut CUgraphNode, *const c_void, usize, u32);
    cuStreamWaitEvent(CUstream, CUevent, u32);
    cuWaitExternalSemaphoresAsync(*const CUexternalSemaphore, *const SemaphoreValue, u32, CUstream);
}
