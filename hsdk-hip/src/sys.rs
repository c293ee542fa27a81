//! The parts of HIP's, hipRTC's and comgr's headers that this crate uses. Every enum is a `u32`, and every handle a `Handle`.

#![expect(non_snake_case, non_upper_case_globals, reason = "the names are those of the headers")]

use std::ffi::{c_char, c_void};

pub(crate) type Handle = *mut c_void;

macro_rules! constants {
    ($($name:ident = $value:literal as $reference:ident;)*) => {
        $(pub(crate) const $name: u32 = $value;)*

        #[cfg(all(test, feature = "_reference"))]
        #[test]
        fn the_constants_are_those_of_the_headers() {
            $(assert_eq!($name, cubecl_hip_sys::$reference, stringify!($name));)*
        }
    };
}

constants! {
    hipErrorOutOfMemory = 2 as hipError_t_hipErrorOutOfMemory;
    hipErrorNoDevice = 100 as hipError_t_hipErrorNoDevice;
    hipErrorNotFound = 500 as hipError_t_hipErrorNotFound;
    hipErrorNotReady = 600 as hipError_t_hipErrorNotReady;
    hipEventDefault = 0 as hipEventDefault;
    hipEventBlockingSync = 1 as hipEventBlockingSync;
    hipEventDisableTiming = 2 as hipEventDisableTiming;
    hipGraphNodeTypeKernel = 0 as hipGraphNodeType_hipGraphNodeTypeKernel;
    hipGraphNodeTypeMemcpy = 1 as hipGraphNodeType_hipGraphNodeTypeMemcpy;
    hipGraphNodeTypeMemset = 2 as hipGraphNodeType_hipGraphNodeTypeMemset;
    hipGraphNodeTypeGraph = 4 as hipGraphNodeType_hipGraphNodeTypeGraph;
    hipGraphNodeTypeMemAlloc = 10 as hipGraphNodeType_hipGraphNodeTypeMemAlloc;
    hipGraphNodeTypeMemFree = 11 as hipGraphNodeType_hipGraphNodeTypeMemFree;
    hipHostMallocPortable = 1 as hipHostMallocPortable;
    hipHostMallocMapped = 2 as hipHostMallocMapped;
    hipHostMallocCoherent = 0x4000_0000 as hipHostMallocCoherent;
    hipHostRegisterPortable = 1 as hipHostRegisterPortable;
    hipHostRegisterMapped = 2 as hipHostRegisterMapped;
    hipMemAttachGlobal = 1 as hipMemAttachGlobal;
    hipMemcpyDefault = 4 as hipMemcpyKind_hipMemcpyDefault;
    hipStreamCaptureModeThreadLocal = 1 as hipStreamCaptureMode_hipStreamCaptureModeThreadLocal;
    hipStreamCaptureStatusActive = 1 as hipStreamCaptureStatus_hipStreamCaptureStatusActive;
    hipStreamNonBlocking = 1 as hipStreamNonBlocking;
    hipStreamSetCaptureDependencies = 1 as hipStreamUpdateCaptureDependenciesFlags_hipStreamSetCaptureDependencies;
}

/// `hipDeviceProp_tR0600`, whose layout is the same in each release since 6.0.
#[repr(C, align(8))]
pub(crate) struct DeviceProperties {
    pub(crate) name: [u8; 256],
    _before_integrated: [u8; 140],
    pub(crate) integrated: i32,
    _before_managed: [u8; 276],
    pub(crate) concurrentManagedAccess: i32,
    _before_target: [u8; 480],
    pub(crate) gcnArchName: [u8; 256],
    _rest: [u8; 56],
}

#[cfg(all(test, feature = "_reference"))]
#[test]
fn the_layout_is_that_of_the_headers() {
    use std::mem::offset_of;

    macro_rules! layout {
        ($of:ty) => {
            [
                size_of::<$of>(),
                align_of::<$of>(),
                offset_of!($of, name),
                offset_of!($of, integrated),
                offset_of!($of, concurrentManagedAccess),
                offset_of!($of, gcnArchName),
            ]
        };
    }
    assert_eq!(layout!(DeviceProperties), layout!(cubecl_hip_sys::hipDeviceProp_tR0600));
}

macro_rules! functions {
    ($table:ident in $reference:ident: $($name:ident($($parameter:ident: $ty:ty),*) -> $result:ty;)*) => {
        functions! { $table: $($name($($parameter: $ty),*) -> $result;)* }

        /// These compile only if the headers' functions have as many parameters, of the same sizes.
        #[cfg(all(test, feature = "_reference"))]
        #[allow(dead_code, clippy::all, clippy::pedantic, reason = "they are never called")]
        impl $table {
            $(unsafe fn $name($($parameter: $ty),*) -> $result {
                // SAFETY: it is never called.
                unsafe { std::mem::transmute($reference::$name($(std::mem::transmute($parameter)),*)) }
            })*
        }
    };
    ($table:ident: $($name:ident($($parameter:ident: $ty:ty),*) -> $result:ty;)*) => {
        pub(crate) struct $table {
            $(pub(crate) $name: unsafe extern "C" fn($($ty),*) -> $result,)*
        }

        impl $table {
            /// # Safety
            /// It must be the library that has these functions.
            pub(crate) unsafe fn of(library: &'static libloading::Library) -> Result<Self, libloading::Error> {
                // SAFETY: its header gives these signatures, and it is never unloaded.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name))?,)* }) }
            }
        }
    };
}

functions! {
    Runtime in cubecl_hip_sys:
    hipEventCreateWithFlags(event: *mut Handle, flags: u32) -> u32;
    hipEventDestroy(event: Handle) -> u32;
    hipEventElapsedTime(milliseconds: *mut f32, start: Handle, stop: Handle) -> u32;
    hipEventRecord(event: Handle, stream: Handle) -> u32;
    hipEventSynchronize(event: Handle) -> u32;
    hipFree(memory: *mut c_void) -> u32;
    hipGetDevice(device: *mut i32) -> u32;
    hipGetDeviceCount(count: *mut i32) -> u32;
    hipGetDevicePropertiesR0600(properties: *mut DeviceProperties, device: i32) -> u32;
    hipGetErrorString(code: u32) -> *const c_char;
    hipGraphChildGraphNodeGetGraph(node: Handle, graph: *mut Handle) -> u32;
    hipGraphDestroy(graph: Handle) -> u32;
    hipGraphExecDestroy(executable: Handle) -> u32;
    hipGraphGetNodes(graph: Handle, nodes: *mut Handle, count: *mut usize) -> u32;
    hipGraphInstantiateWithFlags(executable: *mut Handle, graph: Handle, flags: u64) -> u32;
    hipGraphLaunch(executable: Handle, stream: Handle) -> u32;
    hipGraphNodeGetType(node: Handle, kind: *mut u32) -> u32;
    hipGraphUpload(executable: Handle, stream: Handle) -> u32;
    hipHostFree(memory: *mut c_void) -> u32;
    hipHostGetDevicePointer(on_device: *mut *mut c_void, on_host: *mut c_void, flags: u32) -> u32;
    hipHostMalloc(memory: *mut *mut c_void, bytes: usize, flags: u32) -> u32;
    hipHostRegister(memory: *mut c_void, bytes: usize, flags: u32) -> u32;
    hipHostUnregister(memory: *mut c_void) -> u32;
    hipMalloc(memory: *mut *mut c_void, bytes: usize) -> u32;
    hipMallocManaged(memory: *mut *mut c_void, bytes: usize, flags: u32) -> u32;
    hipMemGetInfo(free: *mut usize, total: *mut usize) -> u32;
    hipMemcpy2DAsync(
        to: *mut c_void, to_pitch: usize, from: *const c_void, from_pitch: usize, bytes: usize, rows: usize, kind: u32, stream: Handle
    ) -> u32;
    hipMemcpyAsync(to: *mut c_void, from: *const c_void, bytes: usize, kind: u32, stream: Handle) -> u32;
    hipMemsetD16Async(to: *mut c_void, value: u16, count: usize, stream: Handle) -> u32;
    hipMemsetD32Async(to: *mut c_void, value: i32, count: usize, stream: Handle) -> u32;
    hipMemsetD8Async(to: *mut c_void, value: u8, count: usize, stream: Handle) -> u32;
    hipModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char) -> u32;
    hipModuleLaunchKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32, shared_bytes: u32,
        stream: Handle, arguments: *mut *mut c_void, extra: *mut *mut c_void
    ) -> u32;
    hipModuleLoadData(module: *mut Handle, image: *const c_void) -> u32;
    hipModuleUnload(module: Handle) -> u32;
    hipRuntimeGetVersion(version: *mut i32) -> u32;
    hipSetDevice(device: i32) -> u32;
    hipStreamBeginCapture(stream: Handle, mode: u32) -> u32;
    hipStreamCreateWithFlags(stream: *mut Handle, flags: u32) -> u32;
    hipStreamDestroy(stream: Handle) -> u32;
    hipStreamEndCapture(stream: Handle, graph: *mut Handle) -> u32;
    hipStreamGetCaptureInfo_v2(
        stream: Handle, status: *mut u32, id: *mut u64, graph: *mut Handle, nodes: *mut *const Handle, count: *mut usize
    ) -> u32;
    hipStreamIsCapturing(stream: Handle, status: *mut u32) -> u32;
    hipStreamQuery(stream: Handle) -> u32;
    hipStreamSynchronize(stream: Handle) -> u32;
    hipStreamUpdateCaptureDependencies(stream: Handle, nodes: *mut Handle, count: usize, flags: u32) -> u32;
    hipStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> u32;
}

functions! {
    Compiler in cubecl_hip_sys:
    hiprtcCompileProgram(program: Handle, count: i32, options: *const *const c_char) -> u32;
    hiprtcCreateProgram(
        program: *mut Handle, source: *const c_char, name: *const c_char, count: i32, headers: *const *const c_char, names: *const *const c_char
    ) -> u32;
    hiprtcDestroyProgram(program: *mut Handle) -> u32;
    hiprtcGetCode(program: Handle, code: *mut u8) -> u32;
    hiprtcGetCodeSize(program: Handle, bytes: *mut usize) -> u32;
    hiprtcGetProgramLog(program: Handle, log: *mut u8) -> u32;
    hiprtcGetProgramLogSize(program: Handle, bytes: *mut usize) -> u32;
}

functions! {
    Comgr:
    amd_comgr_get_isa_count(count: *mut usize) -> u32;
    amd_comgr_get_isa_name(index: usize, name: *mut *const c_char) -> u32;
}
